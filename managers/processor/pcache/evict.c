/* Taking a page out of the pcache: unmap it, shoot it down, and write it back if it is dirty. */
#include <asm/tlb.h>
#include <lego/profile.h>

#include "cache.h"
#include "pcache_profile.h"

DEFINE_PROFILE_POINT(pcache_flush);
DEFINE_TRACE_EVENT(pcache_written, "took:d victim:x", "the wait for a write-back is over");

bool pcache_line_was_used(struct pcache_line *line)
{
	bool through_alias = unlikely(line->aliases) && aliases_were_used(line->aliases);

	if (!through_alias && !(READ_ONCE(*line->entry) & PTE_ACCESSED))
		return false;
	pcache_profile_line_seen(line, PTE_ACCESSED);
	__atomic_fetch_and(line->entry, ~PTE_ACCESSED, __ATOMIC_RELAXED);
	/* Only a new walk sets the bit again. Other CPUs' use may go unseen: not worth an IPI. */
	if (likely(line->space->mm.cpus))
		flush_tlb_local(line->address, 1);
	return true;
}

void evict_unmap(struct eviction *eviction, struct pcache_line *line)
{
	pte_t in_transit = (READ_ONCE(*line->entry) & PTE_LASTING) | PTE_IN_TRANSIT;

	/* One exchange: a CPU that has not set the dirty bit by now cannot write any more. */
	eviction->old = __atomic_exchange_n(line->entry, in_transit, __ATOMIC_SEQ_CST);
	eviction->aliases = line->aliases;
	if (unlikely(line->aliases)) {
		eviction->old |= aliases_unmap(line->aliases);
		line->aliases = NULL;
	}
	eviction->space = line->space;
	eviction->entry = line->entry;
	eviction->address = line->address;
	eviction->writing = eviction->write_back.begun = false;
	pcache_profile_line_seen(line, eviction->old);
}

void evict_shoot_down(const struct eviction *eviction)
{
	flush_tlb_range(&eviction->space->mm, eviction->address, 1);
	if (unlikely(eviction->aliases))
		aliases_shoot_down(eviction->aliases);
}

bool evict_start_write_back(struct eviction *eviction, const void *data)
{
	if (!(eviction->old & PTE_DIRTY))
		return true;
	eviction->write_started_at = profile_point_now(pcache_flush);
	eviction->writing = backing_start_write(&eviction->write_back,
						backing_home(eviction->address, eviction->old),
						eviction->space->number, eviction->address, data);
	return eviction->writing;
}

bool evict_wait(struct eviction *eviction)
{
	int node = backing_home(eviction->address, eviction->old);
	u64 began;

	if (!eviction->writing)
		return true;
	began = trace_clock(pcache_written);
	eviction->writing = false;
	if (!backing_finish_write(&eviction->write_back, node))
		return false;
	eviction->old |= (pte_t)node << PTE_NODE_SHIFT;
	profile_point_since(pcache_flush, eviction->write_started_at);
	pcache_profile_count(PCACHE_WRITE_BACKS);
	trace_span(pcache_written, began, eviction->address);
	return true;
}

/*
 * From here on its space may go. Never called after a failure: the page then stays in transit, so
 * nobody can read a stale copy.
 */
void evict_finish(struct eviction *eviction)
{
	WRITE_ONCE(*eviction->entry, eviction->old & PTE_LASTING);
}
