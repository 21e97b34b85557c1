/* Counts misses by kind, and by the sets, code and mappings that they fall on. */
#include <lego/kpctl.h>
#include <lego/mm.h>
#include <lego/mutex.h>
#include <lego/profile/process_map.h>
#include <lego/symbols.h>
#include <lib/string.h>

#include "../proc/process.h"
#include "pcache_profile.h"

DEFINE_PER_CPU(struct pcache_totals, profile_pcache_totals);
static DEFINE_PER_CPU(u64[PCACHE_MAX_MAPPINGS][NR_MISS_KINDS], profile_pcache_mappings);
DEFINE_COUNT_MAP(pcache, pcache_sites, 4096); /* misses by user_code_address() */
DEFINE_PROCESS_MAP(pcache, pcache_processes, "process_misses", "misses by process and function",
		   NULL);

void pcache_profile_miss(const struct pcache_miss *miss, enum pcache_counter kind)
{
	unsigned int context;
	unsigned long token = port_write_begin(&context);

	if (profiler_recording(pcache)) {
		unsigned int mapping = pcache_profile_mapping_of(miss->rows, miss->touched);

		this_cpu_inc(profile_pcache_totals.counters[kind]);
		this_cpu_inc(profile_pcache_mappings[mapping][kind]);
		if (unlikely(pcache_nr_phases)) {
			pcache_phase_count(RANK_FUNCTIONS, miss->code);
			pcache_phase_count(RANK_MAPPINGS, mapping);
		}
		profile_map_row(&pcache_sites, smp_processor_id(), miss->code);
		process_map_add(&pcache_processes, miss->code, 0);
	}
	port_write_end(token);
}

void pcache_profile_end_miss(u64 started_at, bool fetched, bool waited_for_node)
{
	struct miss_counts *own = &this_user_thread()->misses;
	struct pcache_totals *totals;
	unsigned int context;
	unsigned long token;
	u64 ticks, stolen;

	if (!started_at)
		return;
	ticks = max((s64)(clock_ticks() - started_at), 0LL);
	stolen = steal_is_counted ? steal_end_miss(ticks) : 0;
	ticks -= stolen;
	token = port_write_begin(&context);
	totals = this_cpu_ptr(&profile_pcache_totals);
	if (started_at >= READ_ONCE(pcache_profiler.since)) {
		totals->steal_ticks += stolen;
		own->all++;
		if (waited_for_node) {
			totals->remote_wait_ticks += ticks;
			own->wait_ticks += ticks;
		}
		if (fetched) {
			histogram_add(&totals->remote_miss_ticks, ticks);
			own->remote++;
		}
	}
	port_write_end(token);
}

/* Prefetched lines that are still cached may have been used since anyone looked. */
static void look_at_lines(bool count, bool forget)
{
	for (struct pcache_set *set = pcache.sets; set < pcache.sets + pcache.nr_sets; set++) {
		int way;

		if (!pcache.prefetch)
			return;
		spin_lock(&set->lock);
		for_each_set_bit(way, set->used & ~pcache_busy_ways(set)) {
			struct pcache_line *line = &set->lines[way];
			bool used = line->uncounted &&
				    (line->aliases || READ_ONCE(*line->entry) & PTE_ACCESSED);

			if (used && count)
				this_cpu_inc(profile_pcache_totals.counters[PCACHE_PREFETCH_USED]);
			line->uncounted &= !used && !forget;
		}
		spin_unlock(&set->lock);
	}
}

/* What was prefetched before is not counted, so its use must not be either. */
static void pcache_start(void)
{
	look_at_lines(false, true);
	summary_profile_start();
}

static void pcache_stop(void)
{
	summary_profile_stop();
	look_at_lines(true, true);
}

static void pcache_reset(void)
{
	int cpu;

	for_each_online_cpu(cpu)
		memset(per_cpu(profile_pcache_mappings, cpu), 0, sizeof(profile_pcache_mappings));
	for (struct pcache_set *set = pcache.sets; set < pcache.sets + pcache.nr_sets; set++) {
		spin_lock(&set->lock);
		set->evictions = 0;
		spin_unlock(&set->lock);
	}
	pcache_phases_reset();
	summary_profile_reset();
}
DEFINE_PROFILER(pcache, .fixed_keys = true, .on = true, .one_node = true,
		PROFILER_COUNTS(profile_pcache_totals), .start = pcache_start, .stop = pcache_stop,
		.reset = pcache_reset, .marker = pcache_phase_begin);

void pcache_profile_totals(struct pcache_totals *sum)
{
	int cpu;

	look_at_lines(profiler_recording(pcache), false);
	memset(sum, 0, sizeof(*sum));
	for_each_online_cpu(cpu) {
		const struct pcache_totals *part = &per_cpu(profile_pcache_totals, cpu);

		for (int counter = 0; counter < NR_PCACHE_COUNTERS; counter++)
			sum->counters[counter] += part->counters[counter];
		/* A miss writes its wait first, so one that ends meanwhile is never only in this. */
		histogram_merge(&sum->remote_miss_ticks, &part->remote_miss_ticks);
		barrier();
		sum->remote_wait_ticks += part->remote_wait_ticks;
		sum->steal_ticks += part->steal_ticks;
	}
}

void pcache_profile_open(void)
{
	struct pcache_totals totals;

	mutex_lock(&profile_control_mutex);
	pcache_profile_totals(&totals);
	pcache_profile_forget_mappings(!pcache_profile_all_misses(totals.counters));
	mutex_unlock(&profile_control_mutex);
}

void pcache_profile_close(void)
{
	look_at_lines(profiler_recording(pcache), false);
}

static bool to_function(u64 *address, const void *unused)
{
	struct symbol function = { 0 };

	symbol_lookup(*address, &function);
	*address = function.start;
	return true;
}

static int rank_by_index(struct output *out, struct map_snapshot *ranked, u32 size,
			 u64 (*count_of)(u32 index))
{
	*ranked = (struct map_snapshot){ kmalloc(size * sizeof(struct map_row)),
					 .row_size = sizeof(struct map_row) };
	if (!ranked->rows)
		return fail(out, "out of memory for the pcache's report");
	for (u32 index = 0; index < size; index++) {
		struct map_row *row = snapshot_row(ranked, ranked->nr_rows);

		*row = (struct map_row){ index, count_of(index), 0 };
		ranked->nr_rows += !!row->count;
		ranked->total += row->count;
	}
	snapshot_sort_by_count(ranked);
	return 0;
}

static u64 evictions_of(u32 set)
{
	return READ_ONCE(pcache.sets[set].evictions);
}

static u64 misses_of(u32 mapping)
{
	u64 misses = 0;

	for (int kind = 0; kind < NR_MISS_KINDS; kind++)
		misses += pcache_profile_mapping_misses(mapping, kind);
	return misses;
}

int pcache_profile_rank(struct output *out, enum pcache_ranking ranking,
			struct map_snapshot *ranked)
{
	if (ranking == RANK_FUNCTIONS)
		return profile_map_read(out, &pcache_sites, ALL_CPUS, to_function, NULL, ranked);
	return ranking == RANK_SETS ? rank_by_index(out, ranked, pcache.nr_sets, evictions_of) :
				      rank_by_index(out, ranked, PCACHE_MAX_MAPPINGS, misses_of);
}

u64 pcache_profile_mapping_misses(unsigned int mapping, enum pcache_counter kind)
{
	u64 misses = 0;
	int cpu;

	for_each_online_cpu(cpu)
		misses += per_cpu(profile_pcache_mappings, cpu)[mapping][kind];
	return misses;
}
