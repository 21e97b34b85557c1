/* The core: switches, probes and maps, with two profilers that exist only here. */
#include "kit.h"

#include <lego/profile/map.h>
#include <lego/profile/profiler.h>

#define ROWS 64
#define KEYS 2000

static PORT_DEFINE_PER_CPU(u64, hits);
static char calls[1024];

static void note_start(void)
{
	strcat(calls, "start ");
}

static void note_stop(void)
{
	strcat(calls, "stop ");
}

static void note_reset(void)
{
	strcat(calls, "reset ");
}

static void count_hit(struct probe *probe, u64 key, u64 value, u64 unused)
{
	port_this_cpu_inc(hits);
}
DEFINE_PROFILER(watcher, PROFILER_COUNTS(hits), .start = note_start, .stop = note_stop,
		.reset = note_reset);
ATTACH_PROBE(watcher, thing, count_hit);

DEFINE_STAT_MAP(things, thing_map, ROWS);

static void add_thing(struct probe *probe, u64 key, u64 value, u64 unused)
{
	profile_map_add(&thing_map, key, value);
}
DEFINE_PROFILER(things, .on = true);
ATTACH_PROBE(things, thing, add_thing);

static noinline void thing(u64 key, u64 value)
{
	PROBE(thing, key, value);
}

static struct map_snapshot read_things(void)
{
	struct map_snapshot snapshot;

	assert_int_equal(profile_map_read(&log_output, &thing_map, ALL_CPUS, NULL, NULL, &snapshot),
			 0);
	return snapshot;
}

static u64 things_counted(void)
{
	struct map_snapshot snapshot = read_things();

	port_free(snapshot.rows);
	return snapshot.total + snapshot.rest;
}

static void switches_and_pauses_reach_each_profiler_alike(void **state)
{
	thing(1, 1);
	kpctl("watcher on");
	thing(1, 1);
	kpctl("pause");
	kpctl("pause");
	thing(1, 1);
	kpctl("resume");
	thing(1, 1);
	kpctl("resume");
	kpctl("things off");
	thing(1, 1);
	assert_int_equal(things_counted(), 2);
	assert_int_equal(hits, 2);
	kpctl("things on");
	kpctl("watcher reset");
	assert_int_equal(things_counted(), 2);
	assert_int_equal(hits, 0);
	kpctl("watcher off");
	assert_string_equal(calls, "reset start stop start stop reset start stop ");
}

static void a_wrong_verb_is_refused_with_its_usage(void **state)
{
	assert_int_equal(profile_kit_command("echo things of > /prof/kpctl"), -1);
	assert_non_null(strstr(log_text, "usage: things on|off|reset"));
	assert_int_equal(profile_kit_command("echo resume > /prof/kpctl"), -1);
	assert_non_null(strstr(log_text, "not paused"));
}

static void rows_merge_across_cpus(void **state)
{
	struct map_snapshot snapshot;
	const struct stat_row *row;

	for (host_cpu = 0; host_cpu < CPUS; host_cpu++)
		thing(0, 10 + host_cpu);
	host_cpu = 0;
	snapshot = read_things();
	row = snapshot_row(&snapshot, 0);
	assert_int_equal(snapshot.nr_rows, 1);
	assert_int_equal(row->stat.count, 4);
	assert_int_equal(row->stat.total, 46);
	assert_int_equal(profile_stat_min(&row->stat), 10);
	assert_int_equal(row->stat.max, 13);
	port_free(snapshot.rows);
}

/* The heavy keys come only once the map is full of light ones. */
static void a_full_map_keeps_the_heavy_keys_and_never_counts_too_many(void **state)
{
	static u64 truth[KEYS];
	struct map_snapshot snapshot;
	const int turns = 60000;

	for (int turn = 0; turn < turns; turn++) {
		u64 key = turn > turns / 3 && random_below(2) ? random_below(4) :
								4 + random_below(KEYS - 4);

		host_cpu = random_below(CPUS);
		truth[key]++;
		thing(key, key);
	}
	host_cpu = 0;
	snapshot = read_things();
	assert_int_equal(snapshot.total + snapshot.rest, turns);
	assert_true(snapshot.rest > turns / 2);
	for (u32 i = 0; i < snapshot.nr_rows; i++) {
		const struct stat_row *row = snapshot_row(&snapshot, i);

		assert_int_equal(row->head.key < 4, i < 4);
		assert_in_range(row->head.count, i < 4 ? truth[row->head.key] * 99 / 100 : 1,
				truth[row->head.key]);
		assert_int_equal(row->stat.total, row->head.count * row->head.key);
	}
	port_free(snapshot.rows);
}

static void add_many(void)
{
	for (int turn = 0; turn < 5000; turn++)
		thing(turn % 300, 1);
}

static void threads_lose_nothing(void **state)
{
	in_threads(add_many, NULL);
	assert_int_equal(things_counted(), THREADS * 5000);
}

static void pause_and_reset_often(void)
{
	for (int turn = 0; turn < 100; turn++) {
		kpctl("pause");
		kpctl("things reset");
		sched_yield();
		assert_int_equal(things_counted(), 0);
		kpctl("resume");
	}
}

static void no_writer_outlasts_a_pause(void **state)
{
	in_threads(add_many, pause_and_reset_often);
}

static void the_arena_gives_all_its_memory_back_and_no_byte_twice(void **state)
{
	static char memory[20000];
	struct {
		u8 *bytes;
		size_t size;
	} held[16] = { 0 };

	profile_arena_init(memory + 1, sizeof(memory) - 1);
	for (int turn = 0; turn < 4000; turn++) {
		u8 which = random_below(ARRAY_SIZE(held));

		for (size_t i = 0; held[which].bytes && i < held[which].size; i++)
			assert_int_equal(held[which].bytes[i], which + 1);
		profile_arena_free(held[which].bytes);
		held[which].size = random_below(2500);
		held[which].bytes = profile_arena_alloc(held[which].size);
		assert_int_equal((unsigned long)held[which].bytes % 64, 0);
		for (size_t i = 0; held[which].bytes && i < held[which].size; i++)
			held[which].bytes[i] += which + 1;
	}
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		profile_arena_free(held[i].bytes);
	assert_null(profile_arena_alloc(sizeof(memory)));
	assert_non_null(profile_arena_alloc(sizeof(memory) - 256));
}

UNIT_MAIN(KIT_CASE(switches_and_pauses_reach_each_profiler_alike),
	  KIT_CASE(a_wrong_verb_is_refused_with_its_usage), KIT_CASE(rows_merge_across_cpus),
	  KIT_CASE(a_full_map_keeps_the_heavy_keys_and_never_counts_too_many),
	  KIT_CASE(threads_lose_nothing), KIT_CASE(no_writer_outlasts_a_pause),
	  CASE(the_arena_gives_all_its_memory_back_and_no_byte_twice))
