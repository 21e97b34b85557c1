/* Reads one page after another, computing in between, and times each read by itself. */
#include <stdio.h>
#include <stdlib.h>

#include "sample.h"

#define USAGE "trickle [SIZE [MICROSECONDS]]"

static noinline void compute_until(u64 deadline)
{
	while (now_ns() < deadline)
		for (volatile int turn = 0; turn < 1000; turn++)
			continue;
}

static int compare_times(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

int main(int argc, char **argv)
{
	u64 pages = DIV_ROUND_UP(number_argument(argc, argv, 1, 16 << 20, USAGE), PAGE_BYTES);
	u64 gap = 1000 * number_argument(argc, argv, 2, 400, USAGE);
	volatile char *buffer = map_zeros(pages * PAGE_BYTES);
	u64 *times = map_zeros(pages * sizeof(*times));

	/* The second round leaves only clean pages in the pcache. */
	for (u64 page = 0; page < pages; page++)
		buffer[page * PAGE_BYTES] = 1;
	for (u64 page = 0; page < pages; page++)
		times[page] = buffer[page * PAGE_BYTES];
	for (u64 page = 0; page < pages; page++) {
		u64 start = now_ns();

		if (buffer[page * PAGE_BYTES] != 1)
			die("page %llu holds wrong data", page);
		times[page] = now_ns() - start;
		compute_until(start + gap);
	}
	qsort(times, pages, sizeof(*times), compare_times);
	printf("%llu pages, median %llu ns a page\n", pages, times[pages / 2]);
	return 0;
}
