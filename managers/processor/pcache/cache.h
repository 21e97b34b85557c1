/* The pcache's insides beyond its model: the states of a page, eviction and the backing store. */
#ifndef MANAGERS_PROCESSOR_PCACHE_CACHE_H
#define MANAGERS_PROCESSOR_PCACHE_CACHE_H

#include <asm/exact.h>
#include <lego/rpc.h>
#include <lego/wait.h>

#include "model.h"
#include "pcache.h"

/*
 * A page's state lives in bits of its page table entry that the CPU ignores, and is guarded by the
 * lock of the page's set, but for a page in transit, which belongs to the thread that moves it. An
 * entry of 0 is a page of zeros that exists nowhere.
 */
#define PTE_CACHED 0x200ULL	 /* it has a line, even if PROT_NONE keeps it from being present */
#define PTE_IN_TRANSIT 0x400ULL	 /* a thread is fetching it or writing it back; others wait */
#define PTE_HIDDEN 0x800ULL	 /* not present for the moment, so that no CPU can use it */
#define PTE_ALIAS (1ULL << 56)	 /* it maps another space's line, whose set's lock guards it */
#define PTE_TOUCHED (1ULL << 57) /* it has had a line, so it counts in the footprint */
#define PTE_NODE_SHIFT 52
#define PTE_NODE (0xfULL << PTE_NODE_SHIFT) /* the memory node that has a copy, or 0 */

#define PTE_LASTING (PTE_NODE | PTE_TOUCHED) /* what an eviction leaves */

#define PCACHE_MAX_PREFETCH 8

_Static_assert(offsetof(struct pcache_miss, rows) == offsetof(struct exact_miss, rows) &&
		       offsetof(struct pcache_line, entry) == offsetof(struct exact_line, entry) &&
		       offsetof(struct pcache_space, colour) == EXACT_SPACE_COLOUR &&
		       PTE_NODE == EXACT_ENTRY_NODE,
	       "--record-pages reads these");

#define show_range(kind, space, start, end) \
	exact_show(EXACT_RANGE_CHANGES, (&(struct exact_range){ kind, (u64)(space), start, end }))

#define for_each_used_entry(entry, space, address, start, end)                        \
	for (address = (start); (entry = pte_find_next(&(space)->mm, &address, end)); \
	     address += PAGE_SIZE)

struct pcache_alias {
	struct pcache_alias *next;
	struct mm *mm;
	unsigned long address;
	pte_t *entry;
};

static inline struct pcache_set *set_of(const struct pcache_space *space, unsigned long address)
{
	return pcache_set_of(address + space->colour);
}

/* The line that an entry points to, and a line's set. */
struct pcache_line *line_at(pte_t entry);
struct pcache_set *set_of_line(const struct pcache_line *line);

/* Gives another thread time to finish with a page in transit. False after a failure. */
bool pcache_nap(void);

/* Locks the page's set, once the page is not in transit. False after a failure. */
bool lock_settled(struct pcache_set *set, const pte_t *entry);

/* Keeps all CPUs away from the range's pages that have these bits, until they are shown again. */
void hide_pages(struct pcache_space *space, unsigned long start, unsigned long end, pte_t bits);
void show_pages(struct pcache_space *space, unsigned long start, unsigned long end);

/* The first takes the set locked, and unlocks it. In between, no miss can claim the line. */
void hold_line(struct pcache_set *set, const struct pcache_line *line);
void release_line(struct pcache_set *set, const struct pcache_line *line, bool free);

/* As pcache_discard(), but the memory nodes are left alone. Returns a mask of those with a copy. */
u32 forget_pages(struct pcache_space *space, unsigned long start, unsigned long end);

/* alias.c. These two need the line's set locked, and return the aliases' dirty or accessed bit. */
pte_t aliases_unmap(struct pcache_alias *aliases);
bool aliases_were_used(struct pcache_alias *aliases);
void aliases_shoot_down(struct pcache_alias *aliases);
void aliases_free(struct pcache_line *line);
/* One that is hidden, or has gone already. */
void alias_remove(pte_t *entry);

/* space.c */
extern struct pcache_footprint {
	u64 now, peak; /* pages with PTE_TOUCHED; atomic */
} pcache_footprint;

void spaces_close(void);
/* Keeps the counts of pages in step with an entry of the space's own. */
void space_count_page(struct pcache_space *space, pte_t before, pte_t after);

static inline int pte_node(pte_t entry)
{
	return (entry & PTE_NODE) >> PTE_NODE_SHIFT;
}

void pcache_serve_waiters(struct pcache_set *set);

/* Records the first failure, wakes all who wait for a page, and returns false. */
__printf(1, 2) bool pcache_fail(const char *fmt, ...);

struct backing_call {
	struct rpc_call rpc;
	u64 submitted_at;
	bool begun; /* by backing_begin_pair(); false otherwise */
};

/* A page on its way out of the cache. */
struct eviction {
	struct pcache_space *space;
	struct pcache_alias *aliases;
	unsigned long address;
	pte_t *entry; /* NULL if the line was free */
	pte_t old;    /* the entry as it was when unmapped */
	struct backing_call write_back;
	bool writing;
	u64 write_started_at;
};

/* The four steps, in order. The first needs the set locked; the others, unlocked. */
void evict_unmap(struct eviction *eviction, struct pcache_line *line);
bool evict_start_write_back(struct eviction *eviction, const void *data);
bool evict_wait(struct eviction *eviction);
void evict_finish(struct eviction *eviction);

/* Between the first two steps: after it no CPU can touch the line. */
void evict_shoot_down(const struct eviction *eviction);

/* The backing store: the memory nodes. A call that was started must be finished. */
bool backing_create(u64 space);
bool backing_clone(u64 space, u64 clone);
bool backing_destroy(u64 space);
int backing_home(unsigned long address, pte_t entry);
bool backing_begin_pair(struct backing_call *first, struct backing_call *second, int node);
bool backing_start_read(struct backing_call *call, int node, u64 space, unsigned long address);
bool backing_finish_read(struct backing_call *call, int node, void *data);
bool backing_start_write(struct backing_call *call, int node, u64 space, unsigned long address,
			 const void *data);
bool backing_finish_write(struct backing_call *call, int node);

/* On the nodes of a mask. */
bool backing_discard(u32 nodes, u64 space, unsigned long start, unsigned long end);
bool backing_move(u32 nodes, u64 space, unsigned long start, unsigned long end,
		  unsigned long destination);

#endif
