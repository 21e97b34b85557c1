/* Writes a word in each page of a buffer, then reads the pages in order, pass after pass. */
#include <stdio.h>
#include <string.h>

#include "sample.h"

#define USAGE "scan [SIZE [PASSES [read|write|cold]]]"

static noinline void fill_pages(u64 *buffer, u64 pages)
{
	for (u64 page = 0; page < pages; page++)
		buffer[page * WORDS_PER_PAGE] = page;
}

static noinline void scan_pages(volatile u64 *buffer, u64 pages, u64 added, bool write)
{
	for (u64 page = 0; page < pages; page++) {
		if (buffer[page * WORDS_PER_PAGE] != page + added)
			die("page %llu holds wrong data", page);
		if (write)
			buffer[page * WORDS_PER_PAGE]++;
	}
}

int main(int argc, char **argv)
{
	u64 pages = DIV_ROUND_UP(number_argument(argc, argv, 1, 32 << 20, USAGE), PAGE_BYTES);
	u64 passes = number_argument(argc, argv, 2, 3, USAGE);
	const char *mode = argc > 3 ? argv[3] : "read";
	bool write = !strcmp(mode, "write"), cold = !strcmp(mode, "cold");
	u64 *buffer = map_zeros(pages * PAGE_BYTES);

	if (argc > 4 || (!write && !cold && strcmp(mode, "read")))
		die("usage: " USAGE);
	fill_pages(buffer, pages);
	for (u64 pass = 0; pass < passes; pass++) {
		u64 start;

		/* With the buffer paged out, its misses find free lines. */
		if (cold)
			page_out(buffer, pages * PAGE_BYTES);
		start = now_ns();
		scan_pages(buffer, pages, write ? pass : 0, write);
		printf("pass %llu: %llu pages, %llu ns a page\n", pass + 1, pages,
		       (now_ns() - start) / pages);
	}
	return 0;
}
