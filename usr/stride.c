/* Threads read their own streams of pages, each at a fixed stride. Only those reads are profiled. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "sample.h"

#define USAGE "stride [SIZE [STRIDE [STREAMS [THREADS [backward]]]]]"

static volatile u64 *buffer;
static u64 stride, streams, stream_pages;
static bool backward;

static noinline void *walk(void *argument)
{
	u64 first = (u64)argument * streams * stream_pages;

	for (u64 step = 0; step < stream_pages; step += stride)
		for (u64 stream = 0; stream < streams; stream++) {
			u64 page = first + stream * stream_pages +
				   (backward ? stream_pages - 1 - step : step);

			if (buffer[page * WORDS_PER_PAGE] != page)
				die("page %llu holds wrong data", page);
		}
	return NULL;
}

int main(int argc, char **argv)
{
	u64 pages = number_argument(argc, argv, 1, 32 << 20, USAGE) / PAGE_BYTES;
	u64 nr_threads = number_argument(argc, argv, 4, 1, USAGE), start, elapsed, reads;
	pthread_t threads[MAX_THREADS];

	stride = number_argument(argc, argv, 2, 1, USAGE);
	streams = number_argument(argc, argv, 3, 1, USAGE);
	backward = argc == 6 && !strcmp(argv[5], "backward");
	stream_pages = pages / streams / nr_threads;
	if (argc > 5 + backward || nr_threads > MAX_THREADS || !stream_pages)
		die("usage: " USAGE ", with a page for each stream and at most %d threads",
		    MAX_THREADS);
	buffer = map_zeros(pages * PAGE_BYTES);
	for (u64 page = 0; page < pages; page++)
		buffer[page * WORDS_PER_PAGE] = page;
	page_out((void *)buffer, pages * PAGE_BYTES);
	kpctl("pcache reset");
	start = now_ns();
	for (u64 i = 1; i < nr_threads; i++)
		if (pthread_create(&threads[i], NULL, walk, (void *)i))
			die("cannot start a thread");
	walk(0);
	for (u64 i = 1; i < nr_threads; i++)
		pthread_join(threads[i], NULL);
	elapsed = now_ns() - start;
	reads = DIV_ROUND_UP(stream_pages, stride) * streams * nr_threads;
	printf("%llu pages, %llu ns a page\n", reads, elapsed / reads);
	return 0;
}
