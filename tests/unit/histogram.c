/* The histogram, held to the sorted samples. */
#include "unit.h"

#include <lib/histogram.h>
#include <lib/sort.h>

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

static void buckets_tile_all_of_u64(void **state)
{
	u64 next = 0;

	for (unsigned int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		u64 low = histogram_bucket_low(bucket), high = histogram_bucket_high(bucket);

		assert_int_equal(low, next);
		assert_int_equal(histogram_bucket(low), bucket);
		assert_int_equal(histogram_bucket(high), bucket);
		assert_true(high - low <= (low < 16 ? 0 : low / 8));
		next = high + 1;
	}
	assert_int_equal(histogram_bucket_high(HISTOGRAM_BUCKETS - 1), U64_MAX);
}

/* Wide, narrow, and narrow with a rare long tail, as latencies are. */
static u64 draw(int shape, u64 base)
{
	if (shape == 0 || (shape == 2 && !random_below(100)))
		return random_magnitude();
	return base + random_below(base / 4 + 1);
}

static void quantiles_are_within_7_percent(void **state)
{
	static const unsigned int permilles[] = { 0, 1, 250, 500, 900, 990, 999, 1000 };
	static u64 samples[3000];

	for (int round = 0; round < 300; round++) {
		u64 count = 1 + random_below(round % 2 ? ARRAY_SIZE(samples) : 10);
		u64 base = random_magnitude() / 2, total = 0;
		struct histogram histogram = { 0 };

		for (u64 i = 0; i < count; i++) {
			total += samples[i] = draw(round % 3, base);
			histogram_add(&histogram, samples[i]);
		}
		qsort(samples, count, sizeof(*samples), by_value);
		assert_int_equal(histogram_count(&histogram), count);
		assert_int_equal(histogram.total, total);
		assert_int_equal(histogram_min(&histogram), samples[0]);
		assert_int_equal(histogram.max, samples[count - 1]);

		for (size_t i = 0; i < ARRAY_SIZE(permilles); i++) {
			u64 exact = samples[max((count * permilles[i] + 999) / 1000, 1ULL) - 1];
			u64 read = histogram_quantile(&histogram, permilles[i]);

			assert_true(max(read, exact) - min(read, exact) <= 0.07L * exact);
			assert_in_range(read, samples[0], samples[count - 1]);
		}
	}
}

static void one_value_reads_exactly(void **state)
{
	static const u64 values[] = { 0, 1, 1000, 123456789, U64_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		struct histogram histogram = { 0 };

		histogram_add(&histogram, values[i]);
		assert_int_equal(histogram_min(&histogram), values[i]);
		assert_int_equal(histogram_quantile(&histogram, 500), values[i]);
	}
}

static void empty_reads_as_zero(void **state)
{
	struct histogram histogram = { 0 };

	assert_int_equal(histogram_count(&histogram), 0);
	assert_int_equal(histogram_min(&histogram), 0);
	assert_int_equal(histogram_quantile(&histogram, 500), 0);
}

static void merge_forgets_no_column(void **state)
{
	for (int round = 0; round < 200; round++) {
		struct histogram whole = { 0 }, merged = { 0 }, cpus[4] = { 0 };

		/* Few samples, so that some CPUs have none. */
		for (u64 left = random_below(12); left; left--) {
			u64 value = random_magnitude();

			histogram_add(&whole, value);
			histogram_add(&random_of(cpus), value);
		}
		for (size_t cpu = 0; cpu < ARRAY_SIZE(cpus); cpu++)
			histogram_merge(&merged, &cpus[cpu]);
		assert_memory_equal(&merged, &whole, sizeof(whole));
	}
}

UNIT_MAIN(CASE(buckets_tile_all_of_u64), CASE(quantiles_are_within_7_percent),
	  CASE(one_value_reads_exactly), CASE(empty_reads_as_zero), CASE(merge_forgets_no_column))
