/* The pages of memory that lines and victims hold, and which line holds each. */
#include <lego/mm.h>
#include <lib/string.h>

#include "cache.h"

#define BLOCK_ORDER 9
#define BLOCK_PAGES (1ULL << BLOCK_ORDER)

/* By physical address, from the lowest block on: each frame's line, if it has one. */
static struct pcache_line ***owners;
static u64 lowest_block = U64_MAX;
static char **blocks;

static struct pcache_line **owner_at(u64 physical)
{
	u64 page = physical / PAGE_SIZE;

	return owners[page / BLOCK_PAGES - lowest_block] + page % BLOCK_PAGES;
}

struct pcache_line *line_at(pte_t entry)
{
	return *owner_at(entry & PTE_ADDRESS);
}

void line_set_frame(struct pcache_line *line, struct frame frame)
{
	line->data = frame.data;
	line->has_run = frame.has_run;
	*owner_at(virt_to_phys(frame.data)) = line;
}

/*
 * QEMU drops what it has translated when this machine writes the code, but not when another does.
 * That is slow, so this is no memset(): the heatmap should name the cause.
 */
void line_forget_code(struct pcache_line *line)
{
	if (pcache.is_direct && rpc_window.is_region)
		for (u64 *word = line->data; word < (u64 *)(line->data + PAGE_SIZE); word++)
			WRITE_ONCE(*word, 0);
	line->has_run = false;
}

/* Zeroing now keeps a host's first-touch faults out of the first misses. */
void *frame_at(u64 index)
{
	return memset(blocks[index / BLOCK_PAGES] + index % BLOCK_PAGES * PAGE_SIZE, 0, PAGE_SIZE);
}

bool frames_allocate(u64 count)
{
	u64 nr_blocks = DIV_ROUND_UP(count, BLOCK_PAGES), highest_block = 0;
	char *shared = pcache.is_direct ? rpc_window_carve(nr_blocks * HUGE_PAGE_SIZE) : NULL;
	struct pcache_line **all = kzalloc(nr_blocks * BLOCK_PAGES * sizeof(*all));

	blocks = kzalloc(nr_blocks * sizeof(*blocks));
	pcache.is_direct &= shared || !rpc_window.is_region;
	for (u64 i = 0; i < nr_blocks; i++) {
		if (!all || !blocks ||
		    !(blocks[i] = shared ? shared + i * HUGE_PAGE_SIZE : alloc_pages(BLOCK_ORDER)))
			return false;
		lowest_block = min(lowest_block, virt_to_phys(blocks[i]) / HUGE_PAGE_SIZE);
		highest_block = max(highest_block, virt_to_phys(blocks[i]) / HUGE_PAGE_SIZE);
	}
	owners = kzalloc((highest_block + 1 - lowest_block) * sizeof(*owners));
	for (u64 i = 0; owners && i < nr_blocks; i++)
		owners[virt_to_phys(blocks[i]) / HUGE_PAGE_SIZE - lowest_block] =
			all + i * BLOCK_PAGES;
	return owners;
}
