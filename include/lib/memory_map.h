/* A set of physical addresses, as ranges that are sorted and neither overlap nor touch. */
#ifndef LIB_MEMORY_MAP_H
#define LIB_MEMORY_MAP_H

#include <lib/types.h>

#define MAX_MEMORY_RANGES 128

struct memory_map {
	int count;
	struct memory_range {
		u64 start, end;
	} ranges[MAX_MEMORY_RANGES + 1];
	u64 dropped; /* bytes: with too many ranges, the smallest goes */
};

#define for_each_memory_range(range, map)                      \
	for (const struct memory_range *range = (map)->ranges; \
	     range < (map)->ranges + (map)->count; range++)

void memory_map_add(struct memory_map *map, u64 start, u64 end);
void memory_map_remove(struct memory_map *map, u64 start, u64 end);

/* How many of its bytes lie in [low, high). */
u64 memory_map_bytes(const struct memory_map *map, u64 low, u64 high);

/*
 * Adds the RAM of a firmware's table, whose entries start with a u64 address, a u64 size and a u32
 * type. They may come in any order, and where they overlap, what is not RAM wins.
 */
void memory_map_read(struct memory_map *map, const u8 *entries, u32 count, u32 entry_size);

#define FIRMWARE_RANGE_SIZE 24

#endif
