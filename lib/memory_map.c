#include <lib/memory_map.h>
#include <lib/string.h>
#include <lib/unaligned.h>

#define TYPE_RAM 1

static u64 size_of(const struct memory_range *range)
{
	return range->end - range->start;
}

/* Puts `count` ranges, at most one more than there were, in the place of [first, last). */
static void replace(struct memory_map *map, int first, int last, const struct memory_range *with,
		    int count)
{
	memmove(map->ranges + first + count, map->ranges + last,
		(map->count - last) * sizeof(*with));
	for (int i = 0; i < count; i++)
		map->ranges[first + i] = with[i];
	map->count += count - (last - first);
}

static void drop_excess(struct memory_map *map)
{
	int smallest = 0;

	if (map->count <= MAX_MEMORY_RANGES)
		return;
	for (int i = 1; i < map->count; i++)
		if (size_of(&map->ranges[i]) < size_of(&map->ranges[smallest]))
			smallest = i;
	map->dropped += size_of(&map->ranges[smallest]);
	replace(map, smallest, smallest + 1, NULL, 0);
}

/* The ranges that overlap or touch [start, end) are those from the result up to *last. */
static int find_touching(const struct memory_map *map, u64 start, u64 end, int *last)
{
	int first = 0;

	while (first < map->count && map->ranges[first].end < start)
		first++;
	for (*last = first; *last < map->count && map->ranges[*last].start <= end;)
		++*last;
	return first;
}

void memory_map_add(struct memory_map *map, u64 start, u64 end)
{
	struct memory_range joined = { start, end };
	int last, first = find_touching(map, start, end, &last);

	if (start >= end)
		return;
	if (first < last)
		joined = (struct memory_range){ min(start, map->ranges[first].start),
						max(end, map->ranges[last - 1].end) };
	replace(map, first, last, &joined, 1);
	drop_excess(map);
}

void memory_map_remove(struct memory_map *map, u64 start, u64 end)
{
	int last, first = find_touching(map, start, end, &last), count = 0;
	struct memory_range rest[2];

	if (start >= end || first == last)
		return;
	if (map->ranges[first].start < start)
		rest[count++] = (struct memory_range){ map->ranges[first].start, start };
	if (map->ranges[last - 1].end > end)
		rest[count++] = (struct memory_range){ end, map->ranges[last - 1].end };
	replace(map, first, last, rest, count);
	drop_excess(map);
}

u64 memory_map_bytes(const struct memory_map *map, u64 low, u64 high)
{
	u64 bytes = 0;

	for_each_memory_range(range, map)
		if (max(range->start, low) < min(range->end, high))
			bytes += min(range->end, high) - max(range->start, low);
	return bytes;
}

void memory_map_read(struct memory_map *map, const u8 *entries, u32 count, u32 entry_size)
{
	for (int ram = 1; ram >= 0; ram--) {
		for (const u8 *entry = entries; entry < entries + (size_t)count * entry_size;
		     entry += entry_size) {
			u64 start = FIELD(u64, entry, 0);
			u64 end = start + min(FIELD(u64, entry, 8), U64_MAX - start);

			if ((FIELD(u32, entry, 16) == TYPE_RAM) == ram)
				(ram ? memory_map_add : memory_map_remove)(map, start, end);
		}
	}
}
