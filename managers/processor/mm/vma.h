/* A process's mappings. Faults hold the lock to read; everything that changes them, to write. */
#ifndef MANAGERS_PROCESSOR_MM_VMA_H
#define MANAGERS_PROCESSOR_MM_VMA_H

#include <asm/exact.h>
#include <lego/rwsem.h>
#include <lego/symbols.h>
#include <lib/range_map.h>

#include "../pcache/pcache.h"

#define MAX_VMAS 8192
#define PAGE_LOCKS 8

/* A mapping's value is made of these. */
enum {
	PROT_READ = 1,
	PROT_WRITE = 2,
	PROT_EXEC = 4,
	PROT_ALL = 7,
	VMA_EXISTS = 8,
	VMA_SHARED = 16,
	VMA_NEVER_WRITABLE = 32, /* shared, and its file was opened to read */
	VMA_DONT_FORK = 64,
	VMA_WIPE_ON_FORK = 128,
	VMA_FILE_SHIFT = 8, /* the rest is its place in `files`, from 1; or 0 */
};

struct inode;

/* Shared anonymous memory has a file too, with no name. */
struct mapped_file {
	struct inode *inode; /* NULL if the place is free */
	u64 shift;	     /* from an address to its offset */
};

struct address_space {
	struct rw_semaphore lock;
	struct pcache_space *pages;
	struct range_map vmas;
	struct range_map rows; /* of /prof/pcache */
	struct mapped_file *files;
	unsigned int nr_files;
	int refs; /* atomic; a vfork's child has one too */

	unsigned long mmap_base, packed_from; /* mmap's area has no gap between these */
	unsigned long heap_start, heap_end, stack_size;
	unsigned long arguments, environment;

	/* By page number. They keep a fault that copies a file's page from one that maps it. */
	struct rw_semaphore page_locks[PAGE_LOCKS];
	struct code_map code;
};

/* Both give NULL if memory is short, or the pcache has failed. */
struct address_space *address_space_new(unsigned long stack_size);
struct address_space *address_space_fork(struct address_space *parent);
void address_space_put(struct address_space *space);

static inline void mmap_write_lock(struct address_space *space)
{
	exact_show(EXACT_SPACE_WANTED, space);
	down_write(&space->lock);
	exact_show(EXACT_SPACE_LOCKED, space);
}

static inline void mmap_write_unlock(struct address_space *space)
{
	exact_show(EXACT_SPACE_UNLOCKED, space);
	up_write(&space->lock);
}

/* The mapping that holds the address, or NULL. */
static __always_inline const struct range *vma_at(const struct address_space *space,
						  unsigned long address)
{
	return range_at(&space->vmas, address);
}

static __always_inline const struct mapped_file *vma_file(const struct address_space *space,
							  unsigned int value)
{
	return value >> VMA_FILE_SHIFT ? &space->files[(value >> VMA_FILE_SHIFT) - 1] : NULL;
}

bool vma_range_is_free(const struct address_space *space, unsigned long start, unsigned long end);

/* With no gap, and with none of these flags. */
bool vma_range_is_mapped(const struct address_space *space, unsigned long start, unsigned long end,
			 unsigned int without_flags);

/* The highest free range of this size, or 0. */
unsigned long vma_find_gap(struct address_space *space, unsigned long size);

/* As range_map_set(), for a map that grows up to MAX_VMAS. */
bool ranges_set(struct range_map *map, unsigned long start, unsigned long end, unsigned int value);

/*
 * Changes the list alone, not the pages; a value of 0 unmaps. False, with nothing changed, if that
 * would make more than MAX_VMAS.
 */
bool vma_set(struct address_space *space, unsigned long start, unsigned long end,
	     unsigned int value);

/* Maps untouched pages in place of whatever the range holds. With the lock held; 0 or -errno. */
long vma_map(struct address_space *space, unsigned long start, unsigned long end,
	     unsigned int value, struct inode *inode, u64 offset);
long vma_unmap(struct address_space *space, unsigned long start, unsigned long end);

/* Tells the profilers what code the range has now. */
void code_map_update(struct address_space *space, unsigned long start, unsigned long end);

static inline pte_t vma_entry_bits(unsigned int value)
{
	return !(value & PROT_ALL) ? 0 :
				     PTE_PRESENT | PTE_USER | (value & PROT_WRITE ? PTE_WRITE : 0) |
					     (value & PROT_EXEC ? 0 : PTE_NX);
}

#endif
