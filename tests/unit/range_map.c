#include <lib/range_map.h>

#include "unit.h"

#define SPAN 40
#define CAPACITY 6

static int runs_in(const unsigned int *values)
{
	int runs = 0;

	for (int at = 0; at < SPAN; at++)
		runs += values[at] && (!at || values[at] != values[at - 1]);
	return runs;
}

static void it_agrees_with_an_array_and_refuses_only_what_does_not_fit(void **state)
{
	struct range ranges[CAPACITY];
	struct range_map map = { ranges, 0, CAPACITY };
	unsigned int values[SPAN] = { 0 }, wanted[SPAN];
	int refused = 0;

	for (int round = 0; round < 20000; round++) {
		unsigned long start = random_below(SPAN);
		unsigned long end = start + 1 + random_below(1 + random_below(SPAN - start));
		unsigned int value = random_below(4);
		bool fits;

		for (unsigned long at = 0; at < SPAN; at++)
			wanted[at] = start <= at && at < end ? value : values[at];
		fits = runs_in(wanted) <= CAPACITY;
		assert_int_equal(range_map_set(&map, start, end, value), fits);
		if (fits)
			memcpy(values, wanted, sizeof(values));
		refused += !fits;
		assert_int_equal(map.count, runs_in(values));
		for (unsigned long at = 0; at < SPAN; at++) {
			const struct range *range = range_at(&map, at);

			assert_int_equal(range ? range->value : 0, values[at]);
		}
	}
	assert_true(refused > 1000);
}

UNIT_MAIN(CASE(it_agrees_with_an_array_and_refuses_only_what_does_not_fit))
