/* The heatmap: samples are counted by address on each CPU, and merged by function when read. */
#include <lego/files.h>
#include <lego/kpctl.h>
#include <lego/mm.h>
#include <lego/param.h>
#include <lego/profile.h>
#include <lego/profile/sampler.h>
#include <lego/report.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lego/symbols.h>
#include <lib/sort.h>
#include <lib/string.h>
#include <lib/tally.h>

/* It runs unasked, and an emulated timer stalls both ends of an RPC for some 50 us a sample. */
#define DEFAULT_PERIOD_NS (4 * NSEC_PER_MSEC)
#define ADDRESSES_PER_CPU 8192
#define MERGED_ENTRIES 16384
#define RULE "----------------  --------------------  ----------  ---------"

/* Several CPUs' samples, most frequent first. */
struct ranking {
	struct tally tally;
	struct sample_counts counts;
	u32 count;
	u64 samples;
};

static DEFINE_PER_CPU(struct tally, heatmap_addresses); /* written by its own CPU's samples */
static DEFINE_PER_CPU(struct sample_tap, heatmap_tap);
static u64 heatmap_top = 20;

DEFINE_PARAM(heatmap_top, "heatmap.top", &heatmap_top, 1, MERGED_ENTRIES, "rows in the heatmap");

static void *count_sample(void *tally, u64 address)
{
	tally_add(tally, address, 1);
	return NULL;
}

static void heatmap_take(const struct pt_regs *regs)
{
	sim_probe(count_sample, this_cpu_ptr(&heatmap_addresses),
		  user_mode(regs) ? user_code_address(current->program, regs->ip) : regs->ip);
}

static void clear_cpu(void *unused)
{
	tally_clear(this_cpu_ptr(&heatmap_addresses));
	this_cpu_ptr(&heatmap_tap)->counts = (struct sample_counts){ 0 };
}

static struct sample_consumer heatmap_consumer = { heatmap_take, &heatmap_tap, DEFAULT_PERIOD_NS,
						   .forget = clear_cpu };
REGISTER_SAMPLE_CONSUMER(heatmap_consumer);

static int allocate(struct output *out, struct tally *tally, u32 capacity)
{
	*tally = (struct tally){ kzalloc(capacity * sizeof(*tally->entries)), capacity, 0 };
	return tally->entries ? 0 : fail(out, "out of memory for the heatmap");
}

static int heatmap_start(struct output *out, int argc, const char **argv)
{
	sampler_select(&heatmap_consumer, ALL_CPUS);
	return 0;
}
DEFINE_KPCTL_VERB(start, heatmap_start, 0, 0, "", "start the heatmap");

static int heatmap_stop(struct output *out, int argc, const char **argv)
{
	sampler_select(&heatmap_consumer, 0);
	return 0;
}
DEFINE_KPCTL_VERB(stop, heatmap_stop, 0, 0, "", "stop the heatmap");

static int heatmap_clear(struct output *out, int argc, const char **argv)
{
	u64 cpus = heatmap_consumer.cpus;

	sampler_select(&heatmap_consumer, 0);
	on_each_cpu(clear_cpu, NULL);
	sampler_select(&heatmap_consumer, cpus);
	return 0;
}
DEFINE_KPCTL_VERB(clear, heatmap_clear, 0, 0, "", "zero the heatmap");

static int heatmap_start_cleared(struct output *out, int argc, const char **argv)
{
	return heatmap_clear(out, 0, NULL) ?: heatmap_start(out, 0, NULL);
}
DEFINE_KPCTL_VERB(startclr, heatmap_start_cleared, 0, 0, "", "zero the heatmap and start it");

static int heatmap_verb(struct output *out, int argc, const char **argv)
{
	static const char usage[] = "; usage: heatmap period USEC";

	if (strcmp(argv[0], "period"))
		return fail(out, "unknown setting '%.200s'%s", argv[0], usage);
	return sampler_set_period(out, &heatmap_consumer, argv[1], usage);
}
DEFINE_KPCTL_VERB(heatmap, heatmap_verb, 2, 2, "period USEC", "set the heatmap's mean period");

