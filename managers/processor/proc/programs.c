/* The programs that have been run, by number, and the names of their functions. */
#include <lego/files.h>
#include <lego/mm.h>
#include <lego/symbols.h>
#include <lego/user.h>
#include <lib/function_names.h>
#include <lib/text.h>

#include "process.h"

#define MAX_PROGRAMS 255

/* Only added to, by one `run` at a time. Number 0 is not used. */
static struct program *programs[MAX_PROGRAMS + 1];

static const struct program *program_by_number(unsigned long number)
{
	return number <= MAX_PROGRAMS ? READ_ONCE(programs[number]) : NULL;
}

const char *user_program_path(unsigned int number)
{
	const struct program *program = program_by_number(number);

	return program ? program->path : NULL;
}

static bool look_up_function(unsigned long address, struct symbol *symbol)
{
	const struct program *program = program_by_number(address >> PROGRAM_SHIFT);
	const struct symbol *found = program ?
					     find_symbol(program->functions, program->nr_functions,
							 plain_address(address)) :
					     NULL;

	if (found)
		*symbol = (struct symbol){ found->name,
					   user_code_address(program->number, found->start),
					   found->size };
	return found;
}

/* For a stripped program the launcher brings the symbols of its .gnu_debuglink file. */
static bool read_functions(struct program *program, const char *file_name)
{
	struct elf_program source = program->elf;
	char path[PATH_SIZE + 16];
	struct elf_function *found;
	struct cpio_file symbols;

	format(path, sizeof(path), ".symbols/%s", file_name);
	if (initrd_find(path, &symbols)) {
		source.file = symbols.data;
		source.size = symbols.size;
	}
	found = kmalloc(elf_functions(&source, NULL) * sizeof(*found));
	if (!found)
		return false;
	program->nr_functions = elf_functions(&source, found);
	program->functions = kmalloc(function_table_prepare(found, program->nr_functions));
	if (program->functions)
		function_table_fill(program->functions, found, program->nr_functions);
	kfree(found);
	return program->functions;
}

static const char *read_program(struct program *program, const struct cpio_file *file)
{
	const char *problem = elf_parse(&program->elf, file->data, file->size);

	if (problem)
		return problem;
	if (!read_functions(program, file->name))
		return "has more symbols than the processor has memory for; strip it";
	format(program->path, sizeof(program->path), "/%s", file->name);
	make_printable(program->path);
	return NULL;
}

const struct program *program_load(struct output *out, const char *path)
{
	const char *problem = "cannot be loaded: the processor is out of memory";
	struct program *program;
	struct cpio_file file;
	unsigned int number;

	if (!initrd_find(path, &file)) {
		fail(out, "no program '%.200s' on the processor; bring it along with --file", path);
		return NULL;
	}
	for (number = 1; program_by_number(number); number++)
		if (programs[number]->elf.file == file.data)
			return programs[number];
	program = kzalloc(sizeof(*program));
	if (number > MAX_PROGRAMS)
		problem = "cannot be loaded: one boot runs at most 255 different programs";
	else if (program)
		problem = read_program(program, &file);
	if (problem) {
		fail(out, "%.200s %s", path, problem);
		kfree(program);
		return NULL;
	}
	program->number = number;
	user_symbol_lookup = look_up_function;
	__atomic_store_n(&programs[number], program, __ATOMIC_RELEASE);
	return program;
}
