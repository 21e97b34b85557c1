/* The ELF reader, on a small program made here, and on damaged copies of it. */
#include "unit.h"

#include <elf.h>
#include <lib/function_names.h>

#define CODE 0x401000

static const char names[] = "\0main\0__libc_malloc\0malloc\0table";

static struct image {
	Elf64_Ehdr header;
	Elf64_Phdr segments[3];
	Elf64_Shdr sections[2];
	Elf64_Sym symbols[4];
	char names[sizeof(names)];
} image;

static struct elf_program program;

static void make_image(void)
{
	const unsigned char function = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);

	image = (struct image){
		.header = { .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, 1 },
			    .e_type = ET_EXEC,
			    .e_machine = EM_X86_64,
			    .e_entry = CODE + 16,
			    .e_phoff = offsetof(struct image, segments),
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_phnum = 3,
			    .e_shoff = offsetof(struct image, sections),
			    .e_shnum = 2 },
		.segments = { { PT_LOAD, PF_R | PF_X, 0, CODE, 0, 300, 300, 4096 },
			      { PT_LOAD, PF_R | PF_W, 300, CODE + 4396, 0, 20, 90000, 4096 },
			      { .p_type = PT_GNU_STACK } },
		.sections = { { .sh_type = SHT_SYMTAB,
				.sh_offset = offsetof(struct image, symbols),
				.sh_size = sizeof(image.symbols),
				.sh_link = 1 },
			      { .sh_offset = offsetof(struct image, names),
				.sh_size = sizeof(names) } },
		.symbols = { { 6, function, 0, 1, CODE + 100, 50 },
			     { 1, function, 0, 1, CODE + 16, 30 },
			     { 20, function, 0, 1, CODE + 100, 50 },
			     { 27, STT_OBJECT, 0, 1, CODE + 200, 8 } },
	};
	memcpy(image.names, names, sizeof(names));
}

static const char *parse(void)
{
	return elf_parse(&program, &image, sizeof(image), sizeof(image));
}

static struct symbol *table_of(size_t *count)
{
	struct elf_function *found = malloc(elf_functions(&program, NULL) * sizeof(*found) + 1);
	struct symbol *table;

	*count = elf_functions(&program, found);
	table = malloc(function_table_prepare(found, *count) + 1);
	function_table_fill(table, found, *count);
	free(found);
	return table;
}

static void reads_segments_and_functions(void **state)
{
	struct symbol *functions;
	size_t count;

	make_image();
	assert_null(parse());
	assert_int_equal(program.nr_segments, 2);
	assert_int_equal(program.segments[1].memory_size, 90000);
	assert_int_equal(program.headers_address, CODE + sizeof(Elf64_Ehdr));
	assert_int_equal(elf_functions(&program, NULL), 3);
	functions = table_of(&count);
	assert_int_equal(count, 2);
	assert_string_equal(find_symbol(functions, 2, CODE + 45)->name, "main");
	assert_string_equal(find_symbol(functions, 2, CODE + 100)->name, "malloc");
	assert_null(find_symbol(functions, 2, CODE + 46));
	assert_null(find_symbol(functions, 2, CODE));
	free(functions);
	image.header.e_type = ET_DYN;
	assert_null(parse());
	assert_int_equal(program.entry, ELF_PIE_BASE + CODE + 16);
}

static void a_symbol_with_no_size_runs_to_the_next(void **state)
{
	struct symbol *functions;
	size_t count;

	make_image();
	image.sections[1].sh_flags = SHF_EXECINSTR;
	image.sections[1].sh_addr = CODE + 90; /* and ends 33 bytes on */
	image.symbols[0] = (Elf64_Sym){ 6, STT_NOTYPE, 0, 1, CODE + 90, 0 };
	image.symbols[1] = (Elf64_Sym){ 1, STT_FUNC, 0, 1, CODE + 95, 10 };
	image.symbols[2] = (Elf64_Sym){ 20, STT_NOTYPE, 0, 1, CODE + 100, 0 };
	image.symbols[3] = (Elf64_Sym){ 27, STT_FUNC, 0, 1, CODE + 110, 0 };
	assert_null(parse());
	functions = table_of(&count);
	assert_int_equal(count, 3);
	assert_int_equal(find_symbol(functions, 3, CODE + 94)->size, 5);
	assert_string_equal(find_symbol(functions, 3, CODE + 104)->name, "main");
	assert_null(find_symbol(functions, 3, CODE + 105));
	assert_string_equal(find_symbol(functions, 3, CODE + 122)->name, "table");
	assert_null(find_symbol(functions, 3, CODE + 123));
	free(functions);
}

/* Profiles keep the program's number in the upper bits of a function's address. */
static void drops_functions_outside_the_program(void **state)
{
	make_image();
	image.symbols[0].st_value |= 1ULL << 48;
	image.symbols[1].st_size = U64_MAX;
	assert_null(parse());
	assert_int_equal(elf_functions(&program, NULL), 1);
}

#define assert_refused(change, reason) \
	(make_image(), image.change, assert_non_null(strstr(parse() ?: "", reason)))

static void refuses_with_a_reason(void **state)
{
	assert_refused(header.e_machine = EM_AARCH64, "another machine");
	assert_refused(header.e_type = ET_REL, "not a linked program");
	assert_refused(segments[1].p_offset = 299, "damaged");
	assert_refused(segments[1].p_vaddr = 0xffffffff80200000 + 300, "outside");
	assert_refused(segments[1].p_vaddr = CODE + 299, "damaged");
	assert_refused(segments[1].p_offset = -10, "damaged");
}

/* Each copy is allocated at its exact size, so that the sanitizer sees any read past it. */
static void stays_inside_a_damaged_file(void **state)
{
	int accepted = 0;

	make_image();
	for (int turn = 0; turn < 50000; turn++) {
		size_t size = turn % 4 ? sizeof(image) : 1 + random_below(sizeof(image));
		u8 *copy = memcpy(malloc(size), &image, size);
		struct symbol *functions;
		size_t count;

		for (int changes = random_below(4); changes--;)
			copy[random_below(size)] = turn % 2 ? random_u64() : 0xff;
		if (!elf_parse(&program, copy, size, size)) {
			accepted++;
			for (int i = 0; i < program.nr_segments; i++) {
				const struct elf_segment *segment = &program.segments[i];

				assert_true(!segment->file_size ||
					    segment->offset + segment->file_size <= size);
				assert_true(segment->address + segment->memory_size <=
					    ELF_ADDRESS_LIMIT);
			}
			for (functions = table_of(&count); count--;)
				assert_true(strlen(functions[count].name) < size);
			free(functions);
		}
		free(copy);
	}
	assert_in_range(accepted, 10000, 45000);
}

UNIT_MAIN(CASE(reads_segments_and_functions), CASE(drops_functions_outside_the_program),
	  CASE(a_symbol_with_no_size_runs_to_the_next), CASE(refuses_with_a_reason),
	  CASE(stays_inside_a_damaged_file))
