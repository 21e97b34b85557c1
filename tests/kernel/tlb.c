/* After a shootdown no CPU may read through an old translation; without one, some CPU must. */
#include <asm/tlb.h>
#include <lego/mm.h>
#include <lego/node.h>
#include <lego/sched.h>
#include <lego/smp.h>

#include "ktest.h"

#define BASE 0x20000000UL
#define MAX_PAGES 41

static struct mm test_mm;

struct sighting {
	u64 pages, wanted, stale;
};

static void load_test_mm(void *unused)
{
	switch_mm(&test_mm);
	current->mm = &test_mm;
}

static void read_pages(void *argument)
{
	struct sighting *sighting = argument;

	for (u64 page = 0; page < sighting->pages; page++)
		if (READ_ONCE(*(u64 *)(BASE + page * PAGE_SIZE)) != sighting->wanted)
			__atomic_fetch_add(&sighting->stale, 1, __ATOMIC_RELAXED);
}

static void unload_test_mm(void *unused)
{
	switch_mm(&kernel_mm);
	current->mm = &kernel_mm;
}

static void map_all_to(pte_t *entries, void *frame)
{
	for (int page = 0; page < MAX_PAGES; page++)
		WRITE_ONCE(entries[page], virt_to_phys(frame) | PTE_KERNEL_DATA);
}

/* The other CPUs are idle, so their idle threads borrow the address space. */
static u64 count_stale_reads(u64 pages, bool flush_remotes)
{
	u64 *old = alloc_zeroed_page(), *new = alloc_zeroed_page();
	struct sighting before = { pages, 1, 0 }, after = { pages, 2, 0 };
	pte_t *entries;

	*old = 1;
	*new = 2;
	mm_init(&test_mm);
	entries = pte_lookup(&test_mm, BASE, true);
	map_all_to(entries, old);
	preempt_disable();
	on_each_cpu(load_test_mm, NULL);
	/* Twice, since an emulator may grow its TLB, and so empty it, during the first pass. */
	on_each_cpu(read_pages, &before);
	on_each_cpu(read_pages, &before);
	map_all_to(entries, new);
	if (flush_remotes)
		flush_tlb_range(&test_mm, BASE, pages);
	else
		flush_tlb_local(BASE, pages);
	on_each_cpu(read_pages, &after);
	on_each_cpu(unload_test_mm, NULL);
	preempt_enable();
	mm_destroy(&test_mm);
	free_page(old);
	free_page(new);
	return before.stale + after.stale;
}

KTEST(tlb_shootdown_leaves_nothing_stale)
{
	for (u64 pages = 1; pages <= MAX_PAGES; pages++)
		EXPECT_EQ(count_stale_reads(pages, true), 0);
}

KTEST(tlb_is_stale_without_the_remote_flush)
{
	SKIP_UNLESS(num_node_cpus() > 1, "there is no remote CPU");
	SKIP_UNLESS(!simulated(), "simulated CPUs share one TLB");
	SKIP_UNLESS(this_node.accelerator == ACCELERATOR_TCG, "a real TLB may forget at any time");
	EXPECT(count_stale_reads(MAX_PAGES, false) > 0);
}
