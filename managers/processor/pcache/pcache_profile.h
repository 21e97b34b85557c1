/* What the pcache counts for /prof/pcache and /prof/summary. */
#ifndef MANAGERS_PROCESSOR_PCACHE_PCACHE_PROFILE_H
#define MANAGERS_PROCESSOR_PCACHE_PCACHE_PROFILE_H

#include <lego/profile/map.h>
#include <lego/profile/profiler.h>
#include <lego/steal.h>
#include <lib/histogram.h>

#include "cache.h"

enum pcache_counter {
	PCACHE_ZEROFILL_MISSES,
	PCACHE_REMOTE_MISSES,
	PCACHE_SHARED_MISSES, /* another thread was bringing the same page in */
	PCACHE_VICTIM_MISSES,
	PCACHE_LATE_MISSES, /* it was being prefetched */
	PCACHE_EVICTIONS,
	PCACHE_WRITE_BACKS,
	PCACHE_PRELOADED,
	PCACHE_PREFETCHED,
	PCACHE_PREFETCH_USED,
	PCACHE_PREFETCH_WASTED,
	PCACHE_PREFETCH_IN_TIME,
	PCACHE_PREFETCH_HELD_BACK,
	PCACHE_WRITE_BACKS_AWAITED,
	PCACHE_WRITE_BACKS_RIDDEN,
	PCACHE_VICTIMS_DROPPED,
	PCACHE_SHOOTDOWNS,
	PCACHE_SHOOTDOWN_IPIS,
	PCACHE_ONE_SIDED_READS,
	PCACHE_WAITS_YIELDED,
	PCACHE_BYTES_SENT,
	PCACHE_BYTES_RECEIVED,
	NR_PCACHE_COUNTERS
};

#define NR_MISS_KINDS (PCACHE_LATE_MISSES + 1)

#ifdef CONFIG_PROFILING

#define PCACHE_MAX_MAPPINGS 1024 /* that have a row */

struct pcache_totals {
	u64 counters[NR_PCACHE_COUNTERS];
	u64 remote_wait_ticks; /* in misses that waited for a memory node, to fetch or to write back */
	u64 steal_ticks;       /* that the host took from misses; it is in neither of the others */
	struct histogram remote_miss_ticks;
};

DECLARE_PROFILER(pcache);
DECLARE_PER_CPU(struct pcache_totals, profile_pcache_totals);

void pcache_profile_open(void);
void pcache_profile_close(void);

/* These give a range its row: by a name, by a name and the range, or that of another address. */
void pcache_profile_name_area(struct range_map *rows, unsigned long start, unsigned long end,
			      const char *name);
void pcache_profile_name_mapping(struct range_map *rows, unsigned long start, unsigned long end,
				 const char *source);
void pcache_profile_name_like(struct range_map *rows, unsigned long start, unsigned long end,
			      unsigned long model);
void pcache_profile_unname(struct range_map *rows, unsigned long start, unsigned long end);
/* With no rows, it is a read or a write of a file. */
unsigned int pcache_profile_mapping_of(const struct range_map *rows, unsigned long address);
void pcache_profile_forget_mappings(bool names_too);

void pcache_profile_miss(const struct pcache_miss *miss, enum pcache_counter kind);
void pcache_profile_end_miss(u64 started_at, bool fetched, bool waited_for_node);

void pcache_profile_totals(struct pcache_totals *totals);

/* Evictions by set, misses by function, with key 0 for code that has no symbol, and misses by mapping. */
enum pcache_ranking {
	RANK_SETS,
	RANK_FUNCTIONS,
	RANK_MAPPINGS,
	NR_PCACHE_RANKINGS
};

int pcache_profile_rank(struct output *out, enum pcache_ranking ranking,
			struct map_snapshot *ranked);

/* phase_profile.c. Counting needs preemption off; the rest, profile_control_mutex. */
extern unsigned int pcache_nr_phases;
void pcache_phase_count(enum pcache_ranking ranking, u64 what);
bool pcache_phase_begin(const char *name);
void pcache_phases_reset(void);
const char *pcache_phase_name(unsigned int phase);
const u64 *pcache_phase_counters(unsigned int phase);
int pcache_phase_rank(struct output *out, unsigned int phase, enum pcache_ranking ranking,
		      struct map_snapshot *ranked);

/* The name is NULL past the last mapping. */
const char *pcache_profile_mapping_name(unsigned int mapping);
u64 pcache_profile_mapping_misses(unsigned int mapping, enum pcache_counter kind);

/* The summary's times follow the pcache's counts. These run under profile_control_mutex. */
void summary_profile_start(void);
void summary_profile_stop(void);
void summary_profile_reset(void);

/* Says so, if the counts are those of several programs. */
void summary_note_programs(struct report *report);

static inline u64 pcache_profile_all_misses(const u64 *counters)
{
	u64 misses = 0;

	for (int kind = 0; kind < NR_MISS_KINDS; kind++)
		misses += counters[kind];
	return misses;
}

#define pcache_profile_is_on() profiler_recording(pcache)

static __always_inline void pcache_profile_add(enum pcache_counter counter, u64 amount)
{
	if (pcache_profile_is_on())
		this_cpu_add(profile_pcache_totals.counters[counter], amount);
}

static __always_inline void pcache_profile_eviction(struct pcache_set *set)
{
	if (!pcache_profile_is_on())
		return;
	set->evictions++;
	if (unlikely(pcache_nr_phases))
		pcache_phase_count(RANK_SETS, set - pcache.sets);
	this_cpu_inc(profile_pcache_totals.counters[PCACHE_EVICTIONS]);
}

static __always_inline void pcache_profile_traffic(u64 sent, u64 received)
{
	if (!pcache_profile_is_on())
		return;
	this_cpu_add(profile_pcache_totals.counters[PCACHE_BYTES_SENT], sent);
	this_cpu_add(profile_pcache_totals.counters[PCACHE_BYTES_RECEIVED], received);
}

static __always_inline u64 pcache_profile_begin_miss(void)
{
	if (!profiler_recording(pcache))
		return 0;
	steal_begin_miss();
	return clock_ticks();
}

#else

#define pcache_profile_open() ((void)0)
#define pcache_profile_close() ((void)0)
#define pcache_profile_name_area(rows, start, end, name) ((void)(name))
#define pcache_profile_name_mapping(rows, start, end, source) ((void)(source))
#define pcache_profile_name_like(rows, start, end, model) ((void)0)
#define pcache_profile_unname(rows, start, end) ((void)0)
#define pcache_profile_is_on() false
#define pcache_profile_add(counter, amount) ((void)(counter))
#define pcache_profile_traffic(sent, received) ((void)0)
#define pcache_profile_eviction(set) ((void)0)
#define pcache_profile_miss(miss, kind) ((void)0)
#define pcache_profile_end_miss(started_at, fetched, waited_for_node) ((void)(started_at))
#define pcache_profile_begin_miss() 0

#endif

#define pcache_profile_count(counter) pcache_profile_add(counter, 1)

#endif
