#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "guest.h"
#include "output.h"
#include "thread.h"

u32 nr_phases;

static FILE *file;
static bool totals_only;

/* How many of each the file has defined. */
static size_t nr_objects, nr_functions, nr_blocks, nr_stacks;

void output_open(const char *path, const char *unit, bool only_totals)
{
	totals_only = only_totals;
	file = fopen(path, "w");
	if (!file)
		die("cannot write %s: %s", path, strerror(errno));
	fprintf(file, "legoprof exact 1\nunit %s\nphase\n", unit);
}

/* There are too many of these for fprintf. */
static void put_number(char before, u64 number)
{
	char digits[24], *at = digits + sizeof(digits);

	do
		*--at = '0' + number % 10;
	while (number /= 10);
	*--at = before;
	fwrite_unlocked(at, 1, digits + sizeof(digits) - at, file);
}

static void define_block(const struct block *block)
{
	fprintf(file, "block %u %u %llu %u ", block->id, block->function->id,
		plain_address(block->address), block->length);
	for (u32 i = 0; i < block->nr_instructions; i++)
		putc_unlocked("0123456789abcdef"[block->sizes[i] & 15], file);
	putc_unlocked('\n', file);
}

static void define_stack(const struct stack *stack)
{
	if (stack->parent)
		fprintf(file, "stack %u %u %u\n", stack->id, stack->parent->id,
			stack->function ? stack->function->id : 0);
	else
		fprintf(file, "thread %u %d %d %s\n", stack->id, stack->node, stack->is_program,
			stack->thread);
}

static void define_new_things(void)
{
	for (; nr_objects < objects.count; nr_objects++) {
		const struct object *object = objects.items[nr_objects];

		fprintf(file, "object %u %llu %s\n", object->id, object->bias, object->path);
	}
	for (; nr_functions < functions.count; nr_functions++) {
		const struct function *function = functions.items[nr_functions];

		fprintf(file, "function %u %u %llu %llu %s\n", function->id, function->object->id,
			plain_address(function->start), function->size, function->name);
	}
	while (nr_blocks < blocks.count)
		define_block(blocks.items[nr_blocks++]);
	while (nr_stacks < stacks.count)
		define_stack(stacks.items[nr_stacks++]);
}

/* Leaves out a row of zeros, and the zeros at the end of any other. */
static void put_row(char tag, u32 id, const u64 *first, int nr_first, int nr_keys, u64 *costs)
{
	u64 numbers[COSTS + 4];
	int count = nr_first + COSTS;

	memcpy(numbers, first, nr_first * sizeof(u64));
	memcpy(numbers + nr_first, costs, COSTS * sizeof(u64));
	while (count > nr_keys && !numbers[count - 1])
		count--;
	if (count == nr_keys)
		return;
	putc_unlocked(tag, file);
	put_number(' ', id);
	for (int i = 0; i < count; i++)
		put_number(' ', numbers[i]);
	putc_unlocked('\n', file);
	memset(costs, 0, COSTS * sizeof(u64));
}

static void put_totals(void)
{
	u64 totals[COSTS] = { 0 };
	struct stack *stack;

	list_for_each(stack, stacks) {
		for (int cost = 0; cost < COSTS; cost++)
			totals[cost] += stack->costs[cost];
		if (totals_only)
			memset(stack->costs, 0, sizeof(stack->costs));
	}
	fputs("total", file);
	for (int cost = 0; cost < COSTS; cost++)
		put_number(' ', totals[cost]);
	putc_unlocked('\n', file);
}

static void end_phase(void)
{
	struct block *block;
	struct stack *stack;
	struct arc *arc;

	put_totals();
	if (totals_only)
		return;
	define_new_things();
	list_for_each(block, blocks) {
		put_row('b', block->id, (u64[]){ block->count, block->waiting_count }, 2, 0,
			block->costs);
		block->count = block->waiting_count = 0;
	}
	list_for_each(arc, arcs) {
		put_row('a', arc->site->id, (u64[]){ arc->callee->id, arc->calls }, 2, 1,
			arc->costs);
		arc->calls = 0;
	}
	list_for_each(stack, stacks) {
		put_row('s', stack->id, (u64[]){ stack->sleeps, stack->asleep, stack->runnable }, 3,
			0, stack->costs);
		stack->sleeps = stack->asleep = stack->runnable = 0;
	}
}

void output_begin_phase(const char *name)
{
	nr_phases++;
	if (!file)
		return;
	end_phase();
	fprintf(file, "phase%s%s\n", name ? " " : "", name ?: "");
}

static void put_call(const struct function *function, const char *which,
		     const struct kept_call *call)
{
	const struct span *outer = &call->spans[call->count - 1];

	fprintf(file, "call %u %s %llu %u %llu", function->id, which, function->calls->count,
		call->root->id, outer->start);
	for (const struct span *span = call->spans; span <= outer; span++) {
		putc_unlocked(' ', file);
		put_number(span->kind, span->value);
		put_number(',', span->depth - outer->depth);
		put_number(',', max(span->start, outer->start) - outer->start);
		put_number(',', span->ticks);
		put_number(',', span->site);
		put_number(',', span->is_thinned);
	}
	putc_unlocked('\n', file);
}

void output_finish(u64 clock)
{
	const struct function *function;

	if (!file)
		return;
	end_phase();
	list_for_each(function, functions) {
		if (!function->calls || totals_only)
			continue;
		put_call(function, "typical", calls_typical(function->calls));
		for (int i = 0; i < SLOWEST_CALLS && function->calls->slowest[i]; i++)
			put_call(function, "slow", function->calls->slowest[i]);
	}
	fprintf(file, "end %llu %llu\n", clock, guest(u64, layout.khz));
	if (ferror(file) | fclose(file))
		die("cannot write it: %s", strerror(errno));
}
