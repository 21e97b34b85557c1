#include <stdlib.h>
#include <string.h>

#include <lib/symbol_table.h>

#include "code.h"
#include "guest.h"

#define LONGEST_NAME 4096
#define COLD ".cold"

struct list objects, functions, blocks;
struct block no_block;

static struct object *kernel, *program;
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

	program = kernel = new_object(strdup("vmImage"), count, "[kernel]");
	for (u32 i = 0; i < count && layout.text + symbols[i].offset < layout.text_end; i++)
		add_function(kernel, layout.text + symbols[i].offset, symbols[i].size,
			     layout.symbol_names + symbols[i].name);
}

/* The kernel has read the names already, so they are those of its own tables. */
void code_load_program(u64 path_address, u64 table, u64 count, u64 bias)
{
	const struct symbol *symbols = count ? guest_at(table, count * sizeof(*symbols)) : NULL;
	char *path = guest_string(path_address, LONGEST_NAME);

	list_for_each(program, objects) {
		if (!strcmp(program->path, path)) {
			free(path);
			return;
		}
	}
	program = new_object(path, count, "[user]");
	program->bias = bias;
	for (u64 i = 0; i < count; i++)
		add_function(program, symbols[i].start, symbols[i].size, (u64)symbols[i].name);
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
	struct object *object = in_kernel(address) ? kernel : program;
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
