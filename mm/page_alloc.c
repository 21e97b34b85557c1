/* A buddy allocator over all RAM but the first megabyte, the image and the initrd. */
#include <asm/setup.h>
#include <lego/panic.h>
#include <lego/printk.h>
#include <lego/profile.h>
#include <lego/spinlock.h>
#include <lib/string.h>

#include "page.h"

struct page *page_array;
u64 nr_frames;
static u64 total_pages;

static DEFINE_SPINLOCK(page_lock); /* guards the next two, and the free pages' records */
static struct list_head free_lists[MAX_ORDER + 1];
static u64 free_count;

static void add_free_block(struct page *page, unsigned int order)
{
	page->use = PAGE_FREE;
	page->order = order;
	list_add(&page->node, &free_lists[order]);
}

void *alloc_pages(unsigned int order)
{
	struct page *page = NULL;
	unsigned long flags;
	PROFILE_POINT(alloc_pages);

	spin_lock_irqsave(&page_lock, flags);
	for (unsigned int found = order; found <= MAX_ORDER; found++) {
		if (list_empty(&free_lists[found]))
			continue;
		page = list_first_entry(&free_lists[found], struct page, node);
		list_del(&page->node);
		while (found-- > order)
			add_free_block(page + (1UL << found), found);
		page->use = PAGE_ALLOCATED;
		page->order = order;
		free_count -= 1UL << order;
		break;
	}
	spin_unlock_irqrestore(&page_lock, flags);
	return page ? page_address(page) : NULL;
}

void *alloc_zeroed_page(void)
{
	void *page = alloc_page();

	return page ? memset(page, 0, PAGE_SIZE) : NULL;
}

static void release_block(u64 frame, unsigned int order)
{
	free_count += 1UL << order;
	page_array[frame].use = PAGE_UNTRACKED;
	for (; order < MAX_ORDER; frame &= ~(1UL << order), order++) {
		u64 buddy_frame = frame ^ 1UL << order;
		struct page *buddy = &page_array[buddy_frame];

		if (buddy_frame >= nr_frames || buddy->use != PAGE_FREE || buddy->order != order)
			break;
		list_del(&buddy->node);
		buddy->use = PAGE_UNTRACKED;
	}
	add_free_block(&page_array[frame], order);
}

void free_pages(void *pages)
{
	struct page *page = virt_to_page(pages);
	unsigned long flags;

	if ((u64)(page - page_array) >= nr_frames || page->use != PAGE_ALLOCATED)
		panic("freeing %p, which is not allocated", pages);
	spin_lock_irqsave(&page_lock, flags);
	release_block(page - page_array, page->order);
	spin_unlock_irqrestore(&page_lock, flags);
}

u64 nr_free_pages(void)
{
	return READ_ONCE(free_count);
}

u64 nr_total_pages(void)
{
	return total_pages;
}

static void reserve(struct memory_map *unused_ram, u64 start, u64 end)
{
	memory_map_remove(unused_ram, ALIGN_DOWN(start, PAGE_SIZE), ALIGN(end, PAGE_SIZE));
}

/* One record for each page up to the last, holes included, in memory that is mapped already. */
static void place_page_array(struct memory_map *unused_ram)
{
	u64 start = 0, room = 0, size, beyond;

	for_each_memory_range(range, unused_ram) {
		u64 low = ALIGN(range->start, PAGE_SIZE), high = min(range->end, BOOT_MAPPED);

		if (high > low + room) {
			start = low;
			room = high - low;
		}
	}
	/* A quarter stays, for the page tables that map the rest. */
	for_each_memory_range(range, unused_ram) {
		u64 most_frames = room / 4 * 3 / sizeof(struct page);

		if (range->start / PAGE_SIZE < most_frames)
			nr_frames = min(range->end / PAGE_SIZE, most_frames);
	}
	if (!nr_frames)
		panic("there is no free RAM below 4 GiB");
	beyond = memory_map_bytes(unused_ram, (nr_frames + 1) * PAGE_SIZE, U64_MAX);
	if (beyond)
		pr_warn("mm: %llu MiB of RAM from %#llx up are not used: their records do not fit below 4 GiB\n",
			beyond >> 20, nr_frames * PAGE_SIZE);
	size = nr_frames * sizeof(struct page);
	reserve(unused_ram, start, start + size);
	page_array = memset(phys_to_virt(start), 0, size);
}

static void release_ram(u64 start, u64 stop)
{
	u64 frame = DIV_ROUND_UP(start, PAGE_SIZE), end = min(stop / PAGE_SIZE, nr_frames);

	if (frame < end)
		map_physical(frame * PAGE_SIZE, (end - frame) * PAGE_SIZE);
	while (frame < end) {
		int order = min(__builtin_ctzll(frame | 1 << MAX_ORDER),
				63 - __builtin_clzll(end - frame));

		release_block(frame, order);
		frame += 1UL << order;
		total_pages += 1UL << order;
	}
}

void page_alloc_init(void)
{
	struct memory_map unused_ram = boot_info.ram;

	reserve(&unused_ram, 0, virt_to_phys(_end));
	if (boot_info.initrd_size)
		reserve(&unused_ram, boot_info.initrd_start,
			boot_info.initrd_start + boot_info.initrd_size);
	place_page_array(&unused_ram);
	for (int order = 0; order <= MAX_ORDER; order++)
		list_init(&free_lists[order]);
	/* In rising order: low memory supplies the page tables that map the rest. */
	for_each_memory_range(range, &unused_ram)
		release_ram(range->start, range->end);
}
