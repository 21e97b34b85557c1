/* The lock profiler's reader, on rows as they are while their CPU adds a value. */
#include "../../kernel/profile/lockstat.h"
#include "ktest.h"

KTEST(lockstat_copy_of_a_changing_row_agrees_with_itself)
{
	struct profile_stat whole = { .count = 2, .total = 70, .max = 40, .inverted_min = ~30ULL };
	struct profile_stat ahead = {
		.count = 1, .total = 50 + 45, .max = 50, .inverted_min = ~50ULL
	};
	struct profile_stat behind = { .count = 1, .total = 3, .max = 9, .inverted_min = ~3ULL };
	struct profile_stat begun = { .count = 1, .total = 7 };

	lockstat_reconcile(&whole);
	lockstat_reconcile(&ahead);
	lockstat_reconcile(&behind);
	lockstat_reconcile(&begun);
	EXPECT_EQ(whole.total, 70);
	EXPECT_EQ(ahead.total, 50);
	EXPECT_EQ(behind.total, 9);
	EXPECT_EQ(begun.count, 0);
}
