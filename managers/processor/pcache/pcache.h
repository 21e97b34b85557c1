/*
 * The pcache: the processor's set-associative cache of remote pages. They belong to spaces: one for
 * each process's own memory, and one for all files. A space's faults may run side by side; every
 * other call on it needs them kept out. Other spaces' faults may evict its pages at any time.
 * A call that returns false has failed for good: pcache_failure() says why, and the job must end.
 */
#ifndef MANAGERS_PROCESSOR_PCACHE_PCACHE_H
#define MANAGERS_PROCESSOR_PCACHE_PCACHE_H

#include <asm/pgtable.h>
#include <lego/output.h>
#include <lego/trace.h>
#include <lib/range_map.h>

#include "prefetcher.h"

/* The bits of a page table entry that say what a mapping allows; none, for PROT_NONE. */
#define PTE_PROTECTION (PTE_PRESENT | PTE_WRITE | PTE_USER | PTE_NX)

DECLARE_TRACE_EVENT(pcache_lock);
DECLARE_TRACE_EVENT(pcache_miss);
DECLARE_TRACE_EVENT(pcache_mapped);

/* Its page tables hold its pages' states. No CPU ever loads those of the files. */
struct pcache_space {
	struct mm mm;
	unsigned long colour;	  /* shifts its sets, or a child would collide with its parent */
	u64 number;		  /* on the memory nodes */
	u64 nr_pages, peak_pages; /* its own, wherever they are; atomic */
	u64 nr_touched;		  /* its part of the footprint; atomic */
	/* Hints, which any CPU writes: */
	struct prefetch_record {
		int credit;    /* prefetched pages that were used, less those that were not */
		int shortfall; /* makes batches smaller after a waste: large ones evict each other */
	} prefetch;
	struct pcache_space *next;
};

struct pcache_miss {
	struct pcache_space *space;
	unsigned long address; /* of the page */

	/* What gets the blame: a user_code_address(), and the row that `rows` has for an address. */
	unsigned long code, touched;
	const struct range_map *rows;

	const struct range *mapping; /* prefetch stays inside it */
	pte_t protection;
	bool write;
	const void *content;		  /* for a page that exists nowhere yet; NULL for zeros */
	struct prefetch_history *history; /* the thread's */
};

/* These two return 0, or the result of fail(). The second is for each job. */
int pcache_init(struct output *out);
int pcache_open(struct output *out);

/* After a job's last thread. Following a failure, no space may be left. */
void pcache_close(void);
/* Before that, and before pcache_peek(): ends all that goes on in the background. */
void pcache_settle(void);

/* NULL if there has been none. */
const char *pcache_failure(void);

/* Empty, or with the pages of `parent`. NULL if memory is short, or on a failure. */
struct pcache_space *pcache_space_new(struct pcache_space *parent);
void pcache_space_free(struct pcache_space *space);
void pcache_restart_colours(void);

/* Makes the page accessible. The caller has checked that the mapping allows the access. */
bool pcache_fault(const struct pcache_miss *miss);

/* Reads or, if miss->write, writes bytes within one page, which it brings in if it must. */
bool pcache_copy(const struct pcache_miss *miss, size_t offset, void *bytes, size_t size);

/* Brings a page in, and maps that very line at an address of another space, unless that has one by then. */
bool pcache_map_alias(const struct pcache_miss *miss, struct pcache_space *space,
		      unsigned long address, pte_t protection);

enum pcache_page {
	PCACHE_NO_PAGE,
	PCACHE_OWN_PAGE,
	PCACHE_ALIAS
};

enum pcache_page pcache_page_at(struct pcache_space *space, unsigned long address);

/* Allowed beside the space's faults at other addresses. */
void pcache_unmap_alias(struct pcache_space *space, unsigned long address);

/* Straight to and from a memory node. The first is for a page that was never touched; the second works after a failure too. */
bool pcache_preload(struct pcache_space *space, unsigned long address, const void *content);
bool pcache_peek(struct pcache_space *space, unsigned long address, void *content);

/* The first page from *address on that exists; false if none does. */
bool pcache_find_page(struct pcache_space *space, unsigned long *address, unsigned long end);

/* Discarded pages are as never touched, and give up their tables. Paging out frees the lines. */
bool pcache_discard(struct pcache_space *space, unsigned long start, unsigned long end);
bool pcache_page_out(struct pcache_space *space, unsigned long start, unsigned long end);
void pcache_protect(struct pcache_space *space, unsigned long start, unsigned long end,
		    pte_t protection);

/* To a range that holds nothing. */
bool pcache_move(struct pcache_space *space, unsigned long start, unsigned long end,
		 unsigned long destination);

/* The pages that the memory nodes hold. */
u64 pcache_remote_pages(void);

#endif
