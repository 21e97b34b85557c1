/*
 * A file's page has one line, in the files' space, however many processes map it. Each of their
 * entries is an alias, which the line knows of, so that an eviction can unmap them all.
 */
#include <asm/tlb.h>
#include <lego/mm.h>
#include <lego/symbols.h>
#include <lib/string.h>

#include "evict.h"

pte_t aliases_unmap(struct pcache_alias *aliases)
{
	pte_t bits = 0;

	/* Until the shootdown is over, the entry keeps its process from going on, or away. */
	for (; aliases; aliases = aliases->next)
		bits |= __atomic_exchange_n(aliases->entry, PTE_ALIAS | PTE_IN_TRANSIT,
					    __ATOMIC_SEQ_CST);
	return bits & (PTE_DIRTY | PTE_ACCESSED);
}

void aliases_shoot_down(struct pcache_alias *aliases)
{
	for (struct pcache_alias *alias; (alias = aliases); kfree(alias)) {
		aliases = alias->next;
		count_shootdown(READ_ONCE(alias->mm->cpus));
		flush_tlb_range(alias->mm, alias->address, 1);
		WRITE_ONCE(*alias->entry, 0);
	}
}

bool aliases_were_used(struct pcache_alias *aliases)
{
	bool used = false;

	for (; aliases; aliases = aliases->next) {
		if (!(READ_ONCE(*aliases->entry) & PTE_ACCESSED))
			continue;
		__atomic_fetch_and(aliases->entry, ~PTE_ACCESSED, __ATOMIC_RELAXED);
		if (aliases->mm == current->mm)
			flush_tlb_page_here(aliases->address);
		used = true;
	}
	return used;
}

void aliases_free(struct pcache_line *line)
{
	for (struct pcache_alias *alias; (alias = line->aliases); kfree(alias))
		line->aliases = alias->next;
}

static bool try_to_remove(pte_t *entry, struct pcache_line *line)
{
	struct pcache_set *set = set_of_line(line);
	struct pcache_alias **link = &line->aliases, *alias;

	spin_lock(&set->lock);
	while ((alias = *link) && alias->entry != entry)
		link = &alias->next;
	if (alias) {
		*link = alias->next;
		__atomic_fetch_or(line->entry, *entry & (PTE_DIRTY | PTE_ACCESSED),
				  __ATOMIC_RELAXED);
		WRITE_ONCE(*entry, 0);
	}
	spin_unlock(&set->lock);
	kfree(alias);
	return alias;
}

void alias_remove(pte_t *entry)
{
	for (pte_t bits; (bits = READ_ONCE(*entry)) & PTE_ALIAS;)
		if (bits & PTE_IN_TRANSIT ? !pcache_nap() : try_to_remove(entry, line_at(bits)))
			return;
}

enum pcache_page pcache_page_at(struct pcache_space *space, unsigned long address)
{
	const pte_t *entry = pte_lookup(&space->mm, address, false);
	pte_t bits;

	do
		bits = entry ? READ_ONCE(*entry) : 0;
	while (bits == (PTE_ALIAS | PTE_IN_TRANSIT) && pcache_nap());
	return bits & PTE_ALIAS ? PCACHE_ALIAS : bits ? PCACHE_OWN_PAGE : PCACHE_NO_PAGE;
}

void pcache_unmap_alias(struct pcache_space *space, unsigned long address)
{
	hide_pages(space, address, address + PAGE_SIZE, PTE_ALIAS);
	alias_remove(pte_lookup(&space->mm, address, false));
}

/* A trace shows it as it does a fault. */
static bool miss_in_call(const struct pcache_miss *miss)
{
	bool served;

	trace_event(pcache_miss, miss->address, plain_address(miss->code), miss->write);
	served = pcache_fault(miss);
	trace_event(pcache_mapped, miss->address);
	return served;
}

/* Returns the page's line, with its set locked; or NULL. It may be evicted before we have the lock. */
static struct pcache_line *lock_line(const struct pcache_miss *miss)
{
	struct pcache_set *set = set_of(miss->space, miss->address);

	do {
		const pte_t *entry = pte_lookup(&miss->space->mm, miss->address, false);

		if (!entry)
			continue;
		spin_lock(&set->lock);
		if (READ_ONCE(*entry) & PTE_CACHED)
			return line_at(*entry);
		spin_unlock(&set->lock);
	} while (miss->rows ? pcache_fault(miss) : miss_in_call(miss));
	return NULL;
}

bool pcache_copy(const struct pcache_miss *miss, size_t offset, void *bytes, size_t size)
{
	struct pcache_line *line = lock_line(miss);

	if (!line)
		return false;
	if (miss->write) {
		memcpy((char *)line->data + offset, bytes, size);
		exact_show(EXACT_LINE_WRITTEN, line);
	} else {
		memcpy(bytes, (char *)line->data + offset, size);
		exact_show(EXACT_LINE_READ, line);
	}
	__atomic_fetch_or(line->entry, PTE_ACCESSED | (miss->write ? PTE_DIRTY : 0),
			  __ATOMIC_RELAXED);
	spin_unlock(&set_of(miss->space, miss->address)->lock);
	return true;
}

bool pcache_map_alias(const struct pcache_miss *miss, struct pcache_space *space,
		      unsigned long address, pte_t protection)
{
	pte_t *entry = pte_lookup(&space->mm, address, true);
	struct pcache_alias *alias = entry ? kmalloc(sizeof(*alias)) : NULL;
	struct pcache_line *line = alias ? lock_line(miss) : NULL;

	if (!line) {
		kfree(alias);
		return pcache_fail("the processor has no memory left for page tables");
	}
	/* Whoever else maps it here holds the same set's lock. */
	if (!READ_ONCE(*entry)) {
		*alias = (struct pcache_alias){ line->aliases, &space->mm, address, entry };
		line->aliases = alias;
		line->has_run |= pte_may_run(protection);
		alias = NULL;
		WRITE_ONCE(*entry,
			   virt_to_phys(line->data) | protection | PTE_ALIAS | PTE_ACCESSED);
	}
	spin_unlock(&set_of(miss->space, miss->address)->lock);
	kfree(alias);
	return true;
}
