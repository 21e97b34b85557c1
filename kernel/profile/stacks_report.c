/* /prof/stacks: the timers' stacks, then TRACE_ME()'s and the markers, if any. And /prof/optimer. */
#include <lego/param.h>
#include <lib/sort.h>
#include <lib/string.h>

#include "stacks.h"

#define LINE_WIDTH (SYMBOL_NAME_SIZE + 32)
#define RULE "----------  ------  --------------------"

static u64 top = 200;

DEFINE_PARAM(stacks_top, "stacks.top", &top, 1, 8192, "rows in /prof/stacks");

static void show_stack(struct report *report, const struct stack_row *row, u64 kept)
{
	const struct stack *stack = row->stack;
	char line[LINE_WIDTH + 64];

	format(line, sizeof(line), "%10llu  %3llu.%02llu  %s%s", row->head.count,
	       PERCENT_ARGS(row->head.count, kept), stack->thread_name, stack->cut ? ";[cut]" : "");
	for (int i = stack->depth - 1; i >= 0; i--) {
		const char *name = sampler_function_at(stack->functions[i]).name;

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
		report_note(report, "No timer has run: write `stacks on` to /prof/kpctl.");
		return;
	}
	report_note(report, "Idle: %llu more samples fell due on idle CPUs, and were not taken.",
		    counts.idle);
	sampler_note_limits(report, &counts, profile_stacks.sampled_cpus);
}

static void note_counts(struct report *report, enum stack_source source, u64 kept)
{
	struct stack_counts counts = stacks_counts(ALL_CPUS, source);

	report->lost = counts.taken - min(kept, counts.taken);
	report_note(report, "Samples: %llu kept + %llu lost = %llu taken.", kept, report->lost,
		    counts.taken);
	if (report->lost)
		report_note(
			report,
			"Lost: %llu found their CPU's ring full; %llu of rare stacks made room in the table, but were sent to the host.",
			counts.lost, report->lost - counts.lost);
	if (stack_stream.closed)
		report_note(report, "The host has stopped taking samples: its file is cut short.");
	format(report->end_fields, sizeof(report->end_fields), " kept=%llu taken=%llu", kept,
	       counts.taken);
}

static void show_source(struct output *out, struct stack_row *rows, u32 nr_rows,
			enum stack_source source)
{
	bool timer = source == SOURCE_TIMER;
	u64 kept = 0, shown = 0, count = 0;
	struct report report;

	for (u32 i = 0; i < nr_rows; i++)
		if (rows[i].stack && rows[i].stack->source == source)
			kept += rows[i].head.count;
	report_begin(&report, out, timer ? "stacks" : "trace_me");
	report_line(&report, "%s Stacks (top #%llu)", timer ? "Sampled" : "TRACE_ME", top);
	report_line(&report, "%10s  %6s  %s", "NR", "%", "Thread;outermost;...;innermost");
	report_line(&report, RULE);
	for (u32 i = 0; i < nr_rows; i++) {
		if (rows[i].stack && rows[i].stack->source == source && count++ < top) {
			show_stack(&report, &rows[i], kept);
			shown += rows[i].head.count;
		}
	}
	report_line(&report, RULE);
	if (shown < kept)
		report_note(&report, "Not shown: %llu samples in %llu more stacks.", kept - shown,
			    count - report.rows);
	note_counts(&report, source, kept);
	if (timer)
		note_timers(&report);
	report_end(&report);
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

/* Of equal counts, the one seen first: the keys follow the link order. */
static int by_falling_count(const void *left, const void *right)
{
	const struct stack_row *a = left, *b = right;

	return COMPARE(b->head.count, a->head.count) ?: COMPARE(a->stack, b->stack);
}

static int show_stacks(struct output *out, const char *unused)
{
	struct map_snapshot snapshot;
	struct stack_row *rows;
	int status;

	sampler_settle();
	mutex_lock(&stack_stream.mutex);
	stacks_sync();
	status = profile_map_read(out, profile_stacks.map, ALL_CPUS, NULL, NULL, &snapshot);
	rows = (struct stack_row *)snapshot.rows;
	sort(rows, snapshot.nr_rows, sizeof(*rows), by_falling_count);
	if (!status)
		show_source(out, rows, snapshot.nr_rows, SOURCE_TIMER);
	if (!status && stacks_counts(ALL_CPUS, SOURCE_TRACE_ME).taken)
		show_source(out, rows, snapshot.nr_rows, SOURCE_TRACE_ME);
	mutex_unlock(&stack_stream.mutex);
	port_free(rows);
	if (profile_stacks.nr_markers)
		show_markers(out);
	return status;
}

static bool stacks_have_news(void)
{
	return profile_stacks.sampled_cpus || profile_stacks.nr_markers ||
	       stacks_counts(ALL_CPUS, SOURCE_TRACE_ME).taken;
}
DEFINE_PROFILE_REPORT(stacks, "/prof/stacks", "the merged stacks of the timers and TRACE_ME()",
		      show_stacks, .closing_rank = 25, .has_news = stacks_have_news);

static int show_timers(struct output *out, const char *unused)
{
	static const struct column columns[] = { { "on", 0 },	 { "period_us", 0 },
						 { "nmi", 0 },	 { "interrupts", 0 },
						 { "taken", 0 }, { "lost", 0 },
						 { "idle", 0 },	 { "missed", 0 } };
	struct report report;
	char name[8];
	int cpu;

	sampler_settle();
	mutex_lock(&stack_stream.mutex);
	stacks_sync();
	table_begin(&report, out, "optimer", "each CPU's sampling timer", 6, columns);
	port_for_each_cpu(cpu) {
		struct sample_counts counts =
			sampler_counts(&profile_stack_consumer, cpuset_of(cpu));
		struct stack_counts stacks = stacks_counts(cpuset_of(cpu), SOURCE_TIMER);

		format(name, sizeof(name), "cpu%d", cpu);
		table_row(&report, name, profile_stacks.chosen_cpus >> cpu & 1,
			  profile_stack_consumer.period_ns / NSEC_PER_USEC,
			  sampler_nmi_cpus() >> cpu & 1, sampler_interrupts(cpu), stacks.taken,
			  stacks.lost, counts.idle, counts.missed);
		report.lost += stacks.lost;
	}
	table_rule(&report);
	report_note(&report, "Interrupts count from boot, and include the heatmap's.");
	report_end(&report);
	mutex_unlock(&stack_stream.mutex);
	return 0;
}
DEFINE_PROFILE_REPORT(optimer, "/prof/optimer", "each CPU's sampling timer and its counts",
		      show_timers);
