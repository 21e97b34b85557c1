/* The statistics' arithmetic, held to 128-bit arithmetic. */
#include "unit.h"

typedef unsigned __int128 u128;

static void scale_rounds_to_the_nearest_and_saturates(void **state)
{
	for (int round = 0; round < 100000; round++) {
		u64 value = random_magnitude(), times = random_magnitude();
		u64 over = random_magnitude() ?: U64_MAX;
		u128 product = (u128)value * times;
		u128 exact = product / over + (product % over * 2 >= over);

		assert_int_equal(scale(value, times, over), exact > U64_MAX ? U64_MAX : (u64)exact);
	}
	assert_int_equal(scale(U64_MAX, U64_MAX, U64_MAX), U64_MAX);
	assert_int_equal(scale(U64_MAX - 1, U64_MAX, U64_MAX), U64_MAX - 1);
	assert_int_equal(scale(5, 5, 0), 0);
}

static void rank_is_the_least_that_covers_the_quantile(void **state)
{
	for (int round = 0; round < 100000; round++) {
		u64 count = random_magnitude(), permille = random_below(1001);
		u64 exact = ((u128)count * permille + 999) / 1000;

		assert_int_equal(quantile_rank(count, permille), exact ?: 1);
	}
}

static void percent_prints_decimals_not_a_remainder(void **state)
{
	char text[128];

	snprintf(text, sizeof(text), PERCENT_FORMAT " " PERCENT_FORMAT, PERCENT_ARGS(44, 302),
		 PERCENT_ARGS(1, 2000));
	assert_string_equal(text, "14.57 0.05");
	assert_int_equal(percent_x100(U64_MAX, U64_MAX), 10000);
	assert_int_equal(percent_x100(0, 0), 0);
}

static void random_is_splitmix64(void **state)
{
	u64 seed = 0;

	assert_int_equal(random_next(&seed), 0xe220a8397b1dcdafULL);
	assert_int_equal(random_next(&seed), 0x6e789e6aa1b965f4ULL);
}

static void helpers_evaluate_once_and_keep_high_bits(void **state)
{
	int calls = 0;

	assert_int_equal(clamp(++calls + 10, 2, 5), 5);
	assert_int_equal(calls, 1);
	assert_int_equal(ALIGN(0x100000001ULL, 4096U), 0x100001000ULL);
	assert_int_equal(ALIGN_DOWN(0x100001fffULL, 4096U), 0x100001000ULL);
}

UNIT_MAIN(CASE(scale_rounds_to_the_nearest_and_saturates),
	  CASE(rank_is_the_least_that_covers_the_quantile),
	  CASE(percent_prints_decimals_not_a_remainder), CASE(random_is_splitmix64),
	  CASE(helpers_evaluate_once_and_keep_high_bits))
