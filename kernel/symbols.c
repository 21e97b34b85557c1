/* Searches the table that the build links in. */
#include <lego/symbols.h>
#include <lib/search.h>

struct ksym {
	u32 offset; /* from _text; the table is sorted by this */
	u32 size;
	u32 name;
};

extern const u32 ksym_count;
extern const struct ksym ksym_table[];
extern const char ksym_names[];

bool (*user_symbol_lookup)(unsigned long address, struct symbol *symbol);

bool kernel_symbol_at(unsigned int index, struct symbol *symbol)
{
	const struct ksym *entry = &ksym_table[index];

	if (index >= ksym_count)
		return false;
	*symbol = (struct symbol){ ksym_names + entry->name, (unsigned long)_text + entry->offset,
				   entry->size };
	return true;
}

bool symbol_lookup(unsigned long address, struct symbol *symbol)
{
	unsigned long offset = address - (unsigned long)_text;
	const struct ksym *found;
	u32 low;

	if (is_user_code_address(address))
		return user_symbol_lookup && user_symbol_lookup(address, symbol);
	low = count_at_or_below(ksym_table, ksym_count, sizeof(*ksym_table), offset);
	found = &ksym_table[low ? low - 1 : 0];
	if (!low || offset - found->offset >= found->size)
		return false;
	return kernel_symbol_at(low - 1, symbol);
}
