/* The names that a program's functions go by in reports. Documentation/report.md has the rules. */
#ifndef LIB_FUNCTION_NAMES_H
#define LIB_FUNCTION_NAMES_H

#include <lib/elf.h>

/* Takes elf_functions()'s result, and reorders it. Returns the bytes that its table needs. */
size_t function_table_prepare(struct elf_function *functions, size_t count);

/* Fills the table with a symbol for each function, by address, and then with the new names. */
void function_table_fill(struct symbol *table, const struct elf_function *functions, size_t count);

#endif
