/* Which data a miss falls on, a variable or what one call has allocated; and which code makes it. */
#define _GNU_SOURCE
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "guest.h"
#include "pages.h"

#define STACK_AREA (0x7ffffffff000ULL - (128 << 20))
#define MMAP_AREA 0x7f0000000000ULL
#define NO_ARGUMENT (-1)

enum {
	RAX,
	RSP = 4,
	RSI = 6,
	RDI
};

/* One with a name, or else one for a place in the code. */
struct culprit {
	u32 id;
	const char *name;
	u64 code, misses, misses_in_phase;
};

struct extent {
	u64 start, end;
	struct culprit *culprit;
};

static const struct allocator {
	const char *name;
	int size, count; /* registers */
} allocators[] = {
	{ "malloc", RDI, NO_ARGUMENT },	  { "calloc", RSI, RDI },
	{ "realloc", RSI, NO_ARGUMENT },  { "aligned_alloc", RSI, NO_ARGUMENT },
	{ "memalign", RSI, NO_ARGUMENT }, { "mmap", RSI, NO_ARGUMENT },
	{ "mmap64", RSI, NO_ARGUMENT },	  { "Znwm", RDI, NO_ARGUMENT },
	{ "Znam", RDI, NO_ARGUMENT },
};

static struct list culprits, sites, programs;
static struct table culprit_by_key, site_by_code;

/* Markers cut the run into phases. */
static FILE *ended_phases;
static char *phase_name, *phases_text;
static size_t phases_size;

struct variables {
	char *path;
	void *tree;
};

