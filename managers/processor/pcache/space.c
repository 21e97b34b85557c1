/* The start and the end of a space. A fork copies no page: the memory nodes share them. */
#include <lego/mm.h>

#include "../manager.h"
#include "evict.h"
#include "prefetch.h"

/* Odd and large, so that neighbours' colours differ for any number of sets. */
#define COLOUR_STEP (40503 * PAGE_SIZE)

struct pcache_footprint pcache_footprint;

static bool numbers_in_use[RPC_MAX_SPACES]; /* atomic, as are the next two */
static u64 spaces_made;
/* After a failure, a thread may hold any page in transit until the job is over. */
static struct pcache_space *abandoned;

/* A job's first process has the sets of its addresses. */
void pcache_restart_colours(void)
{
	spaces_made = 0;
}

void space_count_page(struct pcache_space *space, pte_t before, pte_t after)
{
	int exists = !!(after & (PTE_NODE | PTE_TOUCHED)) - !!(before & (PTE_NODE | PTE_TOUCHED));
	int touched = !!(after & PTE_TOUCHED) - !!(before & PTE_TOUCHED);

	if (exists)
		count_with_peak(&space->nr_pages, &space->peak_pages, exists);
	if (touched) {
		__atomic_fetch_add(&space->nr_touched, touched, __ATOMIC_RELAXED);
		count_with_peak(&pcache_footprint.now, &pcache_footprint.peak, touched);
	}
}

static void destroy(struct pcache_space *space)
{
	__atomic_fetch_sub(&pcache_footprint.now, space->nr_touched, __ATOMIC_RELAXED);
	mm_destroy(&space->mm);
	backing_destroy(space->number);
	__atomic_store_n(&numbers_in_use[space->number % RPC_MAX_SPACES], false, __ATOMIC_RELEASE);
	kfree(space);
}

void spaces_close(void)
{
	for (struct pcache_space *space; (space = abandoned); destroy(space))
		abandoned = space->next;
}

void pcache_space_free(struct pcache_space *space)
{
	if (!READ_ONCE(pcache.failed))
		forget_pages(space, 0, USER_END);
	if (READ_ONCE(pcache.failed))
		space->next = __atomic_exchange_n(&abandoned, space, __ATOMIC_SEQ_CST);
	else
		destroy(space);
}

/* Makes sure that a memory node has the page's latest bytes, and says where. The page keeps its line. */
static bool clean_page(struct pcache_space *space, unsigned long address, pte_t *entry,
		       pte_t *remote)
{
	struct pcache_set *set = set_of(space, address);
	struct eviction copy = { .space = space, .address = address };
	struct pcache_line *line;

	if (!lock_settled(set, entry))
		return false;
	line = *entry & PTE_CACHED ? line_at(*entry) : NULL;
	copy.old = line ? (*entry & ~PTE_ADDRESS) | line->place : *entry;
	if (copy.old & PTE_DIRTY) {
		hold_line(set, line);
		if (!write_back_now(&copy, line->data))
			return false;
		line->place = copy.old & PTE_ADDRESS;
		__atomic_fetch_or(entry, copy.old & PTE_NODE, __ATOMIC_RELAXED);
		__atomic_fetch_and(entry, ~PTE_DIRTY, __ATOMIC_RELAXED);
		release_line(set, line, false);
	} else {
		spin_unlock(&set->lock);
	}
	*remote = copy.old & PTE_REMOTE;
	return true;
}

/* The parent's other threads must not write until the nodes have made the clone. */
static bool copy_pages(struct pcache_space *parent, struct pcache_space *child)
{
	unsigned long address;
	bool copied = true;
	pte_t *entry;

	prefetch_settle(parent);
	hide_pages(parent, 0, USER_END, PTE_CACHED | PTE_WRITE);
	show_range(EXACT_RANGE_FORKED, parent, (u64)child, 0);
	show_range(EXACT_RANGE_CLEANED, parent, 0, USER_END);
	for_each_used_entry(entry, parent, address, 0, USER_END) {
		pte_t bits = READ_ONCE(*entry), *copy;

		if (bits & PTE_ALIAS)
			continue;
		copy = pte_lookup(&child->mm, address, true);
		copied = copy && (!(bits & (PTE_CACHED | PTE_IN_TRANSIT)) ||
				  clean_page(parent, address, entry, &bits));
		if (!copied)
			break;
		*copy = bits & PTE_REMOTE;
		space_count_page(child, 0, *copy);
	}
	copied = copied && backing_clone(parent->number, child->number);
	show_pages(parent, 0, USER_END);
	return copied;
}

struct pcache_space *pcache_space_new(struct pcache_space *parent)
{
	struct pcache_space *space = kzalloc(sizeof(*space));

	if (!space || !mm_init(&space->mm)) {
		kfree(space);
		return NULL;
	}
	space->colour = __atomic_fetch_add(&spaces_made, 1, __ATOMIC_RELAXED) * COLOUR_STEP;
	do
		space->number = new_space_number();
	while (__atomic_exchange_n(&numbers_in_use[space->number % RPC_MAX_SPACES], true,
				   __ATOMIC_ACQUIRE));
	if (parent ? copy_pages(parent, space) : backing_create(space->number))
		return space;
	if (READ_ONCE(pcache.failed)) {
		pcache_space_free(space);
		return NULL;
	}
	mm_destroy(&space->mm);
	__atomic_store_n(&numbers_in_use[space->number % RPC_MAX_SPACES], false, __ATOMIC_RELEASE);
	kfree(space);
	return NULL;
}
