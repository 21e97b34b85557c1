/*
 * Rows by key, in a table of fixed size on each CPU, merged when read. The core allocates a map
 * when its profiler first comes on, and zeroes it at a reset.
 *
 * A full map keeps the heavy keys, by the Space-Saving rule: a new key takes the place of the
 * lightest one nearby, and inherits its weight. What that row had counted goes to the rest. So a
 * count is never too high, and the rows and the rest add up exactly.
 */
#ifndef LEGO_PROFILE_MAP_H
#define LEGO_PROFILE_MAP_H

#include <lego/profile/port.h>
#include <lego/profile/probe.h>
#include <lego/profile/stat.h>

struct report;

/* The start of every row. */
struct map_row {
	u64 key;
	u64 count; /* 0 in a free row */
	u64 inherited;
};

struct stat_row {
	struct map_row head;
	struct profile_stat stat;
};

struct profile_map {
	struct profiler *profiler;
	u32 nr_rows; /* on each CPU; a power of two, which may change until it is allocated */
	u32 row_size;
	/* Adds up what follows the map_row. `into` may be all zeros. */
	void (*merge)(void *into, const void *from);
	char *rows[PORT_MAX_CPUS];
	struct map_row *rest[PORT_MAX_CPUS]; /* apart, or a table would just pass a power of two */
	bool shared; /* it has CPU 0's table only, for one writer at a time */
};

#define DEFINE_PROFILE_MAP(owner, id, row_type, its_rows, ...)                          \
	DECLARE_PROFILER(owner);                                                        \
	static struct profile_map id = { &owner##_profiler, its_rows, sizeof(row_type), \
					 .merge = __VA_ARGS__ };                        \
	REGISTER(profile_map, owner##_##id, id)

#define DEFINE_SHARED_MAP(owner, id, row_type, rows) \
	DEFINE_PROFILE_MAP(owner, id, row_type, rows, NULL, .shared = true)
#define DEFINE_COUNT_MAP(owner, id, rows) DEFINE_PROFILE_MAP(owner, id, struct map_row, rows, NULL)
#define DEFINE_STAT_MAP(owner, id, rows) \
	DEFINE_PROFILE_MAP(owner, id, struct stat_row, rows, stat_row_merge)

void stat_row_merge(void *into, const void *from);

void *profile_map_probe(struct profile_map *map, int cpu, u64 key);

#ifndef PROFILE_KIT
sim_service_t profile_map_probe_simulated;
#endif

static __always_inline struct map_row *profile_map_at(const struct profile_map *map, int cpu,
						      u32 index)
{
	return (struct map_row *)(map->rows[cpu] + (size_t)index * map->row_size);
}

static __always_inline u32 profile_map_home(const struct profile_map *map, u64 key)
{
	return key * 0x9e3779b97f4a7c15ULL >> 32 & (map->nr_rows - 1);
}

/*
 * Counts the key and returns its row; a new one has a count of 1, and zeros after the map_row. The
 * caller is the only writer of that CPU's table, and has seen the profiler recording.
 */
static __always_inline void *profile_map_row(struct profile_map *map, int cpu, u64 key)
{
	struct map_row *row;

#ifndef PROFILE_KIT
	/* Addresses collide by the link order, which must not change a simulated time. */
	if (simulated()) {
		void *found = NULL;

		sim_call(profile_map_probe_simulated, (u64)map, cpu, key, (u64)&found);
		return found;
	}
#endif
	row = profile_map_at(map, cpu, profile_map_home(map, key));
	if (unlikely(row->key != key))
		return profile_map_probe(map, cpu, key);
	row->count++;
	return row;
}

/* Adds a value to a DEFINE_STAT_MAP, if its profiler records. For threads and interrupts alike. */
void profile_map_add(struct profile_map *map, u64 key, u64 value);

/* For that CPU's writer, or while there is none. */
void profile_map_clear(struct profile_map *map, int cpu);

/* A copy of a map, with the highest count first. */
struct map_snapshot {
	char *rows; /* port_free it */
	u32 nr_rows, row_size;
	u64 total; /* of the rows' counts */
	u64 rest;  /* counted for keys that have lost their row */
};

/* May change a key, so that several rows merge; returns false to leave the row out. */
typedef bool map_rekey_t(u64 *key, const void *context);

/* `rekey` may be NULL. A map that was never allocated reads as empty. */
int profile_map_read(struct output *out, const struct profile_map *map, cpuset_t cpus,
		     map_rekey_t *rekey, const void *context, struct map_snapshot *snapshot);

static inline void *snapshot_row(const struct map_snapshot *snapshot, u32 index)
{
	return snapshot->rows + (size_t)index * snapshot->row_size;
}

void snapshot_sort_by_key(struct map_snapshot *snapshot);
void snapshot_sort_by_count(struct map_snapshot *snapshot);

/* Notes a snapshot's rest in a report, as so many `things`, and adds it to `lost`. */
void snapshot_note_rest(struct report *report, const struct map_snapshot *snapshot,
			const char *things);

/* Prints a DEFINE_STAT_MAP as a table named after its profiler, with a row for each key. */
int profile_map_show(struct output *out, const struct profile_map *map, const char *title);

/* For the core. */
int profile_maps_allocate(struct output *out, const struct profiler *profiler);
void profile_maps_clear(const struct profiler *profiler);

#endif
