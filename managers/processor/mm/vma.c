#include <lego/mm.h>

#include "../proc/process.h"
#include "vma.h"

/* The gap makes a stack overflow fault. */
#define MMAP_BASE (USER_END - USER_STACK_SIZE - (128UL << 20))

struct address_space address_space;

bool vma_open(void)
{
	address_space = (struct address_space){
		.vmas = { kmalloc(MAX_VMAS * sizeof(struct range)), 0, MAX_VMAS },
		.packed_from = MMAP_BASE,
	};
	return address_space.vmas.ranges;
}

void vma_close(void)
{
	kfree(address_space.vmas.ranges);
	address_space.vmas.ranges = NULL;
}

bool vma_range_is_free(unsigned long start, unsigned long end)
{
	const struct range *vma = range_from(&address_space.vmas, start);

	return !vma || vma->start >= end;
}

unsigned long vma_mapped_until(unsigned long start, unsigned long end, unsigned int without_flags)
{
	for (const struct range *vma; start < end; start = vma->end) {
		vma = vma_at(start);
		if (!vma || vma->value & without_flags)
			return start;
	}
	return end;
}

unsigned long vma_find_gap(unsigned long size)
{
	const struct range_map *vmas = &address_space.vmas;
	unsigned long top = address_space.packed_from;

	for (int i = max(ranges_above(vmas, top) - 1, 0); i < vmas->count; i++) {
		const struct range *below = &vmas->ranges[i];

		if (below->end <= top && top - below->end >= size)
			return top - size;
		if (below->end >= top && top == address_space.packed_from)
			address_space.packed_from = min(top, below->start);
		top = min(top, below->start);
	}
	return top >= ELF_LOWEST_ADDRESS + size ? top - size : 0;
}

bool vma_set(unsigned long start, unsigned long end, unsigned int value)
{
	if (!value)
		address_space.packed_from = max(address_space.packed_from, min(end, MMAP_BASE));
	return range_map_set(&address_space.vmas, start, end, value);
}
