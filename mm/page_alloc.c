/* A buddy allocator over all RAM but the first megabyte, the image and the initrd. */
#include <asm/setup.h>
#include <lego/panic.h>
#include <lego/profile.h>
#include <lego/spinlock.h>
#include <lib/string.h>

#include "page.h"

struct page *page_array;
static u64 nr_frames, total_pages;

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

/* Takes [start, end) out of the RAM ranges. */
static void reserve(u64 start, u64 end)
{
	start = ALIGN_DOWN(start, PAGE_SIZE);
	end = ALIGN(end, PAGE_SIZE);
	for (int i = 0; i < boot_info.nr_ranges; i++) {
		struct memory_range *range = &boot_info.ram[i];

		if (end <= range->start || start >= range->end)
			continue;
		if (end < range->end && boot_info.nr_ranges < MAX_MEMORY_RANGES)
			boot_info.ram[boot_info.nr_ranges++] =
				(struct memory_range){ end, range->end };
		range->end = max(range->start, start);
	}
}

static void *take_early(u64 size)
{
	for (int i = 0; i < boot_info.nr_ranges; i++) {
		u64 start = ALIGN(boot_info.ram[i].start, PAGE_SIZE);

		if (start + size <= min(boot_info.ram[i].end, BOOT_MAPPED)) {
			reserve(start, start + size);
			return memset(phys_to_virt(start), 0, size);
		}
	}
	panic("no %llu KiB of contiguous memory for the page records", size / 1024);
}

static void release_ram_between(u64 low, u64 high)
{
	for (int i = 0; i < boot_info.nr_ranges; i++) {
		u64 frame = DIV_ROUND_UP(max(boot_info.ram[i].start, low), PAGE_SIZE);
		u64 end = min(boot_info.ram[i].end, high) / PAGE_SIZE;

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
}

void page_alloc_init(void)
{
	for (int i = 0; i < boot_info.nr_ranges; i++)
		nr_frames = max(nr_frames, boot_info.ram[i].end / PAGE_SIZE);
	reserve(0, virt_to_phys(_end));
	if (boot_info.initrd_size)
		reserve(boot_info.initrd_start, boot_info.initrd_start + boot_info.initrd_size);
	page_array = take_early(nr_frames * sizeof(struct page));
	for (int order = 0; order <= MAX_ORDER; order++)
		list_init(&free_lists[order]);
	/* Low memory first: it supplies the page tables that map the rest. */
	release_ram_between(0, BOOT_MAPPED);
	release_ram_between(BOOT_MAPPED, U64_MAX);
}
