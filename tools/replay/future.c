#include "future.h"

#include "../../managers/processor/pcache/model.h"

#define MAX_FORESEEN 500000000U

static const char *file_name;
static u32 *next, *after_last;
static u64 *objects, last_object;

static bool ends_a_page(const struct turn *turn)
{
	return turn->kind == PAGE_FREED || turn->kind == PAGE_PAGED_OUT;
}

static void link_references(const struct turn *turn)
{
	if (ends_a_page(turn))
		after_last[turn->number] = 0;
	if (turn->reference + turn->nr_steps > MAX_FORESEEN)
		die("%s has over %u references, which is the limit for looking ahead", file_name,
		    MAX_FORESEEN);
	for (u32 i = 0, index = turn->reference; i < turn->nr_steps; i++) {
		u32 page = turn->steps[i] >> STEP_PAGE_SHIFT;

		if (after_last[page])
			next[after_last[page] - 1] = index;
		next[index] = NEVER;
		after_last[page] = ++index;
	}
}

const u32 *next_references(const char *path)
{
	if (next)
		return next;
	file_name = path;
	next = reserve(MAX_FORESEEN * sizeof(*next));
	after_last = reserve(MAX_PAGES * sizeof(*after_last));
	stream_each_turn(path, link_references);
	return next;
}

static void write_references(const struct turn *turn)
{
	if (ends_a_page(turn))
		objects[turn->number] = 0;
	for (u32 i = 0, index = turn->reference; i < turn->nr_steps; i++, index++) {
		u64 *object = &objects[turn->steps[i] >> STEP_PAGE_SHIFT];
		struct {
			u32 time;
			u64 id;
			u32 size;
			s64 next;
		} __packed record = { index, *object = *object ?: ++last_object, PCACHE_LINE_SIZE,
				      next[index] == NEVER ? -1 : next[index] + 1LL };

		fwrite_unlocked(&record, sizeof(record), 1, stdout);
	}
}

void write_oracle_general(const char *path)
{
	next_references(path);
	objects = reserve(MAX_PAGES * sizeof(*objects));
	stream_each_turn(path, write_references);
}
