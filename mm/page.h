/* What the allocators record about each page of physical memory. */
#ifndef MM_PAGE_H
#define MM_PAGE_H

#include <lego/mm.h>
#include <lib/list.h>

enum page_use {
	PAGE_UNTRACKED,
	PAGE_FREE,
	PAGE_ALLOCATED,
	PAGE_SLAB
};

/* Only the first page of a block is tracked. */
struct page {
	struct list_head node; /* in a free list, or among a size's slabs with room */
	void *free_objects;
	u16 objects_used;
	u8 order; /* of the block; in a slab, of its objects' size */
	u8 use;
};

extern struct page *page_array;
extern u64 nr_frames;

static inline struct page *virt_to_page(const void *address)
{
	return &page_array[((unsigned long)address - DIRECT_MAP) >> PAGE_SHIFT];
}

static inline void *page_address(const struct page *page)
{
	return phys_to_virt((u64)(page - page_array) << PAGE_SHIFT);
}

void *kmalloc_in_panic(unsigned int order);

#endif
