/* Updates words of a buffer at random, and checks the sum. Only the updates are profiled. */
#include <stdio.h>

#include "sample.h"

#define USAGE "random [SIZE [UPDATES]]"

static noinline void update_at_random(u64 *buffer, u64 words, u64 updates)
{
	u64 state = 1;

	while (updates--)
		buffer[random_next(&state) % words]++;
}

static noinline u64 add_up(const u64 *buffer, u64 words)
{
	u64 sum = 0;

	while (words--)
		sum += buffer[words];
	return sum;
}

int main(int argc, char **argv)
{
	u64 words = DIV_ROUND_UP(number_argument(argc, argv, 1, 32 << 20, USAGE), sizeof(u64));
	u64 updates = number_argument(argc, argv, 2, 50000, USAGE);
	u64 *buffer = map_zeros(words * sizeof(u64)), start, elapsed;

	kpctl("pcache reset");
	start = now_ns();
	update_at_random(buffer, words, updates);
	elapsed = now_ns() - start;
	kpctl("pause");
	if (add_up(buffer, words) != updates)
		die("updates were lost");
	kpctl("resume");
	printf("%llu updates, %llu ns each\n", updates, elapsed / updates);
	return 0;
}