static int heatmap_init(struct output *out)
{
	int cpu;

	for_each_online_cpu(cpu)
		if (allocate(out, per_cpu_ptr(&heatmap_addresses, cpu), ADDRESSES_PER_CPU))
			return -1;
	return heatmap_start(out, 0, NULL);
}

static void heatmap_wind_up(void)
{
	sampler_select(&heatmap_consumer, 0);
}
DEFINE_PROFILE_FACILITY(heatmap, .init = heatmap_init, .wind_up = heatmap_wind_up);

/* By its name, with or without "@FILE", or by its address as the heatmap prints it. */
static bool function_is(struct symbol function, const char *wanted)
{
	size_t length = strlen(wanted);
	char address[20];

	format(address, sizeof(address), "%016lx", plain_address(function.start));
	return !strcmp(address, wanted) ||
	       (!strncmp(function.name, wanted, length) &&
		(!function.name[length] || function.name[length] == '@'));
}

/* Ties go by name, so that which of them make the top rows does not depend on the link order. */
static int by_count_then_name(const void *left, const void *right)
{
	const struct tally_entry *a = left, *b = right;

	if (a->count != b->count)
		return COMPARE(b->count, a->count);
	return strcmp(sampler_function_at(a->key).name, sampler_function_at(b->key).name) ?:
		       COMPARE(a->key, b->key);
}

/* By function; or, given one, by the addresses inside it. */
static int rank(struct output *out, struct ranking *ranking, cpuset_t cpus, const char *inside)
{
	struct tally *merged = &ranking->tally;
	int cpu;

	*ranking = (struct ranking){ .counts = sampler_counts(&heatmap_consumer, cpus) };
	if (allocate(out, merged, MERGED_ENTRIES))
		return -1;
	for_each_cpu_in(cpu, cpus) {
		const struct tally *addresses = per_cpu_ptr(&heatmap_addresses, cpu);

		for (u32 i = 0; i < addresses->capacity; i++) {
			u64 count = READ_ONCE(addresses->entries[i].count);
			u64 address = READ_ONCE(addresses->entries[i].key);

			if (count && !inside)
				tally_add(merged, sampler_function_at(address).start, count);
			else if (count && function_is(sampler_function_at(address), inside))
				tally_add(merged, address, count);
		}
		merged->lost += addresses->lost;
	}
	ranking->count = tally_rank(merged);
	sort(merged->entries, ranking->count, sizeof(*merged->entries), by_count_then_name);
	for (u32 i = 0; i < ranking->count; i++)
		ranking->samples += merged->entries[i].count;
	return 0;
}

static void note_unseen(struct report *report, const struct ranking *ranking, u64 shown)
{
	const struct sample_counts *sum = &ranking->counts;
	u64 all = ranking->samples + sum->idle;

	if (shown < ranking->samples)
		report_note(report, "Not shown: %llu samples in %llu more functions.",
			    ranking->samples - shown, ranking->count - report->rows);
	report_note(report,
		    "Idle: %llu of %llu samples (" PERCENT_FORMAT "%%), left out of the table.",
		    sum->idle, all, PERCENT_ARGS(sum->idle, all));
	if (ranking->tally.lost)
		report_note(report,
			    "Dropped: %llu samples found their CPU's table of %d addresses full.",
			    ranking->tally.lost, ADDRESSES_PER_CPU);
	sampler_note_limits(report, sum, ALL_CPUS);
	report->lost = sum->missed + ranking->tally.lost;
	format(report->end_fields, sizeof(report->end_fields), " samples=%llu idle=%llu",
	       ranking->samples, sum->idle);
}

