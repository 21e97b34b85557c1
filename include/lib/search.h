#ifndef LIB_SEARCH_H
#define LIB_SEARCH_H

#include <lib/types.h>

/*
 * How many entries of a sorted table start at or below `key`. Each entry begins with its u32 start.
 * Every key takes the same instructions, so that moving a function changes no deterministic run.
 */
static __always_inline u32 count_at_or_below(const void *table, u32 count, size_t size, u64 key)
{
	u32 first = 0;

	if (!count)
		return 0;
	for (; count > 1; count -= count / 2) {
		u32 half = count / 2;

		first += half & -(*(const u32 *)(table + (first + half) * size) <= key);
	}
	return first + (*(const u32 *)(table + first * size) <= key);
}

#endif
