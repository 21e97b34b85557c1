/*
 * What every unit test includes first: cmocka, and random numbers that start from the same seed in
 * each case. UNIT_SEED=N in the environment picks another seed.
 */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <lib/math.h>

static u64 unit_random_state;

static inline int unit_reseed(void **state)
{
	const char *seed = getenv("UNIT_SEED");

	unit_random_state = seed ? strtoull(seed, NULL, 0) : 1;
	return 0;
}

static inline u64 random_u64(void)
{
	return random_next(&unit_random_state);
}

static inline u64 random_below(u64 limit)
{
	return random_u64() % limit;
}

/* Every length in bits is as likely, so small and huge values both come up. */
static inline u64 random_magnitude(void)
{
	unsigned int shift = random_below(64);

	return random_u64() >> shift;
}

#define random_of(array) ((array)[random_below(ARRAY_SIZE(array))])

/* Fills text with up to size - 1 characters of alphabet. */
static inline char *random_text(char *text, size_t size, const char *alphabet)
{
	size_t length = random_below(size);

	for (size_t i = 0; i < length; i++)
		text[i] = alphabet[random_below(strlen(alphabet))];
	text[length] = 0;
	return text;
}

#define CASE(function) cmocka_unit_test_setup(function, unit_reseed)
#define UNIT_MAIN(...)                                             \
	int main(void)                                             \
	{                                                          \
		const struct CMUnitTest cases[] = { __VA_ARGS__ }; \
                                                                   \
		return cmocka_run_group_tests(cases, NULL, NULL);  \
	}

#endif
