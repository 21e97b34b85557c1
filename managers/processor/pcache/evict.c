/* Taking a page out of its line: unmapping it, and shooting it down. */
#include "evict.h"

DEFINE_PROFILE_POINT(pcache_flush);

static __always_inline bool clear_accessed(struct pcache_line *line)
{
	__atomic_fetch_and(line->entry, ~PTE_ACCESSED, __ATOMIC_RELAXED);
	/* Only a new walk sets the bit again. Other CPUs' use may go unseen: not worth an IPI. */
	if (likely(line->space->mm.cpus))
		flush_tlb_page_here(line->address);
	return true;
}

static noinline bool special_line_was_used(struct pcache_line *line)
{
	bool used = aliases_were_used(line->aliases) || READ_ONCE(*line->entry) & PTE_ACCESSED;

	return (line->unproven && prefetch_spares(line, used)) || (used && clear_accessed(line));
}

bool pcache_line_was_used(struct pcache_line *line)
{
	if (unlikely(line->aliases || line->unproven))
		return special_line_was_used(line);
	return READ_ONCE(*line->entry) & PTE_ACCESSED && clear_accessed(line);
}

void count_shootdown(u64 cpus)
{
	cpus &= other_cpus();
	pcache_profile_add(PCACHE_SHOOTDOWNS, !!cpus);
	for (; cpus; cpus &= cpus - 1)
		pcache_profile_count(PCACHE_SHOOTDOWN_IPIS);
}

void evict_shoot_down(struct eviction *eviction)
{
	count_shootdown(READ_ONCE(eviction->space->mm.cpus));
	flush_tlb_range(&eviction->space->mm, eviction->address, 1);
	if (eviction->aliases)
		aliases_shoot_down(eviction->aliases);
	eviction->stale = 0;
}

bool write_back_now(struct eviction *eviction, void *data)
{
	struct transfer page = eviction_transfer(eviction, data);
	u64 began = profile_point_now(pcache_flush);

	pcache_profile_count(PCACHE_WRITE_BACKS);
	if (!backing_write_now(&page))
		return false;
	profile_point_since(pcache_flush, began);
	eviction_note_written(eviction, &page);
	return true;
}

u64 write_back_start(struct backing_call *call, struct transfer *page, const struct transfer *fetch)
{
	bool in_background = pcache.write_back == WRITE_BACK_BACKGROUND;
	u64 began = profile_point_now(pcache_flush);

	if (fetch)
		backing_exchange(call, fetch, page);
	else
		backing_write(call, page, in_background);
	pcache_profile_count(PCACHE_WRITE_BACKS);
	if (!in_background)
		return began;
	profile_point_since(pcache_flush, began);
	return 0;
}

void write_back_end(u64 began)
{
	profile_point_since(pcache_flush, began);
}
