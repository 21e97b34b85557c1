/* Changes to whole ranges of the address space. No fault runs meanwhile, so no page is in transit. */
#include <asm/tlb.h>
#include <lego/profile.h>

#include "cache.h"
#include "pcache_profile.h"

#define for_each_used_entry(entry, address, start, end)                                  \
	for (address = (start); (entry = pte_find_next(&pcache_user_mm, &address, end)); \
	     address += PAGE_SIZE)

static int way_of(const struct pcache_set *set, const pte_t *entry)
{
	int way = 0;

	for_each_set_bit(way, set->used)
		if (set->lines[way].entry == entry)
			break;
	return way;
}

bool pcache_preload(unsigned long address, const void *content)
{
	pte_t *entry = pte_lookup(&pcache_user_mm, address, true);
	int node = backing_home(address, 0);
	struct backing_call call = { 0 };

	if (!entry)
		return pcache_fail("the processor has no memory left for page tables");
	if (!backing_start_write(&call, node, address, content) ||
	    !backing_finish_write(&call, node))
		return false;
	*entry = (pte_t)node << PTE_NODE_SHIFT;
	pcache_profile_count(PCACHE_PRELOADED);
	return true;
}

/* The lines are free from here on, but nobody can claim one before the flush is done. */
bool pcache_discard(unsigned long start, unsigned long end)
{
	bool was_cached = false;
	unsigned long address;
	u32 nodes = 0;
	pte_t *entry;

	for_each_used_entry(entry, address, start, end) {
		struct pcache_set *set = pcache_set_of(address);
		pte_t old;

		spin_lock(&set->lock);
		old = __atomic_exchange_n(entry, 0, __ATOMIC_SEQ_CST);
		if (old & PTE_CACHED) {
			int way = way_of(set, entry);

			pcache_profile_line_seen(&set->lines[way], old);
			set->used &= ~(1ULL << way);
			was_cached = true;
		}
		spin_unlock(&set->lock);
		nodes |= 1U << pte_node(old);
	}
	free_page_tables(&pcache_user_mm, start, end, was_cached);
	return backing_discard(nodes, start, end);
}

static bool page_out(unsigned long address, pte_t *entry)
{
	struct pcache_set *set = pcache_set_of(address);
	struct eviction eviction;
	int way;

	spin_lock(&set->lock);
	way = way_of(set, entry);
	evict_unmap(&eviction, &set->lines[way]);
	set->used &= ~(1ULL << way);
	spin_unlock(&set->lock);
	{
		PROFILE_POINT(pcache_unmap);

		evict_shoot_down(&eviction);
	}
	if (!evict_start_write_back(&eviction, set->lines[way].data) || !evict_wait(&eviction))
		return false;
	evict_finish(&eviction);
	return true;
}

bool pcache_page_out(unsigned long start, unsigned long end)
{
	unsigned long address;
	pte_t *entry;

	for_each_used_entry(entry, address, start, end)
		if (*entry & PTE_CACHED && !page_out(address, entry))
			return false;
	return true;
}

void pcache_protect(unsigned long start, unsigned long end, pte_t protection)
{
	bool was_cached = false;
	unsigned long address;
	pte_t *entry;

	for_each_used_entry(entry, address, start, end) {
		pte_t old = READ_ONCE(*entry);

		was_cached |= !!(old & PTE_CACHED);
		/* Running threads' CPUs may set the dirty bit under us. */
		while (old & PTE_CACHED &&
		       !__atomic_compare_exchange_n(entry, &old,
						    (old & ~PTE_PROTECTION) | protection, false,
						    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
			continue;
	}
	if (was_cached)
		flush_tlb_range(&pcache_user_mm, start, (end - start) / PAGE_SIZE);
}

/* A page's set follows from its address, so lines cannot move; the memory nodes' copies can. */
bool pcache_move(unsigned long start, unsigned long end, unsigned long destination)
{
	unsigned long address;
	u32 nodes = 0;
	pte_t *entry;

	if (!pcache_page_out(start, end))
		return false;
	for_each_used_entry(entry, address, start, end) {
		pte_t *moved = pte_lookup(&pcache_user_mm, address - start + destination, true);

		if (!moved)
			return pcache_fail("the processor has no memory left for page tables");
		nodes |= 1U << pte_node(*entry);
		*moved = *entry;
		*entry = 0;
	}
	free_page_tables(&pcache_user_mm, start, end, false);
	return backing_move(nodes, start, end, destination);
}
