/* The heatmap: samples are counted by address on each CPU, and merged by function when read. */
#include <lego/files.h>
#include <lego/kpctl.h>
#include <lego/mm.h>
#include <lego/param.h>
#include <lego/profile.h>
#include <lego/report.h>
#include <lego/smp.h>
#include <lego/symbols.h>
#include <lib/string.h>
#include <lib/tally.h>

#include "sampler.h"

#define ADDRESSES_PER_CPU 8192
#define MERGED_ENTRIES 16384
#define RULE "----------------  --------------------  ----------  ---------"

/* Written by its own CPU, with interrupts off. */
struct heatmap {
	struct tally addresses;
	u64 idle, missed;
};

/* Several CPUs' samples, most frequent first. */
struct ranking {
	struct heatmap sum;
	u32 count;
	u64 samples;
};

static DEFINE_PER_CPU(struct heatmap, heatmap_cpu);
static u64 heatmap_top = 20;

DEFINE_PARAM(heatmap_top, "heatmap.top", &heatmap_top, 1, MERGED_ENTRIES, "rows in the heatmap");

static void heatmap_busy(const struct pt_regs *regs)
{
	tally_add(&this_cpu_ptr(&heatmap_cpu)->addresses, sampler_address(regs), 1);
}

static void heatmap_idle(u64 count)
{
	this_cpu_add(heatmap_cpu.idle, count);
}

static void heatmap_missed(u64 count)
{
	this_cpu_add(heatmap_cpu.missed, count);
}

static struct sample_consumer heatmap_consumer = { 0, heatmap_busy, heatmap_idle, heatmap_missed };
REGISTER_SAMPLE_CONSUMER(heatmap_consumer);

static int allocate(struct output *out, struct tally *tally, u32 capacity)
{
	*tally = (struct tally){ kzalloc(capacity * sizeof(*tally->entries)), capacity, 0 };
	return tally->entries ? 0 : fail(out, "out of memory for the heatmap");
}

static int heatmap_start(struct output *out, int argc, const char **argv)
{
	sampler_select(&heatmap_consumer, online_cpus);
	return 0;
}
DEFINE_KPCTL_VERB(start, heatmap_start, 0, 0, "", "start the heatmap");

static int heatmap_stop(struct output *out, int argc, const char **argv)
{
	sampler_select(&heatmap_consumer, 0);
	return 0;
}
DEFINE_KPCTL_VERB(stop, heatmap_stop, 0, 0, "", "stop the heatmap");

static void clear_cpu(void *unused)
{
	struct heatmap *heatmap = this_cpu_ptr(&heatmap_cpu);

	tally_clear(&heatmap->addresses);
	heatmap->idle = heatmap->missed = 0;
}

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

static int heatmap_init(struct output *out)
{
	int cpu;

	for_each_online_cpu(cpu)
		if (allocate(out, &per_cpu(heatmap_cpu, cpu).addresses, ADDRESSES_PER_CPU))
			return -1;
	return heatmap_start(out, 0, NULL);
}
DEFINE_PROFILE_FACILITY(heatmap, .init = heatmap_init);

/* Code with no symbol is lumped together: address 0 for programs, and -1 for the kernel. */
static struct symbol function_at(unsigned long address)
{
	struct symbol function;

	if (symbol_lookup(address, &function))
		return function;
	return is_user_code_address(address) ? (struct symbol){ "[user]", 0, 0 } :
					       (struct symbol){ "[unknown]", -1UL, 0 };
}

/* By function; or, given a function's name, by the addresses inside it. */
static int rank(struct output *out, struct ranking *ranking, u64 cpus, const char *inside)
{
	struct tally *merged = &ranking->sum.addresses;
	int cpu;

	*ranking = (struct ranking){ 0 };
	if (allocate(out, merged, MERGED_ENTRIES))
		return -1;
	for_each_cpu(cpu, cpus) {
		const struct heatmap *heatmap = per_cpu_ptr(&heatmap_cpu, cpu);

		for (u32 i = 0; i < heatmap->addresses.capacity; i++) {
			u64 count = READ_ONCE(heatmap->addresses.entries[i].count);
			u64 address = READ_ONCE(heatmap->addresses.entries[i].key);

			if (count && !inside)
				tally_add(merged, function_at(address).start, count);
			else if (count && !strcmp(function_at(address).name, inside))
				tally_add(merged, address, count);
		}
		merged->lost += heatmap->addresses.lost;
		ranking->sum.idle += heatmap->idle;
		ranking->sum.missed += heatmap->missed;
	}
	ranking->count = tally_rank(merged);
	for (u32 i = 0; i < ranking->count; i++)
		ranking->samples += merged->entries[i].count;
	return 0;
}

