/* The allocators and the symbol table. */
#include <lego/mm.h>
#include <lego/symbols.h>
#include <lib/math.h>
#include <lib/string.h>

#include "ktest.h"

#define BLOCKS 64

static void allocate_at_random(struct ktest *test)
{
	static u64 seeds;
	u64 random = __atomic_add_fetch(&seeds, 1, __ATOMIC_RELAXED);
	struct {
		u8 *bytes;
		size_t size;
	} blocks[BLOCKS] = { 0 };

	for (int turn = 0; turn < 3000 + BLOCKS; turn++) {
		int i = turn < 3000 ? (int)(random_next(&random) % BLOCKS) : turn - 3000;

		for (size_t at = 0; at < blocks[i].size; at += 15)
			EXPECT_EQ(blocks[i].bytes[at], (u8)(i + blocks[i].size));
		kfree(blocks[i].bytes);
		if (turn >= 3000)
			continue;
		blocks[i].size = 1 + random_next(&random) % (1 << random_next(&random) % 15);
		blocks[i].bytes = kmalloc(blocks[i].size);
		memset(blocks[i].bytes, i + blocks[i].size, blocks[i].size);
	}
}

KTEST(memory_blocks_never_overlap)
{
	ktest_in_threads(test, 4, allocate_at_random);
}

KTEST(memory_runs_out_and_joins_up_again)
{
	void **last = NULL, **block;

	EXPECT(!kmalloc(KMALLOC_MAX + 1));
	for (int order = MAX_ORDER - 3; order >= 0; order--) {
		while ((block = alloc_pages(order))) {
			EXPECT_EQ(virt_to_phys(block) % (PAGE_SIZE << order), 0);
			*block = last;
			last = block;
		}
	}
	EXPECT_EQ(nr_free_pages(), 0);
	while ((block = last)) {
		last = *block;
		free_pages(block);
	}
	block = alloc_pages(MAX_ORDER);
	EXPECT(block);
	kfree(block);
}

KTEST(symbols_name_code_and_data)
{
	char text[64];

	format(text, sizeof(text), "%ps %ps", (void *)kmalloc, (void *)&kernel_mm);
	EXPECT(!strcmp(text, "kmalloc kernel_mm"));
	format(text, sizeof(text), "%pS", (char *)kfree + 3);
	EXPECT(!strncmp(text, "kfree+0x3/0x", 12));
	format(text, sizeof(text), "%pS", (void *)DIRECT_MAP);
	EXPECT(!strcmp(text, "0xffff888000000000"));
}
