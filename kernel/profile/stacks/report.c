/* /prof/stacks: the timers' merged stacks, then TRACE_ME()'s and the markers, if there are any. */
#include <lego/files.h>
#include <lego/mm.h>
#include <lego/param.h>
#include <lego/printk.h>
#include <lego/smp.h>
#include <lib/string.h>

#include "stacks.h"

#define LINE_WIDTH (SYMBOL_NAME_SIZE + 32)
#define RULE "----------  ------  --------------------"

static u64 top = 200;

DEFINE_PARAM(stacks_top, "stacks.top", &top, 1, 8192, "rows in /prof/stacks");

static void show_stack(struct report *report, const struct merged_stack *stack, u64 kept)
{
	const struct stack_key *key = stack->key;
	char line[LOG_LINE_MAX];

	format(line, sizeof(line), "%10llu  %3llu.%02llu  %s%s", stack->count,
	       PERCENT_ARGS(stack->count, kept), key->thread_name, key->cut ? ";[cut]" : "");
	for (int i = key->depth - 1; i >= 0; i--) {
		const char *name = sampler_function_at(key->functions[i]).name;

		if (strlen(line) + strlen(name) > LINE_WIDTH) {
			report_line(report, "%s \\", line);
			format(line, sizeof(line), "%20s", "");
		}
		format_append(line, sizeof(line), ";%s", name);
	}
	report_row(report, "%s", line);
}

static void note_timers(struct report *report)
{
	struct sample_counts counts = sampler_counts(&profile_stack_consumer, ALL_CPUS);

	format_append(report->end_fields, sizeof(report->end_fields),
		      " idle=%llu missed=%llu period_us=%llu", counts.idle, counts.missed,
		      counts.shortest_ns == counts.longest_ns ? counts.longest_ns / NSEC_PER_USEC :
								0);
	if (!profile_stacks.sampled_cpus) {
		report_note(
			report,
			"No timer has run: write `optimer all on`, then `opstart`, to /prof/kpctl.");
		return;
	}
	report_note(report, "Idle: %llu more samples fell due on idle CPUs, and were not taken.",
		    counts.idle);
	sampler_note_limits(report, &counts, profile_stacks.sampled_cpus);
}

static void note_counts(struct report *report, enum stack_source source)
{
	struct stack_counts counts = profile_stacks.all.of[source];
	u64 kept = profile_stacks.merged[source], unmerged = profile_stacks.unmerged[source];

	report->lost = counts.lost + unmerged;
	report_note(report, "Samples: %llu kept + %llu lost = %llu taken.", kept, report->lost,
		    counts.taken);
	if (report->lost)
		report_note(
			report,
			"Lost: %llu found their CPU's ring full; %llu found the table of stacks full, but were sent to the host.",
			counts.lost, unmerged);
	if (profile_stream_broken())
		report_note(report, "The host has stopped taking samples: its file is cut short.");
	format(report->end_fields, sizeof(report->end_fields), " kept=%llu taken=%llu", kept,
	       counts.taken);
}

static int show_source(struct output *out, enum stack_source source)
{
	u64 kept = profile_stacks.merged[source], shown = 0;
	bool timer = source == SOURCE_TIMER;
	struct report report;
	u32 count;
	struct merged_stack *ranked = profile_merge_rank(source, &count);

	if (!ranked)
		return fail(out, "out of memory for sorting the stacks");
	report_begin(&report, out, timer ? "stacks" : "trace_me");
	report_line(&report, "%s Stacks (top #%llu)", timer ? "Sampled" : "TRACE_ME", top);
	report_line(&report, "%10s  %6s  %s", "NR", "%", "Thread;outermost;...;innermost");
	report_line(&report, RULE);
	for (u32 i = 0; i < min(top, count); i++) {
		show_stack(&report, &ranked[i], kept);
		shown += ranked[i].count;
	}
	report_line(&report, RULE);
	if (shown < kept)
		report_note(&report, "Not shown: %llu samples in %llu more stacks.", kept - shown,
			    count - report.rows);
	note_counts(&report, source);
	if (timer)
		note_timers(&report);
	report_end(&report);
	kfree(ranked);
	return 0;
}

static void show_markers(struct output *out)
{
	static const struct column columns[] = { { "at_us", 0 }, { "cpu", 0 } };
	u64 count = profile_stacks.nr_markers;
	char name[MARKER_MAX + 24];
	struct report report;

	table_begin(&report, out, "markers", "text written to /prof/kpoprofile", 40, columns);
	report.lost = count - min(count, (u64)MARKERS_KEPT);
	for (u64 i = report.lost; i < count; i++) {
		const struct marker *marker = &profile_stacks.markers[i % MARKERS_KEPT];

		/* The number keeps a user's text from passing for another kind of line. */
		format(name, sizeof(name), "%llu: %s", i + 1, marker->text);
		for (char *at = name; (at = strchr(at, '\n'));)
			*at = ' ';
		table_row(&report, name, marker->time_ns / NSEC_PER_USEC, marker->cpu);
	}
	table_rule(&report);
	report_end(&report);
}

static int show_stacks(struct output *out, const char *unused)
{
	int status;

	sampler_settle();
	mutex_lock(&profile_stacks.mutex);
	profile_stacks_settle();
	status = show_source(out, SOURCE_TIMER);
	if (!status && profile_stacks.all.of[SOURCE_TRACE_ME].taken)
		status = show_source(out, SOURCE_TRACE_ME);
	if (profile_stacks.nr_markers)
		show_markers(out);
	mutex_unlock(&profile_stacks.mutex);
	return status;
}

static bool stacks_have_news(void)
{
	return profile_stacks.sampled_cpus || profile_stacks.nr_markers ||
	       profile_stacks.all.of[SOURCE_TRACE_ME].taken;
}
DEFINE_FILE(profile_stacks, "/prof/stacks", "the merged stacks of the timers and TRACE_ME()",
	    .show = show_stacks, .closing_rank = 25, .has_news = stacks_have_news);
