/* The counting table, held to a plain array: what is kept is exact, and the rest is counted. */
#include "unit.h"

#include <lib/tally.h>

#define KEYS 600
#define TEXT 0xffffffff80100000ULL

static void kept_counts_are_exact_and_the_rest_is_lost(void **state)
{
	for (int round = 0; round < 200; round++) {
		struct tally tally = { .capacity = 1 << random_below(12) };
		u64 expected[KEYS] = { 0 }, missing = 0, keys = 1 + random_below(KEYS);
		u64 stride = 1 + random_below(64);
		u32 used;

		tally.entries = calloc(tally.capacity, sizeof(*tally.entries));
		for (int i = 0; i < 2000; i++) {
			u64 key = random_below(keys), count = random_below(4);

			expected[key] += count;
			missing += count;
			tally_add(&tally, key * stride, count);
		}
		used = tally_rank(&tally);
		for (u32 i = 0; i < used; i++) {
			struct tally_entry *entry = &tally.entries[i];

			assert_int_equal(entry->count, expected[entry->key / stride]);
			expected[entry->key / stride] = 0; /* so a second entry for it fails */
			missing -= entry->count;
			if (i)
				assert_true(entry[-1].count > entry->count ||
					    (entry[-1].count == entry->count &&
					     entry[-1].key < entry->key));
		}
		assert_int_equal(tally.lost, missing);
		free(tally.entries);
	}
}

static void half_full_of_code_addresses_loses_none(void **state)
{
	static struct tally_entry entries[4096];
	struct tally tally = { .entries = entries, .capacity = ARRAY_SIZE(entries) };

	for (u64 stride = 1; stride <= 4096; stride *= 2) {
		tally_clear(&tally);
		for (u64 i = 0; i < tally.capacity / 2; i++)
			tally_add(&tally, TEXT + i * stride, 1);
		assert_int_equal(tally.lost, 0);
		assert_int_equal(tally_rank(&tally), tally.capacity / 2);
	}
}

static void clear_forgets_losses_too(void **state)
{
	struct tally_entry entries[2] = { 0 };
	struct tally tally = { .entries = entries, .capacity = ARRAY_SIZE(entries) };

	for (u64 key = 0; key < 3; key++)
		tally_add(&tally, key, 5);
	assert_int_equal(tally.lost, 5);
	tally_clear(&tally);
	assert_int_equal(tally.lost, 0);
	assert_int_equal(tally_rank(&tally), 0);
}

UNIT_MAIN(CASE(kept_counts_are_exact_and_the_rest_is_lost),
	  CASE(half_full_of_code_addresses_loses_none), CASE(clear_forgets_losses_too))
