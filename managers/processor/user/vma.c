#include <lego/mm.h>
#include <lib/string.h>

#include "../pcache/pcache_profile.h"
#include "process.h"
#include "vma.h"

#define MOST_ADDED_BY_A_CALL 6

/* The gap makes a stack overflow fault. */
#define HIGHEST_MMAP_END (USER_END - USER_STACK_SIZE - (128UL << 20))

struct address_space address_space;

bool vma_open(void)
{
	address_space = (struct address_space){ .vmas = kmalloc(MAX_VMAS * sizeof(struct vma)) };
	return address_space.vmas;
}

void vma_close(void)
{
	kfree(address_space.vmas);
	address_space.vmas = NULL;
}

static __always_inline int index_from(unsigned long address)
{
	int low = 0, high = address_space.count;

	while (low < high) {
		int middle = (low + high) / 2;

		if (address_space.vmas[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct vma *vma_from(unsigned long address)
{
	int index = index_from(address);

	return index < address_space.count ? &address_space.vmas[index] : NULL;
}

bool vma_range_is_free(unsigned long start, unsigned long end)
{
	const struct vma *vma = vma_from(start);

	return !vma || vma->start >= end;
}

bool vma_range_is_mapped(unsigned long start, unsigned long end, u8 without_flags)
{
	for (const struct vma *vma; start < end; start = vma->end) {
		vma = vma_from(start);
		if (!vma || vma->start > start || vma->flags & without_flags)
			return false;
	}
	return true;
}

unsigned long vma_find_room(unsigned long size)
{
	unsigned long top = HIGHEST_MMAP_END;

	for (int i = address_space.count; i--;) {
		const struct vma *below = &address_space.vmas[i];

		if (below->end <= top && top - below->end >= size)
			return top - size;
		top = min(top, below->start);
	}
	return top >= ELF_LOWEST_ADDRESS + size ? top - size : 0;
}

bool vma_has_room(void)
{
	return address_space.count + MOST_ADDED_BY_A_CALL <= MAX_VMAS;
}

/* Replaces the entries from `first` up to `end` with `count` undefined ones. */
static struct vma *splice(int first, int end, int count)
{
	struct vma *vmas = address_space.vmas;

	memmove(vmas + first + count, vmas + end, (address_space.count - end) * sizeof(*vmas));
	address_space.count += count - (end - first);
	return vmas + first;
}

/* Returns the index of the first mapping that starts at or above the address. */
static int split_at(unsigned long address)
{
	int index = index_from(address);
	struct vma whole, *halves;

	if (index == address_space.count || address_space.vmas[index].start >= address)
		return index;
	whole = address_space.vmas[index];
	halves = splice(index, index + 1, 2);
	halves[0] = halves[1] = whole;
	halves[0].end = halves[1].start = address;
	return index + 1;
}

/* Joins equal neighbours, from the mapping before `first` to the one at `last`. */
static void merge_between(int first, int last)
{
	for (int i = min(last, address_space.count - 1); i >= max(first, 1); i--) {
		struct vma *high = &address_space.vmas[i], *low = high - 1;

		if (low->end != high->start || low->protection != high->protection ||
		    low->flags != high->flags || low->mapping != high->mapping)
			continue;
		low->end = high->end;
		splice(i, i + 1, 0);
	}
}

void vma_insert(struct vma vma)
{
	int index = index_from(vma.start);

	*splice(index, index, 1) = vma;
	merge_between(index, index + 1);
}

void vma_add(unsigned long start, unsigned long end, int protection, const char *name, u8 flags)
{
	vma_insert((struct vma){
		start, end, protection, flags & VMA_HAS_CONTENT,
		pcache_profile_mapping(name, start,
				       flags & VMA_NAME_WITH_RANGE ? end - start : 0) });
}

void vma_remove(unsigned long start, unsigned long end)
{
	int first = split_at(start);

	splice(first, split_at(end), 0);
}

void vma_protect(unsigned long start, unsigned long end, int protection)
{
	int first = split_at(start), last = split_at(end);

	for (int i = first; i < last; i++)
		address_space.vmas[i].protection = protection;
	merge_between(first, last);
}
