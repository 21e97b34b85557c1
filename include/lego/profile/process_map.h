/*
 * A profiler's counts once more, by process. They have a map of their own, so that a job of many
 * processes cannot crowd the whole job's table.
 */
#ifndef LEGO_PROFILE_PROCESS_MAP_H
#define LEGO_PROFILE_PROCESS_MAP_H

#include <lego/profile/map.h>

#if defined(CONFIG_PROFILING_PROCESSES) && !defined(PROFILE_KIT)

#include <lego/sched.h>

struct process_row {
	struct map_row head; /* its key is the sum of `what` and the hash of the name */
	u64 what, ticks;
	char name[THREAD_NAME_SIZE];
};

struct process_table {
	const char *name, *title;
	struct profile_map *map;
	/* NULL if `what` is an address of code. Otherwise the rows have times too. */
	void (*name_of)(unsigned long what, char *name);
};

#define DEFINE_PROCESS_MAP(owner, id, its_name, its_title, its_name_of)                           \
	DEFINE_PROFILE_MAP(owner, id, struct process_row, 4096, process_row_merge);               \
	static const struct process_table id##_table = { its_name, its_title, &id, its_name_of }; \
	REGISTER(process_table, id, id##_table)

void process_row_merge(void *into, const void *from);
void process_row_fill(struct process_row *row, u64 what);

/* As profile_map_row(), for the running thread. The kernel's own threads are left out. */
static __always_inline void process_map_add(struct profile_map *map, u64 what, u64 ticks)
{
	const struct thread *thread = current;
	struct process_row *row;

	if (!thread->name_hash)
		return;
	row = profile_map_row(map, smp_processor_id(), what + thread->name_hash);
	if (unlikely(!row->name[0]))
		process_row_fill(row, what);
	row->ticks += ticks;
}

#define process_map_clear(map) profile_map_clear(map, smp_processor_id())

/* The table of every such map. */
int process_maps_show(struct output *out);

#else

#define DEFINE_PROCESS_MAP(owner, id, name, title, name_of) struct process_row
#define process_map_add(map, what, ticks) ((void)0)
#define process_map_clear(map) ((void)0)
#define process_maps_show(out) 0

#endif

#endif
