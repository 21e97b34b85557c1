/*
 * Changes to whole ranges of a space. None of its own faults runs meanwhile, but another space's may
 * have any page in transit, and may take any line as soon as it is free.
 */
#include <asm/tlb.h>
#include <lego/profile.h>
#include <lib/string.h>

#include "cache.h"
#include "pcache_profile.h"

#define NAP_NS (2 * NSEC_PER_USEC)

bool pcache_nap(void)
{
	sleep_ns(NAP_NS);
	return !READ_ONCE(pcache.failed);
}

bool lock_settled(struct pcache_set *set, const pte_t *entry)
{
	do {
		spin_lock(&set->lock);
		if (!(READ_ONCE(*entry) & PTE_IN_TRANSIT))
			return true;
		spin_unlock(&set->lock);
	} while (pcache_nap());
	return false;
}

/* CPUs set accessed and dirty bits, and evictions take pages, under us. */
static bool change_entry(pte_t *entry, pte_t needed, pte_t clear, pte_t set)
{
	pte_t old = READ_ONCE(*entry);

	while ((old & needed) == needed)
		if (__atomic_compare_exchange_n(entry, &old, (old & ~clear) | set, false,
						__ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
			return true;
	return false;
}

void hide_pages(struct pcache_space *space, unsigned long start, unsigned long end, pte_t bits)
{
	bool were_mapped = false;
	unsigned long address;
	pte_t *entry;

	/* A page in transit may still be in a TLB, if its shootdown is yet to come. */
	for_each_used_entry(entry, space, address, start, end)
		were_mapped |= change_entry(entry, bits | PTE_PRESENT, PTE_PRESENT, PTE_HIDDEN) ||
			       READ_ONCE(*entry) & PTE_IN_TRANSIT;
	if (were_mapped)
		flush_tlb_range(&space->mm, start, (end - start) / PAGE_SIZE);
}

void show_pages(struct pcache_space *space, unsigned long start, unsigned long end)
{
	unsigned long address;
	pte_t *entry;

	for_each_used_entry(entry, space, address, start, end)
		change_entry(entry, PTE_HIDDEN, PTE_HIDDEN, PTE_PRESENT);
}

void hold_line(struct pcache_set *set, const struct pcache_line *line)
{
	set->claimed ^= 1ULL << (line - set->lines);
	spin_unlock(&set->lock);
}

void release_line(struct pcache_set *set, const struct pcache_line *line, bool free)
{
	u64 way = 1ULL << (line - set->lines);

	spin_lock(&set->lock);
	set->used &= free ? ~way : U64_MAX;
	__atomic_fetch_xor(&set->mapped, way, __ATOMIC_SEQ_CST);
	spin_unlock(&set->lock);
	if (!list_empty(&set->waiters))
		pcache_serve_waiters(set);
}

/* Takes the set locked. The line stays busy until nothing can touch it any more. */
static bool empty_line(struct pcache_set *set, struct pcache_line *line, bool keep_content)
{
	struct eviction eviction;

	evict_unmap(&eviction, line);
	hold_line(set, line);
	{
		PROFILE_POINT(pcache_unmap);

		evict_shoot_down(&eviction);
	}
	if (keep_content &&
	    (!evict_start_write_back(&eviction, line->data) || !evict_wait(&eviction)))
		return false;
	evict_finish(&eviction);
	release_line(set, line, true);
	return true;
}

bool pcache_preload(struct pcache_space *space, unsigned long address, const void *content)
{
	pte_t *entry = pte_lookup(&space->mm, address, true);
	int node = backing_home(address, 0);
	struct backing_call call = { 0 };

	if (!entry)
		return pcache_fail("the processor has no memory left for page tables");
	if (!backing_start_write(&call, node, space->number, address, content) ||
	    !backing_finish_write(&call, node))
		return false;
	*entry = (pte_t)node << PTE_NODE_SHIFT;
	space_count_page(space, 0, *entry);
	pcache_profile_count(PCACHE_PRELOADED);
	return true;
}

bool pcache_peek(struct pcache_space *space, unsigned long address, void *content)
{
	const pte_t *entry = pte_lookup(&space->mm, address, false);
	struct pcache_set *set = set_of(space, address);
	struct backing_call call = { 0 };
	pte_t bits;

	if (!lock_settled(set, entry))
		return false;
	bits = *entry;
	if (bits & PTE_CACHED)
		memcpy(content, line_at(bits)->data, PAGE_SIZE);
	else if (!pte_node(bits))
		memset(content, 0, PAGE_SIZE);
	spin_unlock(&set->lock);
	return bits & PTE_CACHED || !pte_node(bits) ||
	       (backing_start_read(&call, pte_node(bits), space->number, address) &&
		backing_finish_read(&call, pte_node(bits), content));
}

bool pcache_find_page(struct pcache_space *space, unsigned long *address, unsigned long end)
{
	return pte_find_next(&space->mm, address, end);
}

/* The page is hidden, so its line can go at once, unless others have it mapped. */
static int forget_page(struct pcache_space *space, struct pcache_set *set, pte_t *entry)
{
	pte_t old;

	if (!lock_settled(set, entry))
		return 0;
	if (*entry & PTE_CACHED && line_at(*entry)->aliases) {
		empty_line(set, line_at(*entry), false);
		spin_lock(&set->lock);
	}
	old = __atomic_exchange_n(entry, 0, __ATOMIC_SEQ_CST);
	if (old & PTE_CACHED) {
		pcache_profile_line_seen(line_at(old), old);
		set->used &= ~(1ULL << (line_at(old) - set->lines));
	}
	spin_unlock(&set->lock);
	space_count_page(space, old, 0);
	return pte_node(old);
}

u32 forget_pages(struct pcache_space *space, unsigned long start, unsigned long end)
{
	unsigned long address;
	u32 nodes = 0;
	pte_t *entry;

	hide_pages(space, start, end, 0);
	show_range(EXACT_RANGE_FREED, space, start, end);
	for_each_used_entry(entry, space, address, start, end) {
		if (READ_ONCE(*entry) & PTE_ALIAS)
			alias_remove(entry);
		else
			nodes |= 1U << forget_page(space, set_of(space, address), entry);
	}
	return nodes;
}

bool pcache_discard(struct pcache_space *space, unsigned long start, unsigned long end)
{
	u32 nodes = forget_pages(space, start, end);

	free_page_tables(&space->mm, start, end);
	return backing_discard(nodes, space->number, start, end) && !READ_ONCE(pcache.failed);
}

static void remove_aliases(struct pcache_space *space, unsigned long start, unsigned long end)
{
	unsigned long address;
	pte_t *entry;

	hide_pages(space, start, end, PTE_ALIAS);
	for_each_used_entry(entry, space, address, start, end)
		alias_remove(entry);
}

bool pcache_page_out(struct pcache_space *space, unsigned long start, unsigned long end)
{
	unsigned long address;
	pte_t *entry;

	remove_aliases(space, start, end);
	show_range(EXACT_RANGE_PAGED_OUT, space, start, end);
	for_each_used_entry(entry, space, address, start, end) {
		struct pcache_set *set = set_of(space, address);

		if (!lock_settled(set, entry))
			return false;
		if (!(*entry & PTE_CACHED))
			spin_unlock(&set->lock);
		else if (!empty_line(set, line_at(*entry), true))
			return false;
	}
	return true;
}

/* What an alias may do depends on its mapping's kind too, so the next fault makes it anew. */
void pcache_protect(struct pcache_space *space, unsigned long start, unsigned long end,
		    pte_t protection)
{
	bool were_mapped = false, has_aliases = false;
	unsigned long address;
	pte_t *entry;

	for_each_used_entry(entry, space, address, start, end) {
		has_aliases |= !!(READ_ONCE(*entry) & PTE_ALIAS);
		were_mapped |= change_entry(entry, PTE_CACHED, PTE_PROTECTION, protection) ||
			       READ_ONCE(*entry) & PTE_IN_TRANSIT;
	}
	if (were_mapped)
		flush_tlb_range(&space->mm, start, (end - start) / PAGE_SIZE);
	if (has_aliases)
		remove_aliases(space, start, end);
}

/* A page's set follows from its address, so lines cannot move; the memory nodes' copies can. */
bool pcache_move(struct pcache_space *space, unsigned long start, unsigned long end,
		 unsigned long destination)
{
	unsigned long address;
	u32 nodes = 0;
	pte_t *entry;

	if (!pcache_page_out(space, start, end))
		return false;
	show_range(EXACT_RANGE_FREED, space, start, end);
	for_each_used_entry(entry, space, address, start, end) {
		pte_t *moved = pte_lookup(&space->mm, address - start + destination, true);

		if (!moved)
			return pcache_fail("the processor has no memory left for page tables");
		nodes |= 1U << pte_node(*entry);
		*moved = *entry & PTE_NODE;
		space_count_page(space, *entry, *moved);
		*entry = 0;
	}
	free_page_tables(&space->mm, start, end);
	return backing_move(nodes, space->number, start, end, destination);
}
