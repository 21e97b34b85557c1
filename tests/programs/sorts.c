/* Sorts 1000 times with the C library's qsort, and prints how often that has compared. */
#include "checks.h"

static long comparisons;

static int compare(const void *a, const void *b)
{
	comparisons++;
	return *(const int *)a - *(const int *)b;
}

static noinline int sort_once(int seed)
{
	int numbers[20];

	for (int i = 0; i < 20; i++)
		numbers[i] = (seed + i) * 7919 % 101;
	qsort(numbers, 20, sizeof(*numbers), compare);
	return numbers[0];
}

int main(void)
{
	for (int seed = 0; seed < 1000; seed++)
		CHECK(sort_once(seed) >= 0);
	printf("%ld\n", comparisons);
	return 0;
}
