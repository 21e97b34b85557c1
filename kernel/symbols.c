/* Searches the table that the build links in. */
#include <lego/mm.h>
#include <lego/sched.h>
#include <lego/symbols.h>
#include <lib/search.h>

const struct code_map no_user_code;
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

	if (is_user_code_address(address))
		return user_symbol_lookup && user_symbol_lookup(address, symbol);
	found = find_range(ksym_table, ksym_count, offset, offset);
	return found && kernel_symbol_at(found - ksym_table, symbol);
}

bool user_function_at(unsigned long address, struct symbol *function)
{
	unsigned long code = user_code_address(current->code, address);

	if (address >= USER_END || !symbol_lookup(code, function) || !function->size)
		return false;
	function->start += address - code;
	return true;
}