static int compare_extents(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct culprit *find_or_add(struct list *list, struct table *table, const char *name,
				   u64 code)
{
	struct culprit **slot = (struct culprit **)table_slot(table, code + 1, (u64)name);

	if (!*slot) {
		*slot = allocate(sizeof(**slot));
		**slot = (struct culprit){ list->count + 1, name, code, 0, 0 };
		list_add(list, *slot);
	}
	return *slot;
}

/* No call of free is watched: what is allocated takes the place of what was there. */
static void add_extent(void **tree, u64 start, u64 size, struct culprit *culprit)
{
	struct extent *extent = allocate(sizeof(*extent)), *old;

	*extent = (struct extent){ start, start + size, culprit };
	while ((old = *(struct extent **)tsearch(extent, tree, compare_extents)) != extent) {
		tdelete(old, tree, compare_extents);
		free(old);
	}
}

static struct culprit *culprit_at(void *const *tree, u64 address)
{
	struct extent **found =
		tfind(&(struct extent){ address, address + 1, NULL }, tree, compare_extents);

	return found ? (*found)->culprit : NULL;
}

/* A line is a program's path, or a variable of the last one: its address, size and name. */
void objects_read_variables(const char *path)
{
	FILE *file = fopen(path, "r");
	struct variables *program = NULL;
	char *line = NULL, *name;
	u64 start, size;

	while (file && getline(&line, &(size_t){ 0 }, file) > 0) {
		*strchrnul(line, '\n') = 0;
		if (line[0] == '/') {
			list_add(&programs, program = allocate(sizeof(*program)));
			program->path = strdup(line);
		} else if (program && sscanf(line, "%llx %llx %ms", &start, &size, &name) == 3 &&
			   size) {
			add_extent(&program->tree, start, size,
				   find_or_add(&culprits, &culprit_by_key, name, 0));
		}
		free(line);
		line = NULL;
	}
	free(line);
	if (file)
		fclose(file);
}

/* A container's memory belongs to the line that uses the container. */
static bool is_of_std(const char *name)
{
	return !strncmp(name, "_Z", 2) && !strncmp(name + 2 + strspn(name + 2, "NK"), "St", 2);
}

static void on_allocator(unsigned int vcpu, void *data)
{
	const struct allocator *allocator = data;
	const u64 *registers = guest_registers();
	struct open_allocation *open = &now.thread->allocation;
	const struct frame *frame = now.thread->top;

	/* One that another has called is part of that. */
	if (*now.paused || !registers || open->stack)
		return;
	while (frame->kind == FRAME_TAIL)
		frame--;
	if (frame->kind != FRAME_CALL)
		return;
	*open = (struct open_allocation){ registers[RSP], frame->return_address,
					  frame->return_address, registers[allocator->size] };
	open->size *= allocator->count == NO_ARGUMENT ? 1 : registers[allocator->count];
	for (frame--; frame->kind <= FRAME_TAIL && is_of_std(frame->function->name); frame--)
		open->site = frame->kind == FRAME_CALL ? frame->return_address : open->site;
}

void objects_check_return(const u64 *registers)
{
	struct open_allocation *open = &now.thread->allocation;
	u64 start = registers[RAX];

	if (registers[RSP] <= open->stack)
		return;
	open->stack = 0;
	if (now.last->address == open->return_address && start && !in_kernel(start) &&
	    start + open->size > start)
		add_extent(
			&space_at(guest(u64, now.thread->address + layout.thread_mm))->allocations,
			start, open->size,
			find_or_add(&culprits, &culprit_by_key, NULL, open->site - 1));
}

void objects_watch(struct qemu_plugin_tb *tb, const struct block *block)
{
	const char *name = block->function->name + strspn(block->function->name, "_");

	if (block->address != block->function->start)
		return;
	name += strncmp(name, "libc_", strlen("libc_")) ? 0 : strlen("libc_");
	for (size_t i = 0; i < ARRAY_SIZE(allocators); i++)
		if (!strcmp(name, allocators[i].name))
			qemu_plugin_register_vcpu_tb_exec_cb(
				tb, on_allocator, QEMU_PLUGIN_CB_NO_REGS, (void *)&allocators[i]);
}

static void copy_extent(const void *node, VISIT visit, void *child)
{
	const struct extent *extent = *(struct extent *const *)node;

	if (visit == postorder || visit == leaf)
		add_extent(&((struct space *)child)->allocations, extent->start,
			   extent->end - extent->start, extent->culprit);
}

void objects_inherit(struct space *child, const struct space *parent)
{
	twalk_r(parent->allocations, copy_extent, child);
}

void objects_forget(struct space *space)
{
	tdestroy(space->allocations, free);
}

/* A process's first range of code is its program's, which is at the addresses of its symbols. */
static struct culprit *variable_at(u64 address)
{
	const char *path = function_at(code_first_address(now.cpu))->object->path;
	const struct variables *program;

	list_for_each(program, programs)
		if (!strcmp(program->path, path))
			return culprit_at(&program->tree, address);
	return NULL;
}

static void count(struct culprit *culprit)
{
	culprit->misses += counts_misses;
	culprit->misses_in_phase += counts_misses;
}

u32 object_missed(const struct exact_miss *miss)
{
	u64 own_space = guest(u64, now.thread->address + layout.thread_mm);
	const char *rest = miss->space != own_space    ? "[files and code]" :
			   miss->touched >= STACK_AREA ? "[stack]" :
			   miss->touched >= MMAP_AREA  ? "[other mappings]" :
							 "[other heap and data]";
	struct culprit *culprit = !miss->rows ? NULL :
				  culprit_at(&space_at(own_space)->allocations, miss->touched) ?:
						variable_at(miss->touched);

	culprit = culprit ?: find_or_add(&culprits, &culprit_by_key, rest, 0);
	count(culprit);
	count(find_or_add(&sites, &site_by_code, NULL, miss->code));
	return culprit->id;
}

static void write_list(FILE *file, const char *kind, const struct list *list, bool of_phase)
{
	struct culprit *culprit;

	list_for_each(culprit, *list) {
		u64 misses = of_phase ? culprit->misses_in_phase : culprit->misses;
		const struct function *function =
			culprit->name || !misses ? NULL : function_at(culprit->code);

		if (function)
			fprintf(file, "%s %u %llu %llu %s %s\n", kind, culprit->id, misses,
				plain_address(culprit->code) - function->object->bias,
				function->name, function->object->path);
		else if (misses)
			fprintf(file, "named %u %llu %s\n", culprit->id, misses, culprit->name);
		if (of_phase)
			culprit->misses_in_phase = 0;
	}
}

static void write_phase(FILE *file)
{
	fprintf(file, "phase %s\n", phase_name ?: "[start]");
	write_list(file, "allocated", &culprits, true);
	write_list(file, "site", &sites, true);
}

void objects_begin_phase(char *name)
{
	ended_phases = ended_phases ?: open_memstream(&phases_text, &phases_size);
	if (!ended_phases)
		die("out of memory");
	write_phase(ended_phases);
	free(phase_name);
	phase_name = name;
}

void objects_reset(void)
{
	struct culprit *culprit;

	list_for_each(culprit, culprits)
		culprit->misses = culprit->misses_in_phase = 0;
	list_for_each(culprit, sites)
		culprit->misses = culprit->misses_in_phase = 0;
	if (ended_phases)
		rewind(ended_phases);
}

void objects_write(FILE *file)
{
	write_list(file, "allocated", &culprits, false);
	write_list(file, "site", &sites, false);
	if (!ended_phases)
		return;
	write_phase(ended_phases);
	fclose(ended_phases);
	fwrite(phases_text, 1, phases_size, file);
}
