/*
 * Memory for a panic's reports. A CPU may have been stopped halfway through changing a list, so
 * this uses none: a page's own record says whether it starts a free block. Nothing is given back.
 */
#include "page.h"

static void *take_from(struct page *block, unsigned int order)
{
	while (block->order > order) {
		block->order--;
		block[1UL << block->order] = *block;
	}
	block->use = PAGE_UNTRACKED;
	return page_address(block);
}

void *kmalloc_in_panic(unsigned int order)
{
	for (struct page *page = page_array; page < page_array + nr_frames; page++)
		if (page->use == PAGE_FREE && page->order >= order)
			return take_from(page, order);
	return NULL;
}