static void note_unseen(struct report *report, const struct ranking *ranking, u64 shown)
{
	const struct heatmap *sum = &ranking->sum;
	u64 all = ranking->samples + sum->idle;

	if (shown < ranking->samples)
		report_note(report, "Not shown: %llu samples in %llu more functions.",
			    ranking->samples - shown, ranking->count - report->rows);
	report_note(report,
		    "Idle: %llu of %llu samples (" PERCENT_FORMAT "%%), left out of the table.",
		    sum->idle, all, PERCENT_ARGS(sum->idle, all));
	if (sum->missed)
		report_note(
			report,
			"Missed: %llu samples fell due while interrupts were off or the host ran something else.",
			sum->missed);
	if (sum->addresses.lost)
		report_note(report,
			    "Dropped: %llu samples found their CPU's table of %d addresses full.",
			    sum->addresses.lost, ADDRESSES_PER_CPU);
	report_note(
		report,
		"One sample every %llu us on average. Blind where interrupts are off: that time goes to the code that turns them on.",
		sampler_period_ns() / NSEC_PER_USEC);
	report->lost = sum->missed + sum->addresses.lost;
	format(report->end_fields, sizeof(report->end_fields), " samples=%llu idle=%llu",
	       ranking->samples, sum->idle);
}

static int show_top(struct output *out, u64 top)
{
	struct ranking ranking;
	struct report report;
	u64 shown = 0;

	sampler_settle();
	if (rank(out, &ranking, online_cpus, NULL))
		return -1;
	report_begin(&report, out, "heatmap");
	report_line(&report, "Kernel Heatmap (top #%llu)", top);
	report_line(&report, "%16s  %20s  %10s  %9s", "Address", "Function", "NR", "%");
	report_line(&report, RULE);
	for (u32 i = 0; i < min(top, ranking.count); i++) {
		const struct tally_entry *entry = &ranking.sum.addresses.entries[i];

		report_row(&report, "%016lx  %20.200s  %10llu  %6llu.%02llu",
			   plain_address(entry->key), function_at(entry->key).name, entry->count,
			   PERCENT_ARGS(entry->count, ranking.samples));
		shown += entry->count;
	}
	report_line(&report, RULE);
	report_line(&report, "%16s  %20s  %10llu  %6llu.%02llu", "", "", ranking.samples,
		    PERCENT_ARGS(ranking.samples, ranking.samples));
	note_unseen(&report, &ranking, shown);
	report_end(&report);
	kfree(ranking.sum.addresses.entries);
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
	char name[160];
	int cpu;

	sampler_settle();
	table_begin(&report, out, "heatmap_percpu", "each CPU's samples, idle ones included", 36,
		    share_columns);
	for_each_online_cpu(cpu) {
		u64 all;

		if (rank(out, &ranking, cpu_bit(cpu), NULL))
			break;
		all = ranking.samples + ranking.sum.idle;
		format(name, sizeof(name), "cpu%d/[idle]", cpu);
		table_row(&report, name, ranking.sum.idle, percent_x100(ranking.sum.idle, all));
		for (u32 i = 0; i < min(heatmap_top, ranking.count); i++) {
			const struct tally_entry *entry = &ranking.sum.addresses.entries[i];

			format(name, sizeof(name), "cpu%d/%s", cpu, function_at(entry->key).name);
			table_row(&report, name, entry->count, percent_x100(entry->count, all));
		}
		report.lost += ranking.sum.missed + ranking.sum.addresses.lost;
		kfree(ranking.sum.addresses.entries);
	}
	table_rule(&report);
	report_end(&report);
	return ranking.sum.addresses.entries ? 0 : -1;
}
DEFINE_FILE(heatmap_percpu, "/prof/heatmap_percpu", "the heatmap of each CPU",
	    .show = show_heatmap_per_cpu);

static int show_hot_addresses(struct output *out, const char *function)
{
	struct ranking ranking;
	struct report report;
	char name[160];

	if (rank(out, &ranking, online_cpus, function))
		return -1;
	if (!ranking.count) {
		kfree(ranking.sum.addresses.entries);
		return fail(
			out,
			"no samples in a function '%.200s'; /prof/heatmap lists those with some",
			function);
	}
	table_begin(&report, out, "heatmap_addresses", function, 48, share_columns);
	for (u32 i = 0; i < ranking.count; i++) {
		const struct tally_entry *entry = &ranking.sum.addresses.entries[i];
		struct symbol symbol = function_at(entry->key);

		format(name, sizeof(name), "%016lx %s+0x%lx", plain_address(entry->key), function,
		       plain_address(entry->key) - plain_address(symbol.start));
		table_row(&report, name, entry->count, percent_x100(entry->count, ranking.samples));
	}
	table_rule(&report);
	report_end(&report);
	kfree(ranking.sum.addresses.entries);
	return 0;
}
DEFINE_FILE(heatmap_addresses, "/prof/heatmap/", "the hot addresses inside one function",
	    .show = show_hot_addresses);
