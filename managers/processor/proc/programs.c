/* Programs and libraries by number, with their functions' names and their rules for unwinding. */
#include <asm/exact.h>
#include <lego/mm.h>
#include <lego/printk.h>
#include <lego/symbols.h>
#include <lego/user.h>
#include <lib/function_names.h>
#include <lib/string.h>
#include <lib/text.h>

#include "programs.h"

#define MAX_PROGRAMS 4095

/* It stays known for the whole boot, since profiles keep its addresses. */
struct program {
	char path[PATH_SIZE];
	struct elf_program elf;
	struct cpio_file symbols;

	unsigned long number;
	struct symbol *functions;
	size_t nr_functions;
	struct eh_frame frames;
	char unnamed[64]; /* for a library's code that has no symbol; else empty */
};

/* Only added to, before a job starts, so that no program's time holds that. 0 is not used. */
static struct program *programs[MAX_PROGRAMS + 1];
static unsigned long last_number = UNKNOWN_PROGRAM;

static const struct program *program_by_number(unsigned long number)
{
	return number <= MAX_PROGRAMS ? READ_ONCE(programs[number]) : NULL;
}

const char *user_program_path(unsigned int number)
{
	const struct program *program = program_by_number(number);

	return program ? program->path : number == UNKNOWN_PROGRAM ? "[anon]" : NULL;
}

static bool look_up_function(unsigned long address, struct symbol *symbol)
{
	const struct program *program = program_by_number(address >> PROGRAM_SHIFT);
	unsigned long tag = address - plain_address(address);
	const struct symbol *found =
		program ? find_symbol(program->functions, program->nr_functions, address - tag) :
			  NULL;

	if (found)
		*symbol = (struct symbol){ found->name, tag | found->start, found->size };
	else if (program && program->unnamed[0])
		*symbol = (struct symbol){ program->unnamed, tag | PAGE_SIZE, 0 };
	return found || (program && program->unnamed[0]);
}

/* One word, so that it needs no lock. Its place in the table is the rest of the address. */
union known_rule {
	u64 word;
	struct {
		u32 program : 12, page : 20;
		u32 exists : 1, from_bp : 1, outermost : 1, is_signal : 1, offset : 16;
		s32 saved_bp : 12;
	};
};

/* Reading a rule from the file takes a thousand instructions, and a sample needs one a frame. */
static bool rule_for(unsigned long code, struct eh_rule *rule)
{
	static u64 known_rules[PAGE_SIZE];
	const struct program *program = program_by_number(code >> PROGRAM_SHIFT);
	u64 at = program ? plain_address(code) - program->frames.base : U64_MAX;
	union known_rule known = { READ_ONCE(known_rules[at % PAGE_SIZE]) };
	bool exists;

	if (at > U32_MAX)
		return false;
	if (known.program == program->number && known.page == at / PAGE_SIZE) {
		*rule = (struct eh_rule){ known.from_bp, known.outermost, known.is_signal,
					  known.offset, known.saved_bp };
		return known.exists;
	}
	*rule = (struct eh_rule){ .offset = 0 };
	exists = eh_rule_at(&program->frames, plain_address(code), rule);
	known = (union known_rule){ .program = program->number,
				    .page = at / PAGE_SIZE,
				    .exists = exists,
				    .from_bp = rule->from_bp,
				    .outermost = rule->outermost,
				    .is_signal = rule->is_signal,
				    .offset = rule->offset,
				    .saved_bp = rule->saved_bp };
	if (known.offset == rule->offset && known.saved_bp == rule->saved_bp)
		WRITE_ONCE(known_rules[at % PAGE_SIZE], known.word);
	return exists;
}

bool user_unwind_rule_at(unsigned long address, struct eh_rule *rule)
{
	return address < USER_END && rule_for(user_code_address(current->code, address), rule);
}

bool user_code_is_outermost(unsigned long address)
{
	struct eh_rule rule;

	return rule_for(address, &rule) && rule.outermost;
}

bool program_read_code(unsigned long code, unsigned long *value)
{
	const struct program *program = program_by_number(code >> PROGRAM_SHIFT);

	for (int i = 0; program && i < program->elf.nr_segments; i++) {
		const struct elf_segment *segment = &program->elf.segments[i];
		u64 at = plain_address(code) - segment->address;

		if (at < segment->file_size && segment->file_size - at >= sizeof(*value))
			return memcpy(value, program->elf.file + segment->offset + at,
				      sizeof(*value));
	}
	return false;
}

static void read_functions(struct program *program)
{
	struct elf_program source = program->elf;
	struct elf_function *found;

	if (program->symbols.data) {
		source.file = program->symbols.data;
		source.size = program->symbols.size;
	}
	found = kmalloc(elf_functions(&source, NULL) * sizeof(*found));
	program->nr_functions = found ? elf_functions(&source, found) : 0;
	program->functions =
		found ? kmalloc(function_table_prepare(found, program->nr_functions)) : NULL;
	if (program->functions) {
		function_table_fill(program->functions, found, program->nr_functions);
	} else {
		program->nr_functions = 0;
		pr_warn("%s has more symbols than the processor has memory for, and goes without\n",
			program->path);
	}
	kfree(found);
}

static void read_frames(struct program *program)
{
	struct eh_frame *frames = &program->frames;

	frames->data = elf_section(&program->elf, ".eh_frame", &frames->size, &frames->address);
	frames->base = program->elf.segments[0].address;
	if (!frames->data)
		return;
	eh_frame_index(frames);
	frames->entries = kmalloc(frames->count * sizeof(*frames->entries));
	if (frames->entries)
		eh_frame_index(frames);
	else
		frames->count = 0;
}

static void load(struct program *program)
{
	const char *name = base_name(program->path);

	/* Several installed files' unnamed code must not share one row. */
	if (name > program->path + 1)
		format(program->unnamed, sizeof(program->unnamed), "[%.60s]", name);
	read_functions(program);
	read_frames(program);
	program->number = ++last_number;
	user_symbol_lookup = look_up_function;
	__atomic_store_n(&programs[program->number], program, __ATOMIC_RELEASE);
	exact_program(program->path, program->functions, program->nr_functions,
		      program->number << PROGRAM_SHIFT | program->elf.bias);
}

unsigned long program_code_at(const struct inode *inode, u64 offset)
{
	const struct program *program = READ_ONCE(inode->program);
	unsigned long code = 0;

	for (int i = 0; program && i < program->elf.nr_segments && !code; i++) {
		const struct elf_segment *segment = &program->elf.segments[i];

		if (segment->flags & ELF_EXECUTE && offset < segment->offset + segment->file_size)
			code = (program->number << PROGRAM_SHIFT) + segment->address + offset -
			       segment->offset;
	}
	return code;
}

void program_add(struct inode *inode, const struct cpio_file *symbols)
{
	struct program *program = NULL;
	struct elf_program elf;

	if (!inode->path || elf_parse(&elf, inode->original, inode->size, inode->size) ||
	    !elf.nr_segments)
		return;
	for (unsigned long number = UNKNOWN_PROGRAM + 1; number <= last_number; number++)
		program = programs[number]->elf.file == elf.file ? programs[number] : program;
	if (!program && last_number < MAX_PROGRAMS && (program = kzalloc(sizeof(*program)))) {
		program->elf = elf;
		program->symbols = symbols ? *symbols : program->symbols;
		format(program->path, sizeof(program->path), "%s", inode->path);
		make_printable(program->path);
		load(program);
	}
	inode->program = program;
}
