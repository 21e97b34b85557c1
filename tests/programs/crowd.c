/*
 * crowd THREADS MILLISECONDS: threads update random pages. After a warm-up they are watched
 * for that long. Prints the time for each update, and the fewest and the most that one thread made.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define PAGES 8192
#define PAGE 4096
#define MAX_THREADS 512

static volatile char pages[PAGES][PAGE];
static volatile int updates[MAX_THREADS];
static volatile enum {
	GATHER,
	WARM_UP,
	COUNT,
	STOP
} phase;

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void *update(void *number)
{
	uint64_t state = ((uintptr_t)number + 1) * 0x9e3779b97f4a7c15ULL;

	while (phase == GATHER)
		usleep(10000);
	while (phase != STOP) {
		state = state * 6364136223846793005ULL + 1;
		pages[(state >> 33) % PAGES][0] = 1;
		updates[(uintptr_t)number] += phase == COUNT;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	int threads = argc == 3 ? atoi(argv[1]) : 0, microseconds;
	int sum = 0, fewest = INT32_MAX, most = 0;
	pthread_attr_t small;
	long long took;

	if (threads < 1 || threads > MAX_THREADS)
		return 2;
	microseconds = atoi(argv[2]) * 1000;
	for (int page = 0; page < PAGES; page++)
		pages[page][0] = 1;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 16 * PAGE);
	for (long i = 0; i < threads; i++) {
		pthread_t thread;

		if (pthread_create(&thread, &small, update, (void *)i))
			return 3;
	}
	now();
	phase = WARM_UP;
	usleep(20000);
	took = -now();
	phase = COUNT;
	usleep(microseconds);
	phase = STOP;
	took += now();
	for (int i = 0; i < threads; i++) {
		int made = updates[i];

		sum += made;
		fewest = made < fewest ? made : fewest;
		most = made > most ? made : most;
	}
	dprintf(1, "each: %lld fewest: %d most: %d\n", took / sum, fewest, most);
	_exit(0);
}
