/* Names for addresses: the kernel's own table, and the running programs'. Safe in any context. */
#ifndef LEGO_SYMBOLS_H
#define LEGO_SYMBOLS_H

#include <lib/symbol_table.h>

extern char _text[], _etext[], lock_text_start[], lock_text_end[];

extern const u32 ksym_count;
extern const struct ksym ksym_table[];
extern const char ksym_names[];

/*
 * Processes reuse addresses, and load one library at several. So a profiler keeps a file's number in
 * the unused upper bits, and below it the address that the code has when the file is loaded alone.
 */
#define PROGRAM_SHIFT 48
#define MAX_CODE_RANGES 256
#define UNKNOWN_PROGRAM 1UL /* for code that is in no file */

/* A process's. Ranges change in place, with `end` 0 meanwhile, so that an NMI can read them. */
struct code_map {
	u64 count;
	struct code_range {
		unsigned long start, end, shift;
	} ranges[MAX_CODE_RANGES];
};

static __always_inline unsigned long user_code_address(const struct code_map *map, unsigned long ip)
{
	for (const struct code_range *range = map->ranges; range < map->ranges + map->count;
	     range++)
		if (ip >= range->start && ip < READ_ONCE(range->end))
			return ip + range->shift;
	return UNKNOWN_PROGRAM << PROGRAM_SHIFT | (ip & ((1UL << PROGRAM_SHIFT) - 1));
}

static inline bool is_user_code_address(unsigned long address)
{
	return (long)address >= 0;
}

/* Without the file's number. */
static inline unsigned long plain_address(unsigned long address)
{
	return is_user_code_address(address) ? address & ((1UL << PROGRAM_SHIFT) - 1) : address;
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
