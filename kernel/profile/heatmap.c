/* The heatmap: samples are counted by address on each CPU, and merged by function when read. */
#include <lego/kpctl.h>
#include <lego/mutex.h>
#include <lego/param.h>
#include <lego/profile.h>
#include <lego/profile/process_map.h>
#include <lego/profile/sampler.h>
#include <lib/sort.h>
#include <lib/string.h>

/* It runs unasked, and an emulated timer stalls both ends of an RPC for some 50 us a sample. */
#define DEFAULT_PERIOD_NS (4 * NSEC_PER_MSEC)
#ifndef HEATMAP_ADDRESSES
#define HEATMAP_ADDRESSES 8192 /* on each CPU */
#endif
#define RULE "----------------  --------------------  ----------  ---------"

DEFINE_COUNT_MAP(heatmap, heatmap_addresses, HEATMAP_ADDRESSES);
DEFINE_PROCESS_MAP(heatmap, heatmap_processes, "process_heatmap", "samples by process and function",
		   NULL);
static PORT_DEFINE_PER_CPU(struct sample_tap, heatmap_tap);
static u64 heatmap_top = 20;

DEFINE_PARAM(heatmap_top, "heatmap.top", &heatmap_top, 1, 16384, "rows in the heatmap");

static void heatmap_take(const port_regs_t *regs)
{
	profile_map_row(&heatmap_addresses, port_cpu_id(), port_regs_ip(regs));
	process_map_add(&heatmap_processes, port_regs_ip(regs), 0);
}

static void heatmap_forget(void *unused)
{
	profile_map_clear(&heatmap_addresses, port_cpu_id());
	process_map_clear(&heatmap_processes);
	port_this_cpu_ptr(&heatmap_tap)->counts = (struct sample_counts){ 0 };
}

static struct sample_consumer heatmap_consumer = { heatmap_take, &heatmap_tap, DEFAULT_PERIOD_NS,
						   .forget = heatmap_forget };
REGISTER_SAMPLE_CONSUMER(heatmap_consumer);

static void heatmap_start(void)
{
	sampler_select(&heatmap_consumer, ALL_CPUS);
}

static void heatmap_stop(void)
{
	sampler_select(&heatmap_consumer, 0);
}
DEFINE_PROFILER(heatmap, .on = true, PROFILER_COUNTS(heatmap_tap.counts), .start = heatmap_start,
		.stop = heatmap_stop, .wind_up = heatmap_stop);

DEFINE_SWITCH_VERB(start, heatmap, PROFILER_ON, "start the heatmap");
DEFINE_SWITCH_VERB(stop, heatmap, PROFILER_OFF, "stop the heatmap");
DEFINE_SWITCH_VERB(clear, heatmap, PROFILER_RESET, "zero the heatmap");

static int startclr_verb(struct output *out, int argc, const char **argv)
{
	return clear_verb(out, 0, NULL) ?: start_verb(out, 0, NULL);
}
DEFINE_KPCTL_VERB(startclr, startclr_verb, 0, 0, "", "zero the heatmap and start it");

static int heatmap_verb(struct output *out, int argc, const char **argv)
{
	static const char usage[] = "; usage: heatmap period USEC, or heatmap on|off|reset";

	if (strcmp(argv[0], "period"))
		return fail(out, "unknown setting '%.200s'%s", argv[0], usage);
	return sampler_set_period(out, &heatmap_consumer, argv[1], usage);
}
DEFINE_KPCTL_VERB(heatmap, heatmap_verb, 2, 2, "period USEC", "set the heatmap's mean period");

static bool to_function(u64 *address, const void *unused)
{
	*address = sampler_function_at(*address).start;
	return true;
}

/* By its name, with or without "@FILE", or by its address as the heatmap prints it. */
static bool is_in_function(u64 *key, const void *wanted)
{
	struct symbol function = sampler_function_at(*key);
	size_t length = strlen(wanted);
	char address[20];

	format(address, sizeof(address), "%016lx", port_plain_address(function.start));
	return !strcmp(address, wanted) ||
	       (!strncmp(function.name, wanted, length) &&
		(!function.name[length] || function.name[length] == '@'));
}

/* Ties go by name, so that which of them make the top rows does not depend on the link order. */
static int by_count_then_name(const void *left, const void *right)
{
	const struct map_row *a = left, *b = right;

	if (a->count != b->count)
		return COMPARE(b->count, a->count);
	return strcmp(sampler_function_at(a->key).name, sampler_function_at(b->key).name) ?:
		       COMPARE(a->key, b->key);
}

/* By function; or, given one, by the addresses inside it. */
static int rank(struct output *out, struct map_snapshot *ranking, cpuset_t cpus, const char *inside)
{
	if (profile_map_read(out, &heatmap_addresses, cpus, inside ? is_in_function : to_function,
			     inside, ranking))
		return -1;
	sort(ranking->rows, ranking->nr_rows, ranking->row_size, by_count_then_name);
	return 0;
}

