/*
 * Changes to whole ranges of a space. None of its own faults runs meanwhile, but another space's may
 * have any page in transit, and may take any line as soon as it is free.
 */
#include <asm/tlb.h>
#include <lego/profile.h>
#include <lib/string.h>

#include "prefetch.h"
#include "victim.h"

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
	} while (victim_hurry(entry, false) ? !READ_ONCE(pcache.failed) : pcache_nap());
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
	if (keep_content && eviction.old & PTE_DIRTY && !write_back_now(&eviction, line->data)) {
		evict_give_up(&eviction, line);
		return false;
	}
	evict_finish(&eviction);
	release_line(set, line, true);
	return true;
}

bool pcache_preload(struct pcache_space *space, unsigned long address, const void *content)
{
	pte_t *entry = pte_lookup(&space->mm, address, true);
	struct transfer page = { space->number, address, 0, (void *)content, false };

	if (!entry)
		return pcache_fail("the processor has no memory left for page tables");
	if (!backing_write_now(&page))
		return false;
	*entry = page.remote;
	space_count_page(space, 0, *entry);
	pcache_profile_count(PCACHE_PRELOADED);
	return true;
}

bool pcache_peek(struct pcache_space *space, unsigned long address, void *content)
{
	pte_t entry = *pte_lookup(&space->mm, address, false);

	if (entry & (PTE_CACHED | PTE_VICTIM))
		return memcpy(content,
			      entry & PTE_CACHED ? line_at(entry)->data : victim_data(entry),
			      PAGE_SIZE);
	if (!pte_node(entry))
		return memset(content, 0, PAGE_SIZE);
	return backing_read_now(
		&(struct transfer){ space->number, address, entry & PTE_NODE, content, false });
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
		if (line_at(old)->unproven)
			prefetch_judge(line_at(old), old & PTE_ACCESSED);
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

	prefetch_settle(space);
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

	prefetch_settle(space);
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

static void allow_to_run(struct pcache_set *set, const pte_t *entry)
{
	spin_lock(&set->lock);
	if (READ_ONCE(*entry) & PTE_CACHED)
		line_at(*entry)->has_run = true;
	spin_unlock(&set->lock);
}

/* What an alias may do depends on its mapping's kind too, so the next fault makes it anew. */
void pcache_protect(struct pcache_space *space, unsigned long start, unsigned long end,
		    pte_t protection)
{
	bool were_mapped = false, has_aliases = false;
	unsigned long address;
	pte_t *entry;

	prefetch_settle(space);
	for_each_used_entry(entry, space, address, start, end) {
		if (pte_may_run(protection))
			allow_to_run(set_of(space, address), entry);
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
	for_each_used_entry(entry, space, address, start, end) {
		if (!pte_lookup(&space->mm, address - start + destination, true))
			return pcache_fail("the processor has no memory left for page tables");
		nodes |= 1U << pte_node(*entry);
	}
	if (!backing_move(nodes, space->number, start, end, destination))
		return false;
	show_range(EXACT_RANGE_MOVED, space, start, end, destination);
	for_each_used_entry(entry, space, address, start, end) {
		*pte_lookup(&space->mm, address - start + destination, false) =
			*entry & (PTE_REMOTE | PTE_TOUCHED);
		*entry = 0;
	}
	free_page_tables(&space->mm, start, end);
	return true;
}
