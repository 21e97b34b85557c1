#include <lib/elf.h>
#include <lib/sort.h>
#include <lib/string.h>

#define EM_X86_64 62
#define REBUILD "; build it for x86-64 Linux"
#define DAMAGED "is a damaged or cut-off ELF file; copy or build it again"

enum {
	TYPE_EXECUTABLE = 2,
	TYPE_SHARED = 3
};
enum {
	HEADER_LOAD = 1,
	HEADER_INTERPRETER = 3,
	HEADER_STACK = 0x6474e551
};
enum {
	SECTION_SYMBOLS = 2,
	SECTION_EXPORTS = 11,
	SECTION_HOLDS_CODE = 4,
	BINDING_LOCAL = 0,
	SYMBOL_UNTYPED = 0,
	SYMBOL_FUNCTION = 2,
	SYMBOL_FILE = 4,
	SYMBOL_INDIRECT_FUNCTION = 10
};

struct elf64_ehdr {
	u8 magic[4], word_size, byte_order, version, abi, padding[8];
	u16 type, machine;
	u32 file_version;
	u64 entry, headers_offset, sections_offset;
	u32 flags;
	u16 size, header_size, nr_headers, section_size, nr_sections, names_section;
} __packed;

struct elf64_phdr {
	u32 type, flags;
	u64 offset, address, physical, file_size, memory_size, alignment;
} __packed;

struct elf64_shdr {
	u32 name, type;
	u64 flags, address, offset, size;
	u32 link, info;
	u64 alignment, entry_size;
} __packed;

struct elf64_sym {
	u32 name;
	u8 info, other;
	u16 section;
	u64 value, size;
} __packed;

/* NULL unless all of the range lies in the file. */
static const void *part_of(const struct elf_program *program, u64 offset, u64 size)
{
	return offset <= program->size && size <= program->size - offset ? program->file + offset :
									   NULL;
}

static const char *check_header(const struct elf_program *program)
{
	const struct elf64_ehdr *header = part_of(program, 0, sizeof(*header));

	if (program->size < 4 || memcmp(program->file, "\177ELF", 4))
		return "is not an ELF program" REBUILD;
	if (!header)
		return DAMAGED;
	if (header->word_size != 2 || header->byte_order != 1 || header->machine != EM_X86_64 ||
	    (header->abi != 0 && header->abi != 3))
		return "is for another machine or system" REBUILD;
	if (header->type != TYPE_EXECUTABLE && header->type != TYPE_SHARED)
		return "is not a linked program" REBUILD;
	if (header->header_size != ELF_PROGRAM_HEADER_SIZE ||
	    !part_of(program, header->headers_offset, header->nr_headers * ELF_PROGRAM_HEADER_SIZE))
		return DAMAGED;
	return NULL;
}

static bool in_program_addresses(const struct elf_program *program, u64 address, u64 size)
{
	return address < ELF_ADDRESS_LIMIT && size < ELF_ADDRESS_LIMIT &&
	       address + program->bias >= ELF_LOWEST_ADDRESS &&
	       address + program->bias + size <= ELF_ADDRESS_LIMIT;
}

static const char *add_segment(struct elf_program *program, const struct elf64_phdr *header)
{
	const struct elf_segment *last = &program->segments[max(program->nr_segments, 1) - 1];
	u64 address = header->address + program->bias;

	if (program->nr_segments == ELF_MAX_SEGMENTS)
		return "has more than 16 loadable segments, which is the limit";
	if (header->file_size > header->memory_size ||
	    (header->file_size && (header->offset > program->file_size ||
				   header->file_size > program->file_size - header->offset ||
				   (header->address - header->offset) % ELF_PAGE_SIZE)))
		return DAMAGED;
	if (!in_program_addresses(program, header->address, header->memory_size))
		return "loads outside a program's addresses" REBUILD;
	if (address < last->address + last->memory_size)
		return DAMAGED;
	program->segments[program->nr_segments++] =
		(struct elf_segment){ address, header->memory_size, header->offset,
				      header->file_size, header->flags & 7 };
	return NULL;
}

static void find_entry_and_headers(struct elf_program *program, u64 headers_offset)
{
	for (int i = 0; i < program->nr_segments; i++) {
		const struct elf_segment *segment = &program->segments[i];

		if (headers_offset - segment->offset < segment->file_size)
			program->headers_address =
				segment->address + headers_offset - segment->offset;
		program->has_entry |= segment->flags & ELF_EXECUTE &&
				      program->entry - segment->address < segment->memory_size;
	}
}

const char *elf_parse(struct elf_program *program, const void *file, size_t size, u64 file_size)
{
	const struct elf64_ehdr *header = file;
	const struct elf64_phdr *headers;
	const char *problem;

	*program = (struct elf_program){ .file = file, .size = size, .file_size = file_size };
	problem = check_header(program);
	if (problem)
		return problem;
	headers = part_of(program, header->headers_offset, 0);
	program->bias = header->type == TYPE_SHARED ? ELF_PIE_BASE : 0;
	program->entry = header->entry + program->bias;
	program->nr_headers = header->nr_headers;
	for (u32 i = 0; i < program->nr_headers && !problem; i++) {
		if (headers[i].type == HEADER_INTERPRETER) {
			program->interpreter_offset = headers[i].offset;
			program->interpreter_size = headers[i].file_size;
		} else if (headers[i].type == HEADER_STACK) {
			program->executable_stack = headers[i].flags & ELF_EXECUTE;
		} else if (headers[i].type == HEADER_LOAD && headers[i].memory_size) {
			problem = add_segment(program, &headers[i]);
		}
	}
	find_entry_and_headers(program, header->headers_offset);
	return problem;
}

