/*
 * The pcache: the processor's set-associative cache of a program's pages. It serves one address
 * space at a time. Faults may run side by side; every other call needs them kept out.
 * A call that returns false has failed for good: pcache_failure() says why, and the program must end.
 */
#ifndef MANAGERS_PROCESSOR_PCACHE_PCACHE_H
#define MANAGERS_PROCESSOR_PCACHE_PCACHE_H

#include <asm/pgtable.h>
#include <lego/output.h>
#include <lego/trace.h>

/* The bits of a page table entry that say what a mapping allows; none, for PROT_NONE. */
#define PTE_PROTECTION (PTE_PRESENT | PTE_WRITE | PTE_USER | PTE_NX)

DECLARE_TRACE_EVENT(pcache_lock);

struct pcache_miss {
	unsigned long address;	   /* of the page */
	unsigned long mapping_end; /* prefetch stops here */
	pte_t protection;
	bool write;
	unsigned long *stream; /* the thread's: where its next miss falls if it is scanning */
	unsigned long code;    /* the user_code_address() that gets the blame */
};

/* These two return 0, or the result of fail(). */
int pcache_init(struct output *out);
int pcache_open(struct output *out);

/* After the last thread has left the address space. Gives all of its memory back. */
bool pcache_close(void);

struct mm *pcache_mm(void);
const char *pcache_failure(void);

/* Makes the page accessible. The caller has checked that the mapping allows the access. */
bool pcache_fault(const struct pcache_miss *miss);

/* Gives a page that was never touched its content, straight on a memory node. */
bool pcache_preload(unsigned long address, const void *content);

/* Discarded pages read as zeros again, and give up their tables. Paging out frees the lines. */
bool pcache_discard(unsigned long start, unsigned long end);
bool pcache_page_out(unsigned long start, unsigned long end);
void pcache_protect(unsigned long start, unsigned long end, pte_t protection);

/* To a range that holds nothing. */
bool pcache_move(unsigned long start, unsigned long end, unsigned long destination);

#endif
