#include <lib/search.h>

#include "unit.h"

static void agrees_with_a_scan(void **state)
{
	struct {
		u32 start, other;
	} table[40] = { 0 };

	for (u32 count = 0; count <= ARRAY_SIZE(table); count++) {
		for (u32 i = 0; i < count; i++)
			table[i].start = (i ? table[i - 1].start : 1) + random_magnitude() % 3;
		for (u64 key = 0; key < 100; key++) {
			u32 expected = 0;

			while (expected < count && table[expected].start <= key)
				expected++;
			assert_int_equal(count_at_or_below(table, count, start, key), expected);
		}
		assert_int_equal(count_at_or_below(table, count, start, 1ULL << 32), count);
	}
}

UNIT_MAIN(CASE(agrees_with_a_scan))
