/* Reads x86-64 Linux programs and libraries in place. Nothing in the file is trusted. */
#ifndef LIB_ELF_H
#define LIB_ELF_H

#include <lib/symbol_table.h>

#define ELF_MAX_SEGMENTS 16
#define ELF_PIE_BASE 0x555555554000ULL
#define ELF_LOWEST_ADDRESS 0x10000ULL
#define ELF_ADDRESS_LIMIT 0x7f0000000000ULL
#define ELF_PAGE_SIZE 4096
#define ELF_PROGRAM_HEADER_SIZE 56

enum {
	ELF_EXECUTE = 1,
	ELF_WRITE = 2,
	ELF_READ = 4
};

/* Segments are in rising order and do not overlap, though two may share a page. */
struct elf_segment {
	u64 address, memory_size;
	u64 offset, file_size;
	u32 flags;
};

/* Addresses include the bias. */
struct elf_program {
	const u8 *file;
	size_t size; /* of what is at `file`, which may be only its start */
	u64 file_size;
	u64 interpreter_offset, interpreter_size; /* of its path in the file; 0 if it is static */
	u64 bias, entry;
	u64 headers_address; /* of the program headers; 0 if they are not loaded */
	u32 nr_headers;
	bool executable_stack, has_entry;
	int nr_segments;
	struct elf_segment segments[ELF_MAX_SEGMENTS];
};

struct elf_function {
	struct symbol symbol;
	const char *file; /* of a static function; else empty */
	u32 object;	  /* of a static function, from 1 in the order of linking */
	bool sizeless;	  /* the file gives no size, so it runs up to the next symbol */

	/* For function_names.c: */
	bool suspect;
	u16 seen, seen_twice;
	u32 place; /* by address */
	u64 stem;  /* a hash of the name without a clone's suffix */
	u32 copy;  /* if it has namesakes: 1, or 2, ... for the later ones of a file of one name */
};

/* Returns NULL, or why the file cannot be run and what to do, to follow the file's name. */
const char *elf_parse(struct elf_program *program, const void *file, size_t size, u64 file_size);

/* The section's bytes, or NULL. *address includes the bias. */
const void *elf_section(const struct elf_program *program, const char *name, size_t *size,
			u64 *address);

/*
 * Fills in the program's functions, by address, with one name for each address. Returns how many.
 * With NULL it returns the room to make. Names point into the file, which may be one that has
 * only the program's symbols. A stripped file gives the functions that it exports.
 */
size_t elf_functions(const struct elf_program *program, struct elf_function *functions);

#endif
