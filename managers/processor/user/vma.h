/* The program's mappings. Faults hold the lock to read; everything that changes them, to write. */
#ifndef MANAGERS_PROCESSOR_USER_VMA_H
#define MANAGERS_PROCESSOR_USER_VMA_H

#include <lego/rwsem.h>

#define MAX_VMAS 8192

enum {
	PROT_READ = 1,
	PROT_WRITE = 2,
	PROT_EXEC = 4
};

enum {
	VMA_HAS_CONTENT = 1, /* from a file, so zeros cannot stand in for a page */
	VMA_NAME_WITH_RANGE = 2,
};

struct vma {
	unsigned long start, end;
	u8 protection, flags;
	u16 mapping; /* its row in /prof/pcache */
};

struct address_space {
	struct rw_semaphore lock;
	struct vma *vmas; /* by address */
	int count;
	unsigned long heap_start, heap_end;
};

extern struct address_space address_space;

bool vma_open(void);
void vma_close(void);

/* The first mapping that ends above the address, or NULL. */
struct vma *vma_from(unsigned long address);
bool vma_range_is_free(unsigned long start, unsigned long end);

/* Whether every page of the range is mapped, by mappings that have none of these flags. */
bool vma_range_is_mapped(unsigned long start, unsigned long end, u8 without_flags);

/* The highest free range of this size, or 0. */
unsigned long vma_find_room(unsigned long size);

/* Whether the few mappings that one system call may add still fit. Ask before any of the next. */
bool vma_has_room(void);

/* These change the list alone, not the pages. vma_add and vma_insert need the range free. */
void vma_add(unsigned long start, unsigned long end, int protection, const char *name, u8 flags);
void vma_insert(struct vma vma);
void vma_remove(unsigned long start, unsigned long end);
void vma_protect(unsigned long start, unsigned long end, int protection);

static inline pte_t vma_entry_bits(int protection)
{
	return !protection ? 0 :
			     PTE_PRESENT | PTE_USER | (protection & PROT_WRITE ? PTE_WRITE : 0) |
				     (protection & PROT_EXEC ? 0 : PTE_NO_EXECUTE);
}

#endif
