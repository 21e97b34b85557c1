/* An array of symbols, by rising address. */
#ifndef LIB_SYMBOL_TABLE_H
#define LIB_SYMBOL_TABLE_H

#include <lib/format.h>
#include <lib/search.h>

/* The form of the kernel's own, which the build links in. */
struct ksym {
	u32 offset; /* from _text; the table is sorted by this */
	u32 size;
	u32 name; /* in ksym_names */
};

/* NULL if no symbol holds the address. */
static inline const struct symbol *find_symbol(const struct symbol *symbols, size_t count,
					       u64 address)
{
	return find_range(symbols, count, start, address);
}

#endif
