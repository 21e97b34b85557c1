/* One page on its way into a line: the steps that a miss and a prefetch share. */
#ifndef MANAGERS_PROCESSOR_PCACHE_FILL_H
#define MANAGERS_PROCESSOR_PCACHE_FILL_H

#include "victim.h"

enum claim {
	CLAIMED,
	ALREADY_CACHED,
	MUST_WAIT,
	PARKED, /* as a victim or in a batch of prefetches, which the caller must move on */
};

struct fill {
	pte_t *entry;
	pte_t old; /* the entry before */
	struct pcache_set *set;
	struct pcache_line *line;
	u64 way; /* its bit */
	struct eviction eviction;
};

DECLARE_TRACE_EVENT(pcache_unmap);

/* With the set locked. The line is busy from here on. */
static __always_inline void take_line(struct fill *fill, u64 busy, bool traced)
{
	struct pcache_set *set = fill->set;
	u64 began = traced ? trace_clock(pcache_unmap) : 0;
	int way = pcache_choose_way(set, busy);

	fill->line = &set->lines[way];
	fill->way = 1ULL << way;
	fill->eviction.entry = NULL;
	if (set->used == pcache.all_ways) {
		evict_unmap(&fill->eviction, fill->line);
		pcache_profile_eviction(set);
		trace_span(pcache_unmap, began, fill->eviction.address);
	}
	pcache_take_way(set, way);
	set->claimed ^= fill->way;
}

static __always_inline enum claim claim_line(struct fill *fill, bool traced)
{
	u64 busy = pcache_busy_ways(fill->set);

	fill->old = READ_ONCE(*fill->entry);
	if (unlikely(fill->old & (PTE_CACHED | PTE_IN_TRANSIT) || busy == pcache.all_ways))
		return fill->old & PTE_CACHED ? ALREADY_CACHED :
		       fill->old & PTE_PARKED ? PARKED :
						MUST_WAIT;
	take_line(fill, busy, traced);
	WRITE_ONCE(*fill->entry, fill->old | PTE_IN_TRANSIT);
	return CLAIMED;
}

/*
 * After evict_flush(). Leaves the line a frame that may be written. The page that had it is then gone,
 * or in *victim, which the caller must put. False after a failure.
 */
static __always_inline bool vacate_line(struct fill *fill, struct victim **victim, bool *waited)
{
	const struct eviction *eviction = &fill->eviction;

	if (likely(!((eviction->old & PTE_DIRTY) | eviction->stale | pcache.victims))) {
		evict_finish(eviction);
		return true;
	}
	*victim = victim_get(waited);
	if (unlikely(!*victim)) {
		evict_give_up(eviction, fill->line);
		return false;
	}
	(*victim)->page = *eviction;
	victim_swap_frames(*victim, fill->line);
	return true;
}

/* Everything but the entry, which can be done while the page is still on its way. */
static __always_inline pte_t describe_line(const struct fill *fill, struct pcache_space *space,
					   unsigned long address, pte_t flags)
{
	struct pcache_line *line = fill->line;

	line->space = space;
	line->address = address;
	line->entry = fill->entry;
	line->place = fill->old & PTE_ADDRESS;
	line->has_run |= pte_may_run(flags);
	if (unlikely(!(fill->old & PTE_TOUCHED)))
		space_count_page(space, fill->old, PTE_TOUCHED);
	return ((unsigned long)line->data - DIRECT_MAP) | flags | PTE_CACHED | PTE_TOUCHED |
	       (fill->old & PTE_NODE);
}

static __always_inline void map_line(const struct fill *fill, pte_t entry)
{
	WRITE_ONCE(*fill->entry, entry);
	exact_show(EXACT_LINE_FILLED, fill->line);
	/* Last: from here on the line can be a victim. */
	__atomic_fetch_xor(&fill->set->mapped, fill->way, __ATOMIC_SEQ_CST);
	if (unlikely(!list_empty(&fill->set->waiters)))
		pcache_serve_waiters(fill->set);
}

/* set_queue.c. Gives MUST_WAIT only after a failure. */
enum claim wait_and_claim(struct fill *fill);
bool set_is_crowded(const struct pcache_set *set, int more_busy);

#endif