static int show_top(struct output *out, u64 top)
{
	struct ranking ranking;
	struct report report;
	u64 shown = 0;

	sampler_settle();
	if (rank(out, &ranking, ALL_CPUS, NULL))
		return -1;
	report_begin(&report, out, "heatmap");
	report_line(&report, "Kernel Heatmap (top #%llu)", top);
	report_line(&report, "%16s  %20s  %10s  %9s", "Address", "Function", "NR", "%");
	report_line(&report, RULE);
	for (u32 i = 0; i < min(top, ranking.count); i++) {
		const struct tally_entry *entry = &ranking.tally.entries[i];

		report_row(&report, "%016lx  %20s  %10llu  %6llu.%02llu", plain_address(entry->key),
			   sampler_function_at(entry->key).name, entry->count,
			   PERCENT_ARGS(entry->count, ranking.samples));
		shown += entry->count;
	}
	report_line(&report, RULE);
	report_line(&report, "%16s  %20s  %10llu  %6llu.%02llu", "", "", ranking.samples,
		    PERCENT_ARGS(ranking.samples, ranking.samples));
	note_unseen(&report, &ranking, shown);
	report_end(&report);
	kfree(ranking.tally.entries);
	return 0;
}

void print_profile_heatmap_nr(int nr)
{
	show_top(&log_output, max(nr, 0));
}

static int show_heatmap(struct output *out, const char *unused)
{
	return show_top(out, heatmap_top);
}
DEFINE_FILE(heatmap, "/prof/heatmap", "the functions with the most samples", .show = show_heatmap,
	    .closing_rank = 20);

static const struct column share_columns[] = { { "nr", 0 }, { "share(%)", 2 } };

static int show_heatmap_per_cpu(struct output *out, const char *unused)
{
	struct ranking ranking;
	struct report report;
	char name[SYMBOL_NAME_SIZE + 8];
	int cpu;

	sampler_settle();
	table_begin(&report, out, "heatmap_percpu", "each CPU's samples, idle ones included", 36,
		    share_columns);
	for_each_online_cpu(cpu) {
		u64 all;

		report.failed = rank(out, &ranking, cpuset_of(cpu), NULL);
		if (report.failed)
			break;
		all = ranking.samples + ranking.counts.idle;
		format(name, sizeof(name), "cpu%d/[idle]", cpu);
		table_row(&report, name, ranking.counts.idle,
			  percent_x100(ranking.counts.idle, all));
		for (u32 i = 0; i < min(heatmap_top, ranking.count); i++) {
			const struct tally_entry *entry = &ranking.tally.entries[i];

			format(name, sizeof(name), "cpu%d/%s", cpu,
			       sampler_function_at(entry->key).name);
			table_row(&report, name, entry->count, percent_x100(entry->count, all));
		}
		report.lost += ranking.counts.missed + ranking.tally.lost;
		kfree(ranking.tally.entries);
	}
	table_rule(&report);
	report_end(&report);
	return report.failed ? -1 : 0;
}
DEFINE_FILE(heatmap_percpu, "/prof/heatmap_percpu", "the heatmap of each CPU",
	    .show = show_heatmap_per_cpu);

static int show_hot_addresses(struct output *out, const char *function)
{
	struct ranking ranking;
	struct report report;
	char name[SYMBOL_NAME_SIZE + 40];

	if (rank(out, &ranking, ALL_CPUS, function))
		return -1;
	if (!ranking.count) {
		kfree(ranking.tally.entries);
		return fail(
			out,
			"no samples in a function '%.200s'; /prof/heatmap lists those with some",
			function);
	}
	table_begin(&report, out, "heatmap_addresses", function, 48, share_columns);
	for (u32 i = 0; i < ranking.count; i++) {
		const struct tally_entry *entry = &ranking.tally.entries[i];
		struct symbol symbol = sampler_function_at(entry->key);

		format(name, sizeof(name), "%016lx %s+0x%lx", plain_address(entry->key),
		       symbol.name, plain_address(entry->key) - plain_address(symbol.start));
		table_row(&report, name, entry->count, percent_x100(entry->count, ranking.samples));
	}
	table_rule(&report);
	report.lost = ranking.tally.lost;
	report_end(&report);
	kfree(ranking.tally.entries);
	return 0;
}
DEFINE_FILE(heatmap_addresses, "/prof/heatmap/", "the hot addresses inside one function",
	    .show = show_hot_addresses);
