/* Counts misses by kind, and by the sets, code and mappings that they fall on. */
#include <lego/kpctl.h>
#include <lego/mm.h>
#include <lego/mutex.h>
#include <lego/smp.h>
#include <lego/symbols.h>
#include <lib/string.h>

#include "pcache_profile.h"

#define SITES_PER_CPU 4096
#define NR_MISS_KINDS (PCACHE_SHARED_MISSES + 1)

/* Written by its own CPU, with preemption off. */
struct pcache_counts {
	struct pcache_totals totals;
	struct tally sites; /* misses by user_code_address() */
	u64 by_mapping[PCACHE_MAX_MAPPINGS][NR_MISS_KINDS];
};

static DEFINE_PER_CPU(struct pcache_counts, profile_pcache_cpu);
static DEFINE_PER_CPU(struct pcache_totals, profile_pcache_before_reset);

int pcache_profile_init(struct output *out)
{
	int cpu;

	for_each_online_cpu(cpu) {
		struct tally *sites = &per_cpu(profile_pcache_cpu, cpu).sites;

		*sites = (struct tally){ kzalloc(SITES_PER_CPU * sizeof(*sites->entries)),
					 SITES_PER_CPU, 0 };
		if (!sites->entries)
			return fail(out, "out of memory for the pcache's statistics");
	}
	return 0;
}

void pcache_profile_count(enum pcache_counter counter)
{
	this_cpu_inc(profile_pcache_cpu.totals.counters[counter]);
}

void pcache_profile_eviction(struct pcache_set *set)
{
	set->evictions++;
	pcache_profile_count(PCACHE_EVICTIONS);
}

void pcache_profile_miss(const struct pcache_miss *miss, enum pcache_counter kind, u64 started_at,
			 bool waited_for_node)
{
	u64 ticks = max((s64)(clock_ticks() - started_at), 0LL);
	u64 stolen = steal_is_counted ? steal_end_miss(ticks) : 0;
	struct pcache_counts *counts;

	ticks -= stolen;
	preempt_disable();
	counts = this_cpu_ptr(&profile_pcache_cpu);
	counts->totals.steal_ticks += stolen;
	counts->totals.counters[kind]++;
	counts->by_mapping[pcache_profile_mapping_of(miss->address)][kind]++;
	if (waited_for_node)
		counts->totals.remote_wait_ticks += ticks;
	if (kind == PCACHE_REMOTE_MISSES)
		histogram_add(&counts->totals.remote_miss_ticks, ticks);
	tally_add(&counts->sites, miss->code, 1);
	preempt_enable();
}

/* Prefetched lines that are still cached may have been used since anyone looked. */
static void look_at_lines(bool forget)
{
	for (struct pcache_set *set = pcache.sets; set < pcache.sets + pcache.nr_sets; set++) {
		int way;

		spin_lock(&set->lock);
		for_each_set_bit(way, set->used & ~pcache_busy_ways(set)) {
			pcache_profile_line_seen(&set->lines[way],
						 READ_ONCE(*set->lines[way].entry));
			set->lines[way].prefetched &= !forget;
		}
		if (forget)
			set->evictions = 0;
		spin_unlock(&set->lock);
	}
}

static void add_totals(struct pcache_totals *sum, const struct pcache_totals *part)
{
	for (int counter = 0; counter < NR_PCACHE_COUNTERS; counter++)
		sum->counters[counter] += part->counters[counter];
	sum->remote_wait_ticks += part->remote_wait_ticks;
	sum->steal_ticks += part->steal_ticks;
	histogram_merge(&sum->remote_miss_ticks, &part->remote_miss_ticks);
}

/* On each CPU in turn, as a thread: an interrupt could land in the middle of a recording. */
static void reset_counts(bool new_program)
{
	int pinned_before = current->pinned_cpu, cpu;

	look_at_lines(true);
	for_each_online_cpu(cpu) {
		struct pcache_totals *before = per_cpu_ptr(&profile_pcache_before_reset, cpu);
		struct pcache_counts *counts = per_cpu_ptr(&profile_pcache_cpu, cpu);

		if (!new_program)
			thread_pin(cpu);
		preempt_disable();
		add_totals(before, &counts->totals);
		if (new_program)
			memset(before, 0, sizeof(*before));
		memset(&counts->totals, 0, sizeof(counts->totals));
		memset(counts->by_mapping, 0, sizeof(counts->by_mapping));
		tally_clear(&counts->sites);
		preempt_enable();
	}
	thread_pin(pinned_before);
}

void pcache_profile_open(void)
{
	mutex_lock(&profile_control_mutex);
	reset_counts(true);
	pcache_profile_forget_mappings();
	mutex_unlock(&profile_control_mutex);
}

void pcache_profile_close(void)
{
	look_at_lines(false);
}

static int pcache_verb(struct output *out, int argc, const char **argv)
{
	if (strcmp(argv[0], "reset"))
		return fail(out, "unknown action '%.200s'; usage: pcache reset", argv[0]);
	if (pcache_profile_mapping_name(0)) /* a program has run */
		reset_counts(false);
	return 0;
}
DEFINE_KPCTL_VERB(pcache, pcache_verb, 1, 1, "reset", "zero /prof/pcache");

void pcache_profile_totals(struct pcache_totals *totals)
{
	int cpu;

	look_at_lines(false);
	memset(totals, 0, sizeof(*totals));
	for_each_online_cpu(cpu)
		add_totals(totals, &per_cpu(profile_pcache_cpu, cpu).totals);
}

void pcache_profile_whole_run(struct pcache_totals *totals)
{
	int cpu;

	pcache_profile_totals(totals);
	for_each_online_cpu(cpu)
		add_totals(totals, per_cpu_ptr(&profile_pcache_before_reset, cpu));
}

void pcache_profile_sites(struct tally *functions)
{
	int cpu;

	for_each_online_cpu(cpu) {
		const struct tally *sites = &per_cpu(profile_pcache_cpu, cpu).sites;

		for (u32 i = 0; i < sites->capacity; i++) {
			u64 count = READ_ONCE(sites->entries[i].count);
			struct symbol function = { 0 };

			if (!count)
				continue;
			symbol_lookup(READ_ONCE(sites->entries[i].key), &function);
			tally_add(functions, function.start, count);
		}
		functions->lost += sites->lost;
	}
}

u64 pcache_profile_mapping_misses(unsigned int mapping, enum pcache_counter kind)
{
	u64 misses = 0;
	int cpu;

	for_each_online_cpu(cpu)
		misses += per_cpu(profile_pcache_cpu, cpu).by_mapping[mapping][kind];
	return misses;
}
