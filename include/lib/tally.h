/*
 * Counts per key in a hash table of fixed size, with one writer. Adding never allocates and takes
 * bounded time; what does not fit is counted in `lost`.
 */
#ifndef LIB_TALLY_H
#define LIB_TALLY_H

#include <lib/types.h>

struct tally_entry {
	u64 key;
	u64 count; /* 0 in a free entry */
};

struct tally {
	struct tally_entry *entries;
	u32 capacity; /* a power of two */
	u64 lost;
};

void tally_add(struct tally *tally, u64 key, u64 count);
void tally_clear(struct tally *tally);

/* Moves the used entries to the front, by falling count, and returns how many. Clear it next. */
u32 tally_rank(struct tally *tally);

#endif
