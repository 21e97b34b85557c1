#include <lego/profile/map.h>
#include <lego/profile/profiler.h>
#include <lib/sort.h>
#include <lib/string.h>

/* How far from its home a key may lie, which bounds the time of an update. */
#define MAX_PROBES 32U

static void merge_rows(const struct profile_map *map, struct map_row *into,
		       const struct map_row *from)
{
	if (map->merge)
		map->merge(into, from);
	into->count += from->count;
}

void stat_row_merge(void *into, const void *from)
{
	profile_stat_merge(&((struct stat_row *)into)->stat,
			   &((const struct stat_row *)from)->stat);
}

/* The count goes first and the key last, for readers on other CPUs. */
static void evict(struct profile_map *map, int cpu, struct map_row *row)
{
	merge_rows(map, map->rest[cpu], row);
	row->inherited += row->count;
	WRITE_ONCE(row->count, 0);
	memset(row + 1, 0, map->row_size - sizeof(*row));
}

void *profile_map_probe(struct profile_map *map, int cpu, u64 key)
{
	u32 index = profile_map_home(map, key);
	struct map_row *chosen = profile_map_at(map, cpu, index);

	for (u32 probes = min(map->nr_rows, MAX_PROBES); probes; probes--, index++) {
		struct map_row *row = profile_map_at(map, cpu, index & (map->nr_rows - 1));

		if (!row->count || row->key == key) {
			chosen = row;
			break;
		}
		if (row->count + row->inherited < chosen->count + chosen->inherited)
			chosen = row;
	}
	if (chosen->count && chosen->key != key)
		evict(map, cpu, chosen);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	WRITE_ONCE(chosen->key, key);
	WRITE_ONCE(chosen->count, chosen->count + 1);
	return chosen;
}

#ifndef PROFILE_KIT
void profile_map_probe_simulated(struct pt_regs *caller, u64 map, u64 cpu, u64 key, u64 found)
{
	*(void **)found = profile_map_probe((struct profile_map *)map, cpu, key);
	/* Or an alarm that is still set would come at a place that depends on the link order. */
	if (IS_ENABLED(CONFIG_SIMULATION) && !((struct profile_map *)map)->profiler->fixed_keys)
		sim_forget_host();
}
#endif

void profile_map_add(struct profile_map *map, u64 key, u64 value)
{
	unsigned long flags = port_irq_save();

	if (READ_ONCE(map->profiler->recording)) {
		struct stat_row *row = profile_map_row(map, port_cpu_id(), key);

		profile_stat_add(&row->stat, value);
	}
	port_irq_restore(flags);
}

static size_t table_size(const struct profile_map *map)
{
	return (size_t)map->nr_rows * map->row_size;
}

int profile_maps_allocate(struct output *out, const struct profiler *profiler)
{
	struct profile_map *map;
	int cpu;

	for_each_registered(profile_map, map) {
		port_for_each_cpu(cpu) {
			if (map->profiler != profiler || map->rows[cpu] || (map->shared && cpu))
				continue;
			map->rest[cpu] = map->rest[cpu] ?: port_alloc(map->row_size);
			map->rows[cpu] = map->rest[cpu] ? port_alloc(table_size(map)) : NULL;
			if (!map->rows[cpu])
				return fail(out, "out of memory for the tables of %s",
					    profiler->name);
		}
	}
	return 0;
}

void profile_map_clear(struct profile_map *map, int cpu)
{
	if (!map->rows[cpu])
		return;
	memset(map->rows[cpu], 0, table_size(map));
	memset(map->rest[cpu], 0, map->row_size);
}

void profile_maps_clear(const struct profiler *profiler)
{
	struct profile_map *map;
	int cpu;

	for_each_registered(profile_map, map)
		port_for_each_cpu(cpu)
			if (map->profiler == profiler)
				profile_map_clear(map, cpu);
}

static int by_key(const void *left, const void *right)
{
	const struct map_row *a = left, *b = right;

	return COMPARE(a->key, b->key);
}

static int by_falling_count(const void *left, const void *right)
{
	const struct map_row *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: by_key(left, right);
}

