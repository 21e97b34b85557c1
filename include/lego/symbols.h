/* Names for addresses: the kernel's own table, and the running programs'. Safe in any context. */
#ifndef LEGO_SYMBOLS_H
#define LEGO_SYMBOLS_H

#include <lib/symbol_table.h>

extern char _text[], _etext[], lock_text_start[], lock_text_end[];

extern const u32 ksym_count;
extern const struct ksym ksym_table[];
extern const char ksym_names[];

/* Programs reuse addresses, so a profiler keeps the program's number in the unused upper bits. */
#define PROGRAM_SHIFT 48

static inline unsigned long user_code_address(unsigned int program, unsigned long ip)
{
	return (unsigned long)program << PROGRAM_SHIFT | (ip & ((1UL << PROGRAM_SHIFT) - 1));
}

static inline bool is_user_code_address(unsigned long address)
{
	return (long)address >= 0;
}

/* The address as the CPU saw it. */
static inline unsigned long plain_address(unsigned long address)
{
	return is_user_code_address(address) ? user_code_address(0, address) : address;
}

static inline bool is_kernel_text(unsigned long address)
{
	return address >= (unsigned long)_text && address < (unsigned long)_etext;
}

static inline bool in_lock_text(unsigned long address)
{
	return address >= (unsigned long)lock_text_start && address < (unsigned long)lock_text_end;
}

/* Finds the function or variable that holds a kernel address or a user_code_address(). */
bool symbol_lookup(unsigned long address, struct symbol *symbol);

/* The same for the current thread's program, with addresses as the CPU sees them. */
bool user_function_at(unsigned long address, struct symbol *function);

/* The kernel's symbols, by rising address. False past the last. */
bool kernel_symbol_at(unsigned int index, struct symbol *symbol);

/* Set by the processor manager. */
extern bool (*user_symbol_lookup)(unsigned long address, struct symbol *symbol);

#endif
