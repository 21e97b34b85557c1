/* The page and object allocators. They never sleep, and give NULL when memory has run out. */
#ifndef LEGO_MM_H
#define LEGO_MM_H

#include <asm/pgtable.h>

#define MAX_ORDER 13
#define KMALLOC_MAX (PAGE_SIZE << MAX_ORDER)

/* 2^order contiguous pages, aligned to their size, in the direct map. */
void *alloc_pages(unsigned int order);
void free_pages(void *pages);

static inline void *alloc_page(void)
{
	return alloc_pages(0);
}

static inline void free_page(void *page)
{
	free_pages(page);
}

void *alloc_zeroed_page(void);

/* Aligned to the size, rounded up to a power of two. kfree takes NULL too. */
void *kmalloc(size_t size);
void *kzalloc(size_t size);
void kfree(void *object);

/* A larger object that starts with the old one's bytes. The old one is freed only on success. */
void *kgrow(void *old, size_t old_size, size_t size);
char *kstrndup(const char *text, size_t length);

u64 nr_free_pages(void);
u64 nr_total_pages(void);
u64 nr_kmalloc_objects(void);

void page_alloc_init(void);

#endif
