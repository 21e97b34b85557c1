/* A page on its way out of the pcache. It is in transit from evict_unmap() to evict_finish(). */
#ifndef MANAGERS_PROCESSOR_PCACHE_EVICT_H
#define MANAGERS_PROCESSOR_PCACHE_EVICT_H

#include <asm/tlb.h>
#include <lego/profile.h>
#include <lego/smp.h>

#include "pcache_profile.h"

struct eviction {
	struct pcache_space *space;
	struct pcache_alias *aliases;
	unsigned long address;
	pte_t *entry; /* NULL if the line was free */
	pte_t old;    /* the entry as it was when unmapped, with the line's place for its address */
	u64 stale;    /* the CPUs that may still reach it */
};

/* With the set locked. */
static __always_inline void evict_unmap(struct eviction *eviction, struct pcache_line *line)
{
	pte_t in_transit = (READ_ONCE(*line->entry) & (PTE_NODE | PTE_TOUCHED)) | PTE_IN_TRANSIT;
	/* One exchange: a CPU that has not set the dirty bit by now cannot write any more. */
	pte_t old = __atomic_exchange_n(line->entry, in_transit, __ATOMIC_SEQ_CST);

	eviction->aliases = line->aliases;
	if (unlikely(line->aliases)) {
		old |= aliases_unmap(line->aliases);
		line->aliases = NULL;
	}
	eviction->old = (old & ~PTE_ADDRESS) | line->place;
	eviction->space = line->space;
	eviction->entry = line->entry;
	eviction->address = line->address;
	if (unlikely(line->unproven))
		prefetch_judge(line, old & PTE_ACCESSED);
}

/* After it, no CPU can touch the page. */
void evict_shoot_down(struct eviction *eviction);
void count_shootdown(u64 cpus);

/* The same, unless other CPUs can wait for a batch. Those are then `stale`. */
static __always_inline void evict_flush(struct eviction *eviction)
{
	u64 cpus;

	preempt_disable();
	cpus = READ_ONCE(eviction->space->mm.cpus);
	eviction->stale = cpus & ~cpu_bit(smp_processor_id());
	if (unlikely(eviction->aliases || (eviction->stale && pcache.batch == 1)))
		evict_shoot_down(eviction);
	else if (cpus != eviction->stale)
		flush_tlb_page_here(eviction->address);
	preempt_enable();
}

static inline struct transfer eviction_transfer(const struct eviction *eviction, void *data)
{
	return (struct transfer){ eviction->space->number, eviction->address,
				  eviction->old & PTE_REMOTE, data, pcache.is_direct };
}

static inline void eviction_note_written(struct eviction *eviction, const struct transfer *page)
{
	eviction->old = (eviction->old & ~(PTE_REMOTE | PTE_DIRTY)) | page->remote;
}

bool write_back_now(struct eviction *eviction, void *data);

/* Around a victim's write-back, which may ride along with a fetch. The first gives what the second takes. */
u64 write_back_start(struct backing_call *call, struct transfer *page,
		     const struct transfer *fetch);
void write_back_end(u64 began);

/* From here on its space may go. */
static __always_inline void evict_finish(const struct eviction *eviction)
{
	WRITE_ONCE(*eviction->entry, eviction->old & (PTE_REMOTE | PTE_TOUCHED));
}

/* After a failure: the page is its line's again, for no CPU, but so that its file can be saved. */
static inline void evict_give_up(const struct eviction *eviction, const struct pcache_line *line)
{
	WRITE_ONCE(*eviction->entry, (eviction->old & (PTE_NODE | PTE_TOUCHED)) | PTE_CACHED |
					     virt_to_phys(line->data));
}

#endif
