/* An array of symbols, by rising address. */
#ifndef LIB_SYMBOL_TABLE_H
#define LIB_SYMBOL_TABLE_H

#include <lib/format.h>

/* NULL if no symbol holds the address. */
static inline const struct symbol *find_symbol(const struct symbol *symbols, size_t count,
					       u64 address)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (symbols[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address - symbols[low - 1].start < symbols[low - 1].size ? &symbols[low - 1] :
										 NULL;
}

#endif
