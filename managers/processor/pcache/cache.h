/* The pcache's insides beyond its model: the states of a page, eviction and the backing store. */
#ifndef MANAGERS_PROCESSOR_PCACHE_CACHE_H
#define MANAGERS_PROCESSOR_PCACHE_CACHE_H

#include <lego/rpc.h>
#include <lego/wait.h>

#include "model.h"
#include "pcache.h"

/*
 * A page's state lives in bits of its page table entry that the CPU ignores, and is guarded by the
 * lock of the page's set, but for a page in transit, which belongs to the thread that moves it. An
 * entry of 0 is a page of zeros that exists nowhere.
 */
#define PTE_CACHED 0x200ULL	/* it has a line, even if PROT_NONE keeps it from being present */
#define PTE_IN_TRANSIT 0x400ULL /* a thread is fetching it or writing it back; others wait */
#define PTE_NODE_SHIFT 52
#define PTE_NODE (0xfULL << PTE_NODE_SHIFT) /* the memory node that has a copy, or 0 */

#define PCACHE_MAX_PREFETCH 8

/* The address space that it serves. */
extern struct mm pcache_user_mm;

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
bool backing_create(void);
bool backing_destroy(void);
int backing_home(unsigned long address, pte_t entry);
bool backing_begin_pair(struct backing_call *first, struct backing_call *second, int node);
bool backing_start_read(struct backing_call *call, int node, unsigned long address);
bool backing_finish_read(struct backing_call *call, int node, void *data);
bool backing_start_write(struct backing_call *call, int node, unsigned long address,
			 const void *data);
bool backing_finish_write(struct backing_call *call, int node);

/* On the nodes of a mask. */
bool backing_discard(u32 nodes, unsigned long start, unsigned long end);
bool backing_move(u32 nodes, unsigned long start, unsigned long end, unsigned long destination);

#endif
