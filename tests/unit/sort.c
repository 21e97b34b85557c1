/* Both sorts, held to the host's qsort. */
#include "unit.h"

#include <lib/sort.h>

static size_t item_size, comparisons;

static int by_bytes(const void *a, const void *b)
{
	comparisons++;
	return memcmp(a, b, item_size);
}

static int by_u32(const void *a, const void *b)
{
	return COMPARE(*(const u32 *)a, *(const u32 *)b);
}

static void items_of_any_size_match_qsort(void **state)
{
	for (int round = 0; round < 1000; round++) {
		size_t count = random_below(70), bytes = count * (item_size = 1 + random_below(27));
		u8 *ours = malloc(bytes), *hosts = malloc(bytes);

		for (size_t i = 0; i < bytes; i++)
			ours[i] = hosts[i] = random_below(round % 2 ? 256 : 2);
		sort(ours, count, item_size, by_bytes);
		qsort(hosts, count, item_size, by_bytes);
		assert_memory_equal(ours, hosts, bytes);
		free(ours);
		free(hosts);
	}
}

static void no_order_is_quadratic(void **state)
{
	static u32 values[1 << 12];

	item_size = sizeof(*values);
	for (int step = -1; step <= 1; step++) {
		for (u32 i = 0; i < ARRAY_SIZE(values); i++)
			values[i] = __builtin_bswap32(0x10000 + step * i);
		comparisons = 0;
		sort(values, ARRAY_SIZE(values), item_size, by_bytes);
		assert_in_range(comparisons, ARRAY_SIZE(values) - 1, 2 * 12 * ARRAY_SIZE(values));
	}
}

static void radix_matches_qsort(void **state)
{
	for (int round = 0; round < 200; round++) {
		size_t count = round < 3 ? (size_t)round : random_below(2000);
		size_t bytes = count * sizeof(u32);
		u32 *ours = malloc(bytes), *hosts = malloc(bytes), *scratch = malloc(bytes);

		for (size_t i = 0; i < count; i++)
			ours[i] = hosts[i] = random_magnitude();
		sort_u32(ours, scratch, count);
		qsort(hosts, count, sizeof(u32), by_u32);
		assert_memory_equal(ours, hosts, bytes);
		free(ours);
		free(hosts);
		free(scratch);
	}
}

UNIT_MAIN(CASE(items_of_any_size_match_qsort), CASE(no_order_is_quadratic),
	  CASE(radix_matches_qsort))
