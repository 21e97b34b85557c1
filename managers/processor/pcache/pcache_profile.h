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
	PCACHE_EVICTIONS,
	PCACHE_WRITE_BACKS,
	PCACHE_PRELOADED,
	PCACHE_PREFETCHED,
	PCACHE_PREFETCH_USED,
	NR_PCACHE_COUNTERS
};

#ifdef CONFIG_PROFILING

#define PCACHE_MAX_MAPPINGS 1024 /* that have a row */

struct pcache_totals {
	u64 counters[NR_PCACHE_COUNTERS];
	u64 remote_wait_ticks; /* in misses that waited for a memory node, to fetch or to write back */
	u64 steal_ticks;       /* that the host took from misses; it is in neither of the others */
	struct histogram remote_miss_ticks;
};

DECLARE_PROFILER(pcache);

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

void pcache_profile_count(enum pcache_counter counter);
void pcache_profile_eviction(struct pcache_set *set);
void pcache_profile_miss(const struct pcache_miss *miss, enum pcache_counter kind);
void pcache_profile_end_miss(u64 started_at, bool fetched, bool waited_for_node);

void pcache_profile_totals(struct pcache_totals *totals);

/* Misses by function, with key 0 for code that has no symbol. */
int pcache_profile_functions(struct output *out, struct map_snapshot *functions);

/* The name is NULL past the last mapping. */
const char *pcache_profile_mapping_name(unsigned int mapping);
u64 pcache_profile_mapping_misses(unsigned int mapping, enum pcache_counter kind);

/* The summary's times follow the pcache's counts. These run under profile_control_mutex. */
void summary_profile_start(void);
void summary_profile_stop(void);
void summary_profile_reset(void);

/* Says so, if the counts are those of several programs. */
void summary_note_programs(struct report *report);

static inline u64 pcache_profile_all_misses(const struct pcache_totals *totals)
{
	return totals->counters[PCACHE_ZEROFILL_MISSES] + totals->counters[PCACHE_REMOTE_MISSES] +
	       totals->counters[PCACHE_SHARED_MISSES];
}

static __always_inline u64 pcache_profile_begin_miss(void)
{
	if (!profiler_recording(pcache))
		return 0;
	steal_begin_miss();
	return clock_ticks();
}

/* Call, with the set locked, before the accessed bit of the line's entry is lost. */
static __always_inline void pcache_profile_line_seen(struct pcache_line *line, pte_t entry)
{
	if (unlikely(line->prefetched) && entry & PTE_ACCESSED) {
		line->prefetched = false;
		pcache_profile_count(PCACHE_PREFETCH_USED);
	}
}

#else

#define pcache_profile_open() ((void)0)
#define pcache_profile_close() ((void)0)
#define pcache_profile_name_area(rows, start, end, name) ((void)(name))
#define pcache_profile_name_mapping(rows, start, end, source) ((void)(source))
#define pcache_profile_name_like(rows, start, end, model) ((void)0)
#define pcache_profile_unname(rows, start, end) ((void)0)
#define pcache_profile_count(counter) ((void)0)
#define pcache_profile_eviction(set) ((void)0)
#define pcache_profile_miss(miss, kind) ((void)0)
#define pcache_profile_end_miss(started_at, fetched, waited_for_node) ((void)(started_at))
#define pcache_profile_begin_miss() 0
#define pcache_profile_line_seen(line, entry) ((void)0)

#endif

#endif
