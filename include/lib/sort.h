/* Sorting in place, with no allocation and no recursion. */
#ifndef LIB_SORT_H
#define LIB_SORT_H

#include <lib/types.h>

void sort(void *base, size_t count, size_t size, int (*compare)(const void *, const void *));

/* Rising order, by radix, for long runs of samples. scratch must hold count values too. */
void sort_u32(u32 *values, u32 *scratch, size_t count);

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