static const struct elf64_shdr *sections_of(const struct elf_program *program,
					    const struct elf64_ehdr **header)
{
	*header = part_of(program, 0, sizeof(**header));
	return *header ? part_of(program, (*header)->sections_offset,
				 (*header)->nr_sections * sizeof(struct elf64_shdr)) :
			 NULL;
}

const void *elf_section(const struct elf_program *program, const char *name, size_t *size,
			u64 *address)
{
	const struct elf64_ehdr *header;
	const struct elf64_shdr *sections = sections_of(program, &header);
	size_t length = strlen(name) + 1;

	if (!sections || header->names_section >= header->nr_sections)
		return NULL;
	for (const struct elf64_shdr *section = sections; section < sections + header->nr_sections;
	     section++) {
		const char *found = part_of(
			program, sections[header->names_section].offset + section->name, length);

		if (found && !memcmp(found, name, length)) {
			*size = section->size;
			*address = section->address + program->bias;
			return part_of(program, section->offset, section->size);
		}
	}
	return NULL;
}

static size_t leading_underscores(const char *name)
{
	size_t count = 0;

	while (name[count] == '_')
		count++;
	return count;
}

/* Of a function's aliases, the one that people write comes first: malloc, not __libc_malloc. */
static int by_address_then_underscores(const void *left, const void *right)
{
	const struct elf_function *first = left, *second = right;
	const struct symbol *a = &first->symbol, *b = &second->symbol;

	return COMPARE(a->start, b->start)						   ?:
		       COMPARE(first->sizeless, second->sizeless)			   ?:
		       COMPARE(leading_underscores(a->name), leading_underscores(b->name)) ?:
		       COMPARE(strlen(a->name), strlen(b->name))			   ?:
		       strcmp(a->name, b->name);
}

/* A symbol with no size ends where the next begins; inside a function it is a mere label. */
static size_t sort_and_drop_aliases(struct elf_function *functions, size_t count)
{
	size_t kept = 0;

	sort(functions, count, sizeof(*functions), by_address_then_underscores);
	for (size_t i = 0; i < count; i++) {
		struct elf_function *last = &functions[kept - !!kept];
		u64 distance = functions[i].symbol.start - last->symbol.start;

		if (kept && distance < last->symbol.size) {
			if (!distance || (functions[i].sizeless && !last->sizeless))
				continue;
			if (last->sizeless)
				last->symbol.size = distance;
		}
		functions[kept++] = functions[i];
	}
	return kept;
}

/* 0 unless it names code. Assembly often gives no size, or no type: that runs to its section's end. */
static u64 code_size(const struct elf64_sym *entry, const struct elf64_shdr *sections,
		     u32 nr_sections)
{
	u8 type = entry->info & 0xf;
	bool typed = type == SYMBOL_FUNCTION || type == SYMBOL_INDIRECT_FUNCTION;
	const struct elf64_shdr *section;

	if (typed && entry->section && entry->size)
		return entry->size;
	if ((!typed && type != SYMBOL_UNTYPED) || entry->section >= nr_sections)
		return 0;
	section = &sections[entry->section];
	if (!(section->flags & SECTION_HOLDS_CODE) ||
	    entry->value - section->address >= section->size)
		return 0;
	return entry->size ?: section->address + section->size - entry->value;
}

size_t elf_functions(const struct elf_program *program, struct elf_function *functions)
{
	const struct elf64_ehdr *header;
	const struct elf64_shdr *sections = sections_of(program, &header);
	const struct elf64_shdr *table = NULL, *strings;
	const struct elf64_sym *entries;
	const char *names, *file = "";
	size_t count = 0;
	u32 object = 0;

	for (u32 i = 0; sections && i < header->nr_sections; i++)
		if ((sections[i].type == SECTION_SYMBOLS ||
		     (sections[i].type == SECTION_EXPORTS && !table)) &&
		    sections[i].link < header->nr_sections)
			table = &sections[i];
	if (!table)
		return 0;
	strings = &sections[table->link];
	entries = part_of(program, table->offset, table->size);
	names = part_of(program, strings->offset, strings->size);
	if (!entries || !names || !strings->size || names[strings->size - 1])
		return 0;
	for (size_t i = 0; i < table->size / sizeof(*entries); i++) {
		const struct elf64_sym *entry = &entries[i];
		const char *name = entry->name < strings->size ? names + entry->name : "";
		u64 size = code_size(entry, sections, header->nr_sections);
		bool is_static = entry->info >> 4 == BINDING_LOCAL && file[0];

		/* Each object file's local symbols follow the name of its source. */
		if ((entry->info & 0xf) == SYMBOL_FILE) {
			file = name;
			object++;
		}
		if (!size || !name[0] || !in_program_addresses(program, entry->value, size))
			continue;
		if (functions)
			functions[count] = (struct elf_function){
				.symbol = { name, entry->value + program->bias, size },
				.file = is_static ? file : "",
				.object = is_static ? object : 0,
				.sizeless = !entry->size
			};
		count++;
	}
	return functions ? sort_and_drop_aliases(functions, count) : count;
}
