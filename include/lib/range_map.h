/* Disjoint ranges of addresses, each with a value that is not 0. Equal neighbours are one range. */
#ifndef LIB_RANGE_MAP_H
#define LIB_RANGE_MAP_H

#include <lib/types.h>

struct range {
	unsigned long start, end;
	unsigned int value;
};

struct range_map {
	struct range *ranges; /* highest first: mmap works downward, so few entries have to move */
	int count, capacity;
};

/* How many ranges end above the address. */
static __always_inline int ranges_above(const struct range_map *map, unsigned long address)
{
	int low = 0, high = map->count;

	while (low < high) {
		int middle = (low + high) / 2;

		if (map->ranges[middle].end > address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The lowest range that ends above the address, or NULL. */
static __always_inline const struct range *range_from(const struct range_map *map,
						      unsigned long address)
{
	int above = ranges_above(map, address);

	return above ? &map->ranges[above - 1] : NULL;
}

/* The range that holds the address, or NULL. */
static __always_inline const struct range *range_at(const struct range_map *map,
						    unsigned long address)
{
	const struct range *range = range_from(map, address);

	return range && range->start <= address ? range : NULL;
}

/* The same, for a caller that is apt to ask for one range again. Any hint is safe. */
static __always_inline const struct range *range_at_hint(const struct range_map *map,
							 unsigned long address, unsigned int *hint)
{
	const struct range *range;

	if (*hint < (unsigned int)map->count && address >= map->ranges[*hint].start &&
	    address < map->ranges[*hint].end)
		return &map->ranges[*hint];
	range = range_at(map, address);
	*hint = range ? range - map->ranges : 0;
	return range;
}

/* A value of 0 clears. False, with nothing changed, if the result would not fit. */
bool range_map_set(struct range_map *map, unsigned long start, unsigned long end,
		   unsigned int value);

#endif