static void note_unseen(struct report *report, const struct map_snapshot *ranking, u64 shown)
{
	struct sample_counts sum = sampler_counts(&heatmap_consumer, ALL_CPUS);
	u64 all = ranking->total + ranking->rest + sum.idle;

	if (shown < ranking->total)
		report_note(report, "Not shown: %llu samples in %llu more functions.",
			    ranking->total - shown, ranking->nr_rows - report->rows);
	report_note(report,
		    "Idle: %llu of %llu samples (" PERCENT_FORMAT "%%), left out of the table.",
		    sum.idle, all, PERCENT_ARGS(sum.idle, all));
	snapshot_note_rest(report, ranking, "samples");
	sampler_note_limits(report, &sum, ALL_CPUS);
	report->lost += sum.missed;
	format(report->end_fields, sizeof(report->end_fields), " samples=%llu idle=%llu",
	       ranking->total, sum.idle);
}

static int show_top(struct output *out, u64 top)
{
	struct map_snapshot ranking;
	struct report report;
	u64 shown = 0;

	sampler_settle();
	if (rank(out, &ranking, ALL_CPUS, NULL))
		return -1;
	top = top == U32_MAX ? ranking.nr_rows : top;
	report_begin(&report, out, "heatmap");
	report_line(&report, "Kernel Heatmap (top #%llu)", top);
	report_line(&report, "%16s  %20s  %10s  %9s", "Address", "Function", "NR", "%");
	report_line(&report, RULE);
	for (u32 i = 0; i < min(top, ranking.nr_rows); i++) {
		const struct map_row *entry = snapshot_row(&ranking, i);

		report_row(&report, "%016lx  %20s  %10llu  %6llu.%02llu",
			   port_plain_address(entry->key), sampler_function_at(entry->key).name,
			   entry->count, PERCENT_ARGS(entry->count, ranking.total));
		shown += entry->count;
	}
	report_line(&report, RULE);
	report_line(&report, "%16s  %20s  %10llu  %6llu.%02llu", "", "", ranking.total,
		    PERCENT_ARGS(ranking.total, ranking.total));
	note_unseen(&report, &ranking, shown);
	report_end(&report);
	port_free(ranking.rows);
	return 0;
}

void print_profile_heatmap_nr(int nr)
{
	mutex_lock(&profile_control_mutex);
	show_top(&log_output, max(nr, 0));
	mutex_unlock(&profile_control_mutex);
}

static int show_heatmap(struct output *out, const char *unused)
{
	return show_top(out, heatmap_top);
}
DEFINE_PROFILE_REPORT(heatmap, "/prof/heatmap", "the functions with the most samples", show_heatmap,
		      .closing_rank = 20);

static int show_whole_heatmap(struct output *out, const char *unused)
{
	return show_top(out, U32_MAX);
}
DEFINE_PROFILE_REPORT(heatmap_all, "/prof/heatmap_all", "every function that has a sample",
		      show_whole_heatmap);

static const struct column share_columns[] = { { "nr", 0 }, { "share(%)", 2 } };

static int show_heatmap_per_cpu(struct output *out, const char *unused)
{
	struct map_snapshot ranking;
	struct report report;
	char name[SYMBOL_NAME_SIZE + 8];
	int cpu;

	sampler_settle();
	table_begin(&report, out, "heatmap_percpu", "each CPU's samples, idle ones included", 36,
		    share_columns);
	port_for_each_cpu(cpu) {
		struct sample_counts counts = sampler_counts(&heatmap_consumer, cpuset_of(cpu));
		u64 all;

		report.failed = rank(out, &ranking, cpuset_of(cpu), NULL);
		if (report.failed)
			break;
		all = ranking.total + ranking.rest + counts.idle;
		format(name, sizeof(name), "cpu%d/[idle]", cpu);
		table_row(&report, name, counts.idle, percent_x100(counts.idle, all));
		for (u32 i = 0; i < min(heatmap_top, ranking.nr_rows); i++) {
			const struct map_row *entry = snapshot_row(&ranking, i);

			format(name, sizeof(name), "cpu%d/%s", cpu,
			       sampler_function_at(entry->key).name);
			table_row(&report, name, entry->count, percent_x100(entry->count, all));
		}
		report.lost += counts.missed + ranking.rest;
		port_free(ranking.rows);
	}
	table_rule(&report);
	report_end(&report);
	return report.failed ? -1 : 0;
}
DEFINE_PROFILE_REPORT(heatmap_percpu, "/prof/heatmap_percpu", "the heatmap of each CPU",
		      show_heatmap_per_cpu);

static int show_hot_addresses(struct output *out, const char *function)
{
	struct map_snapshot ranking;
	struct report report;
	char name[SYMBOL_NAME_SIZE + 40];

	if (rank(out, &ranking, ALL_CPUS, function))
		return -1;
	if (!ranking.nr_rows) {
		port_free(ranking.rows);
		return fail(
			out,
			"no samples in a function '%.200s'; /prof/heatmap lists those with some",
			function);
	}
	table_begin(&report, out, "heatmap_addresses", function, 48, share_columns);
	for (u32 i = 0; i < ranking.nr_rows; i++) {
		const struct map_row *entry = snapshot_row(&ranking, i);
		struct symbol symbol = sampler_function_at(entry->key);

		format(name, sizeof(name), "%016lx %s+0x%lx", port_plain_address(entry->key),
		       symbol.name,
		       port_plain_address(entry->key) - port_plain_address(symbol.start));
		table_row(&report, name, entry->count, percent_x100(entry->count, ranking.total));
	}
	table_rule(&report);
	report.lost = ranking.rest;
	report_end(&report);
	port_free(ranking.rows);
	return 0;
}
DEFINE_PROFILE_REPORT(heatmap_addresses, "/prof/heatmap/", "the hot addresses inside one function",
		      show_hot_addresses);
