#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <lib/symbol_table.h>

#include "code.h"
#include "guest.h"

#define LONGEST_NAME 4096
#define COLD ".cold"

struct list objects, functions, blocks;
struct block no_block;

/* As in include/lego/symbols.h. */
#define PROGRAM_SHIFT 48
#define UNKNOWN_PROGRAM 1ULL
#define PROGRAMS (1 << 15)
struct code_range {
	u64 start, end, shift;
};

/* Most of the files that the kernel knows never run, so each is read when it first does. */
static struct program {
	u64 path, symbols, count, bias;
	struct object *object;
} programs[PROGRAMS];

static struct object *kernel;
static struct table known_blocks;

static struct object *new_object(char *path, size_t room, const char *unnamed)
{
	struct object *object = allocate(sizeof(*object));

	*object = (struct object){ .id = objects.count, .path = path };
	object->functions = allocate(room * sizeof(*object->functions));
	object->unnamed =
		(struct function){ .is_stub = true, .name = strdup(unnamed), .object = object };
	list_add(&objects, object);
	return object;
}

static void add_function(struct object *object, u64 start, u64 size, u64 name)
{
	object->functions[object->nr_functions++] = (struct function){
		.is_stub = start == layout.vector_stubs,
		.start = start,
		.size = size,
		.name = guest_string(name, LONGEST_NAME),
		.object = object,
	};
}

void code_init(void)
{
	u32 count = guest(u32, layout.symbol_count);
	const struct ksym *symbols = guest_at(layout.symbols, count * sizeof(*symbols));

	kernel = new_object(strdup("vmImage"), count, "[kernel]");
	for (u32 i = 0; i < count && layout.text + symbols[i].offset < layout.text_end; i++)
		add_function(kernel, layout.text + symbols[i].offset, symbols[i].size,
			     layout.symbol_names + symbols[i].name);
}

/* The kernel has read the names already, so they are those of its own tables. */
static struct object *read_program(u64 path_address, u64 table, u64 count, u64 bias)
{
	const struct symbol *symbols = count ? guest_at(table, count * sizeof(*symbols)) : NULL;
	u64 tag = bias - plain_address(bias);
	struct object *program =
		new_object(guest_string(path_address, LONGEST_NAME), count, "[user]");
	const char *name = strrchr(program->path, '/');

	/* Several installed files' unnamed code must not share one row. */
	if (name > program->path) {
		program->unnamed.name = allocate(strlen(name) + sizeof("[]"));
		sprintf(program->unnamed.name, "[%s]", name + 1);
	}
	program->bias = plain_address(bias);
	for (u64 i = 0; i < count; i++)
		add_function(program, tag | symbols[i].start, symbols[i].size,
			     (u64)symbols[i].name);
	return program;
}

void code_load_program(u64 path, u64 symbols, u64 count, u64 bias)
{
	programs[bias >> PROGRAM_SHIFT & (PROGRAMS - 1)] =
		(struct program){ path, symbols, count, bias, NULL };
}

u64 plain_address(u64 address)
{
	return in_kernel(address) ? address : address & ((1ULL << PROGRAM_SHIFT) - 1);
}

static u64 code_map_of(int cpu)
{
	return guest(u64,
		     guest(u64, guest_per_cpu(layout.current_thread, cpu)) + layout.thread_code);
}

u64 code_first_address(int cpu)
{
	return code_address(guest(struct code_range, code_map_of(cpu) + sizeof(u64)).start, cpu);
}

u64 code_address(u64 address, int cpu)
{
	u64 map, count;

	if (in_kernel(address))
		return address;
	map = code_map_of(cpu);
	count = guest(u64, map);
	for (u64 i = 0; i < count; i++) {
		struct code_range range =
			guest(struct code_range, map + sizeof(count) + i * sizeof(range));

		if (address >= range.start && address < range.end)
			return address + range.shift;
	}
	return UNKNOWN_PROGRAM << PROGRAM_SHIFT | plain_address(address);
}

static struct object *object_at(u64 address)
{
	struct program *program = &programs[address >> PROGRAM_SHIFT & (PROGRAMS - 1)];

	if (in_kernel(address))
		return kernel;
	if (!program->object)
		program->object = program->path ? read_program(program->path, program->symbols,
							       program->count, program->bias) :
						  new_object(strdup("[anon]"), 0, "[user]");
	return program->object;
}

/* The compiler moves a function's unlikely paths to NAME.cold, which is NAME.cold@FILE for some. */
static struct function *whole_of(struct function *part)
{
	const char *cold = strstr(part->name, COLD);
	struct object *object = part->object;

	for (size_t i = 0; cold && i < object->nr_functions; i++) {
		const char *name = object->functions[i].name;
		size_t stem = cold - part->name;

		if (!strncmp(name, part->name, stem) &&
		    !strcmp(name + stem, strchr(cold, '@') ?: ""))
			return &object->functions[i];
	}
	return part;
}

struct function *function_at(u64 address)
{
	struct object *object = object_at(address);
	struct function *function =
		find_range(object->functions, object->nr_functions, start, address) ?:
			&object->unnamed;

	function->whole = function->whole ?: whole_of(function);
	function = function->whole;
	if (!function->id) {
		list_add(&functions, function);
		function->id = functions.count;
	}
	return function;
}

struct block *block_at(u64 address, const u8 *sizes, u32 count, u32 length, enum ending ending,
		       bool spins)
{
	struct function *function = function_at(address);
	u64 shape = (u64)function->id << 32 | length << 8 | ending << 1 | spins, end = address;
	struct block **slot, *block;

	for (u32 i = 0; i < count; i++) {
		shape = (shape ^ shape >> 29) * 0xbf58476d1ce4e5b9ULL + sizes[i];
		end += sizes[i];
	}
	slot = (struct block **)table_slot(&known_blocks, address + 1, shape);
	if (*slot)
		return *slot;
	*slot = block = allocate(sizeof(*block) + count);
	*block = (struct block){ .function = function,
				 .next = ending > END_INDIRECT_JUMP || spins ? NULL : function,
				 .length = length,
				 .ending = ending,
				 .spins = spins,
				 .address = address,
				 .end = end,
				 .id = blocks.count + 1,
				 .nr_instructions = count };
	memcpy(block->sizes, sizes, count);
	list_add(&blocks, block);
	return block;
}

struct block *block_of_instruction(u64 address)
{
	return block_at(address, (const u8[]){ 1 }, 1, 0, END_PLAIN, false);
}

struct block *block_before(const struct block *block, u64 address)
{
	u32 count = 0;

	for (u64 at = block->address; at < address; count++)
		at += block->sizes[count];
	return count ? block_at(block->address, block->sizes, count, count, END_PLAIN, false) :
		       block_of_instruction(address);
}
