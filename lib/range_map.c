#include <lib/range_map.h>
#include <lib/string.h>

/* Adds a piece below those before it. Returns the new count. */
static int add_piece(struct range *pieces, int count, struct range piece)
{
	if (!piece.value || piece.start >= piece.end)
		return count;
	if (count && pieces[count - 1].start == piece.end && pieces[count - 1].value == piece.value)
		pieces[--count].start = piece.start;
	else
		pieces[count] = piece;
	return count + 1;
}

bool range_map_set(struct range_map *map, unsigned long start, unsigned long end,
		   unsigned int value)
{
	/* The entries from `first` up to `last` overlap the range or touch it. */
	int first = ranges_above(map, end),
	    last = start ? ranges_above(map, start - 1) : map->count;
	struct range *ranges = map->ranges, pieces[3];
	int count = 0;

	if (first && ranges[first - 1].start <= end) {
		first--;
		count = add_piece(pieces, count,
				  (struct range){ end, ranges[first].end, ranges[first].value });
	}
	count = add_piece(pieces, count, (struct range){ start, end, value });
	if (first < last)
		count = add_piece(
			pieces, count,
			(struct range){ ranges[last - 1].start, start, ranges[last - 1].value });
	if (map->count + count - (last - first) > map->capacity)
		return false;
	if (count != last - first)
		memmove(ranges + first + count, ranges + last,
			(map->count - last) * sizeof(*ranges));
	memcpy(ranges + first, pieces, count * sizeof(*ranges));
	map->count += count - (last - first);
	return true;
}
