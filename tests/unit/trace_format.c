/* The quick paths of the trace format, against the C library and the plain definitions. */
#include "unit.h"

#include <stdio.h>

#include <lib/math.h>
#include <lib/trace_format.h>

static void decimals_match_printf_in_any_room(void **state)
{
	for (int round = 0; round < 200000; round++) {
		u64 value = round % 2 ? random_magnitude() : random_below(100000002);
		size_t size = 1 + random_below(24);
		int width = round % 3 ? round % 3 * 8 - 8 : (int)random_below(20);
		char *ours = malloc(size), expected[32];
		struct trace_line line = TRACE_LINE(ours, size);

		trace_line_decimal(&line, value, width, round % 5 ? '0' : ' ');
		sprintf(expected, round % 5 ? "%0*llu" : "%*llu", width, value);
		expected[size - 1] = 0;
		assert_string_equal(ours, expected);
		assert_int_equal(line.at - ours, strlen(expected));
		free(ours);
	}
}

static void the_checksum_is_two_running_sums(void **state)
{
	for (u32 words = 0; words < 100; words++) {
		u64 *all = malloc(8 * (4 + words)), sum = 0, sum_of_sums = 0;

		for (u32 i = 0; i < 4 + words; i++)
			all[i] = random_u64();
		((struct trace_chunk *)all)->size = 8 * words;
		for (u32 i = 0; i < 4 + words; i++)
			if (i != 3)
				sum_of_sums += sum += all[i];
		assert_int_equal(trace_checksum((void *)all), random_next(&sum) ^ sum_of_sums);
		free(all);
	}
}

UNIT_MAIN(CASE(decimals_match_printf_in_any_room), CASE(the_checksum_is_two_running_sums))
