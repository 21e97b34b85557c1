#include "unit.h"

#include <lib/memory_map.h>

#define UNITS 200

struct entry {
	u64 address, size;
	u32 type, unused;
};

static void assert_holds(const struct memory_map *map, const bool *is_ram)
{
	for (u64 at = 0; at < UNITS; at++)
		assert_int_equal(memory_map_bytes(map, at, at + 1), is_ram[at]);
	for (int i = 0; i < map->count; i++) {
		assert_true(map->ranges[i].start < map->ranges[i].end);
		assert_true(!i || map->ranges[i - 1].end < map->ranges[i].start);
	}
}

static void changes_agree_with_a_bitmap(void **state)
{
	struct memory_map map = { 0 };
	bool is_ram[UNITS] = { 0 };

	for (int turn = 0; turn < 3000; turn++) {
		u64 start = random_below(UNITS), size = random_below(1 + random_below(30));
		u64 end = min(start + size, (u64)UNITS);
		bool add = random_below(2);

		(add ? memory_map_add : memory_map_remove)(&map, start, end);
		memset(is_ram + start, add, end - start);
		assert_holds(&map, is_ram);
	}
}

static void what_is_not_ram_wins_in_any_order(void **state)
{
	for (int round = 0; round < 300; round++) {
		bool listed[UNITS] = { 0 }, reserved[UNITS] = { 0 };
		struct memory_map map = { 0 };
		struct entry entries[12];

		for (struct entry *entry = entries; entry < entries + 12; entry++) {
			*entry = (struct entry){ random_below(UNITS - 50), random_below(50),
						 random_below(2) ? 1 : random_below(6), 0 };
			memset((entry->type == 1 ? listed : reserved) + entry->address, true,
			       entry->size);
		}
		for (int at = 0; at < UNITS; at++)
			listed[at] &= !reserved[at];
		memory_map_read(&map, (const u8 *)entries, 12, sizeof(*entries));
		assert_holds(&map, listed);
	}
}

static void a_range_past_the_last_address_does_not_wrap(void **state)
{
	const struct entry entries[] = { { 0, 100, 1, 0 }, { 60, U64_MAX, 2, 0 } };
	struct memory_map map = { 0 };

	memory_map_read(&map, (const u8 *)entries, 2, sizeof(*entries));
	assert_int_equal(memory_map_bytes(&map, 0, U64_MAX), 60);
}

static void with_too_many_ranges_the_smallest_go_and_are_counted(void **state)
{
	struct memory_map map = { 0 };

	for (u64 i = 0; i < MAX_MEMORY_RANGES + 2; i++)
		memory_map_add(&map, 1000 * i, 1000 * i + 10 + i);
	assert_int_equal(map.dropped, 10 + 11);
	memory_map_remove(&map, 50003, 50004);
	assert_int_equal(map.count, MAX_MEMORY_RANGES);
	assert_int_equal(map.dropped, 10 + 11 + 3);
	assert_int_equal(memory_map_bytes(&map, 50000, 51000), 56);
}

UNIT_MAIN(CASE(changes_agree_with_a_bitmap), CASE(what_is_not_ram_wins_in_any_order),
	  CASE(a_range_past_the_last_address_does_not_wrap),
	  CASE(with_too_many_ranges_the_smallest_go_and_are_counted))