void snapshot_sort_by_key(struct map_snapshot *snapshot)
{
	sort(snapshot->rows, snapshot->nr_rows, snapshot->row_size, by_key);
}

void snapshot_sort_by_count(struct map_snapshot *snapshot)
{
	sort(snapshot->rows, snapshot->nr_rows, snapshot->row_size, by_falling_count);
}

/* Copies the used rows while there is room, and returns how many there are. */
static u32 copy_rows(const struct profile_map *map, cpuset_t cpus, struct map_snapshot *snapshot,
		     u32 room)
{
	u32 used = 0;
	int cpu;

	snapshot->rest = 0;
	for_each_cpu_in(cpu, cpus) {
		if (!map->rows[cpu])
			continue;
		for (u32 i = 0; i < map->nr_rows; i++) {
			const struct map_row *row = profile_map_at(map, cpu, i);
			u64 key = READ_ONCE(row->key);

			if (!READ_ONCE(row->count))
				continue;
			if (used < room)
				memcpy(snapshot_row(snapshot, used), row, map->row_size);
			/* Else it was evicted meanwhile, and the rest has its count. */
			used += key == READ_ONCE(row->key);
		}
		snapshot->rest += READ_ONCE(map->rest[cpu]->count);
	}
	return used;
}

int profile_map_read(struct output *out, const struct profile_map *map, cpuset_t cpus,
		     map_rekey_t *rekey, const void *context, struct map_snapshot *snapshot)
{
	struct map_row *last = NULL;
	u32 room = 0, used, kept = 0;

	*snapshot = (struct map_snapshot){ .row_size = map->row_size };
	while ((used = copy_rows(map, cpus, snapshot, room)) > room) {
		room = used + used / 8 + 16;
		port_free(snapshot->rows);
		snapshot->rows = port_alloc((size_t)room * map->row_size);
		if (!snapshot->rows)
			return fail(out, "out of memory for the report of %s", map->profiler->name);
	}
	for (u32 i = 0; i < used; i++) {
		struct map_row *row = snapshot_row(snapshot, i);

		if (row->count && (!rekey || rekey(&row->key, context)))
			memmove(snapshot_row(snapshot, kept++), row, map->row_size);
	}
	sort(snapshot->rows, kept, map->row_size, by_key);
	for (u32 i = 0; i < kept; i++) {
		const struct map_row *row = snapshot_row(snapshot, i);

		snapshot->total += row->count;
		if (last && last->key == row->key)
			merge_rows(map, last, row);
		else
			last = memmove(snapshot_row(snapshot, snapshot->nr_rows++), row,
				       map->row_size);
	}
	snapshot_sort_by_count(snapshot);
	return 0;
}

void snapshot_note_rest(struct report *report, const struct map_snapshot *snapshot,
			const char *things)
{
	if (snapshot->rest)
		report_note(report,
			    "Dropped: %llu %s of rare keys, which made room in a full table.",
			    snapshot->rest, things);
	report->lost += snapshot->rest;
}

int profile_map_show(struct output *out, const struct profile_map *map, const char *title)
{
	static const struct column columns[] = {
		{ "nr", 0 }, { "total", 0 }, { "min", 0 }, { "max", 0 }
	};
	struct map_snapshot snapshot;
	struct report report;
	char name[24];

	if (profile_map_read(out, map, ALL_CPUS, NULL, NULL, &snapshot))
		return -1;
	snapshot_sort_by_key(&snapshot);
	table_begin(&report, out, map->profiler->name, title, 20, columns);
	for (u32 i = 0; i < snapshot.nr_rows; i++) {
		const struct stat_row *row = snapshot_row(&snapshot, i);

		format(name, sizeof(name), "%llu", row->head.key);
		table_row(&report, name, row->stat.count, row->stat.total,
			  profile_stat_min(&row->stat), row->stat.max);
	}
	table_rule(&report);
	snapshot_note_rest(&report, &snapshot, "values");
	report_end(&report);
	port_free(snapshot.rows);
	return 0;
}
