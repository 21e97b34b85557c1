/* The program's mappings. Faults hold the lock to read; everything that changes them, to write. */
#ifndef MANAGERS_PROCESSOR_MM_VMA_H
#define MANAGERS_PROCESSOR_MM_VMA_H

#include <lego/rwsem.h>
#include <lib/range_map.h>

#define MAX_VMAS 8192

/* A mapping's value is made of these. */
enum {
	PROT_READ = 1,
	PROT_WRITE = 2,
	PROT_EXEC = 4,
	PROT_ALL = 7,
	VMA_ANONYMOUS = 8,
	VMA_HAS_CONTENT = 16, /* from a file, so zeros cannot stand in for a page */
};

struct address_space {
	struct rw_semaphore lock;
	struct range_map vmas;
	unsigned long packed_from; /* mmap's area has no gap above this */
	unsigned long heap_start, heap_end;
};

extern struct address_space address_space;

bool vma_open(void);
void vma_close(void);

/* The mapping that holds the address, or NULL. */
static __always_inline const struct range *vma_at(unsigned long address)
{
	return range_at(&address_space.vmas, address);
}

bool vma_range_is_free(unsigned long start, unsigned long end);

/* Where the mappings end that follow `start` with no gap, and that have none of these flags. */
unsigned long vma_mapped_until(unsigned long start, unsigned long end, unsigned int without_flags);

static inline bool vma_range_is_mapped(unsigned long start, unsigned long end,
				       unsigned int without_flags)
{
	return vma_mapped_until(start, end, without_flags) == end;
}

/* The highest free range of this size, or 0. */
unsigned long vma_find_gap(unsigned long size);

/*
 * Changes the list alone, not the pages; a value of 0 unmaps. False, with nothing changed, if that
 * would make more than MAX_VMAS.
 */
bool vma_set(unsigned long start, unsigned long end, unsigned int value);

static inline pte_t vma_entry_bits(unsigned int value)
{
	return !(value & PROT_ALL) ? 0 :
				     PTE_PRESENT | PTE_USER | (value & PROT_WRITE ? PTE_WRITE : 0) |
					     (value & PROT_EXEC ? 0 : PTE_NX);
}

#endif
