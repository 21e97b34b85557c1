/* Never ends by itself: `endless spin|miss|crawl|block|read|flood [THREADS]`. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PAGES 1024

static volatile char pages[PAGES][4096];
static pthread_barrier_t all_started;

/* Says "started" once every thread is inside its function. */
static void announce(void)
{
	if (pthread_barrier_wait(&all_started))
		dprintf(2, "started\n");
}

static __attribute__((noinline)) void endless_spin(void)
{
	announce();
	for (;;)
		pages[0][0]++;
}

static __attribute__((noinline)) void endless_miss(void)
{
	announce();
	for (unsigned int page = 0;; page++)
		pages[page % PAGES][0]++;
}

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Computes for 15 ms between two remote misses, and prints a dot after each. */
static __attribute__((noinline)) void endless_crawl(void)
{
	for (int page = 0; page < PAGES; page++)
		pages[page][0] = 1;
	announce();
	for (unsigned int page = 0; pages[page % PAGES][0]; page++) {
		dprintf(2, ".");
		for (long start = now_ms(); now_ms() < start + 15;)
			continue;
	}
	dprintf(2, "wrong data\n");
}

static __attribute__((noinline)) void endless_block(void)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

	announce();
	pthread_mutex_lock(&mutex);
	for (;;)
		pthread_cond_wait(&never, &mutex);
}

static __attribute__((noinline)) void endless_read(void)
{
	announce();
	while (getchar() != EOF)
		pages[0][0]++;
}

static __attribute__((noinline)) void endless_flood(void)
{
	announce();
	for (;;)
		fwrite((const char *)pages, 1, 65536, stdout);
}

static void *work(void *mode)
{
	if (!strcmp(mode, "spin"))
		endless_spin();
	if (!strcmp(mode, "miss"))
		endless_miss();
	if (!strcmp(mode, "crawl"))
		endless_crawl();
	if (!strcmp(mode, "block"))
		endless_block();
	if (!strcmp(mode, "read"))
		endless_read();
	if (!strcmp(mode, "flood"))
		endless_flood();
	return NULL;
}

int main(int argc, char **argv)
{
	int threads = argc > 2 ? atoi(argv[2]) : 1;
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 65536);
	pthread_barrier_init(&all_started, NULL, threads);
	for (int i = 1; i < threads; i++)
		if (pthread_create(&thread, &small, work, argv[1]))
			return 1;
	work(argv[1]);
	return 0;
}
