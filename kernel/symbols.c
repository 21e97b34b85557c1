/* Searches the table that the build links in. */
#include <lego/mm.h>
#include <lego/sched.h>
#include <lego/symbols.h>
#include <lib/search.h>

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
	if (address >= USER_END ||
	    !symbol_lookup(user_code_address(current->program, address), function))
		return false;
	function->start = plain_address(function->start);
	return true;
}
