/* Data whose misses are known. The first argument is the number of threads. */
#include "checks.h"

#define TURNS 10

static volatile char table[500 * PAGE];
static char *volatile big;
static long threads;

static noinline void touch(volatile char *memory, long first, long end, int turns)
{
	for (int turn = 0; turn < turns; turn++)
		for (long page = first; page < end; page++)
			memory[page * PAGE]++; /* the access */
}

/* Under a small pcache, 80% of the misses are on `big`, and 20% on `table`. */
static void *work(void *id)
{
	for (int turn = 0; turn < TURNS; turn++) {
		touch(big, 2000 * (long)id / threads, 2000 * ((long)id + 1) / threads, 1);
		touch(table, 500 * (long)id / threads, 500 * ((long)id + 1) / threads, 1);
	}
	return NULL;
}

static void mark(const char *text)
{
	CHECK(dprintf(open("/prof/kpoprofile", O_WRONLY), "%s\n", text) > 0);
}

int main(int argc, char **argv)
{
	pthread_t ids[16];

	threads = atol(argv[1]);
	big = malloc(2000 * PAGE); /* the allocation */
	for (long id = 0; id < threads; id++)
		CHECK(!pthread_create(&ids[id], NULL, work, (void *)id));
	for (long id = 0; id < threads; id++)
		pthread_join(ids[id], NULL);
	/* With no threads: two phases, whose working sets are 300 and 1500 pages. */
	mark("small");
	touch(big, 0, 300, threads ? 0 : 20000);
	mark("large");
	touch(big, 0, 1500, threads ? 0 : 4000);
	return 0;
}
