/* An array of symbols, by rising address. */
#ifndef LIB_SYMBOL_TABLE_H
#define LIB_SYMBOL_TABLE_H

#include <lib/format.h>
#include <lib/search.h>

/* NULL if no symbol holds the address. */
static inline const struct symbol *find_symbol(const struct symbol *symbols, size_t count,
					       u64 address)
{
	return find_range(symbols, count, start, address);
}

#endif
