/* The lock profiler's reader, on rows as they are while their CPU adds a value. */
#include "../../kernel/profile/lockstat/lockstat.h"
#include "ktest.h"

KTEST(lockstat_copy_of_a_changing_row_agrees_with_itself)
{
	const struct lockstat_row row = {
		.hold = { .count = 2, .total = 70, .min = 30, .max = 40 },
		.wait = { .count = 1, .total = 50 + 45, .min = 50, .max = 50 },
		.spins = { .count = 1, .total = 3, .min = 3, .max = 9 },
		.blocking = { .count = 2, .total = 10 + 10 + 1, .min = 1, .max = 10 },
	};
	struct lockstat_row copy;

	lockstat_copy_row(&copy, &row);
	EXPECT_EQ(copy.hold.total, 70);
	EXPECT_EQ(copy.wait.total, 50);
	EXPECT_EQ(copy.spins.total, 9);
	EXPECT_EQ(copy.blocking.total, 20);
}
