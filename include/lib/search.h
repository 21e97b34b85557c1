#ifndef LIB_SEARCH_H
#define LIB_SEARCH_H

#include <lib/types.h>

/*
 * How many entries of a table, sorted by `member`, have it at or below `key`. Every key takes the
 * same instructions, so that moving a function changes no deterministic run.
 */
#define count_at_or_below(table, count, member, key)                                      \
	({                                                                                \
		size_t first__ = 0, left__ = (count);                                     \
		u64 key__ = (key);                                                        \
                                                                                          \
		for (size_t half__; (half__ = left__ / 2); left__ -= half__)              \
			first__ += half__ & -((table)[first__ + half__].member <= key__); \
		left__ ? first__ + ((table)[first__].member <= key__) : 0;                \
	})

/* The entry whose range, from `member` for `size` bytes, holds the address; or NULL. */
#define find_range(table, count, member, address)                                      \
	({                                                                             \
		size_t below__ = count_at_or_below(table, count, member, address);     \
		__typeof__(&(table)[0]) at__ = below__ ? &(table)[below__ - 1] : NULL; \
                                                                                       \
		at__ && (address)-at__->member < at__->size ? at__ : NULL;             \
	})

#endif
