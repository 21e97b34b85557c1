/* Threads whose misses wait for each other: `sharing lock` and `sharing barrier`. Build with -fopenmp. */
#include "checks.h"

#define THREADS 4
#define PAGES 1024
#define UPDATES 2000
#define VERTICES 60000
#define EDGES 8
#define REACH 6000
#define ROUNDS 6

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile char table[PAGES * PAGE];

/* Every miss is under one lock, and most of the work is not. */
static void *update(void *id)
{
	unsigned int seed = (long)id;

	for (int i = 0; i < UPDATES; i++) {
		long page = rand_r(&seed) % PAGES;

		for (volatile int turn = 0; turn < 300; turn++)
			continue;
		pthread_mutex_lock(&lock);
		table[page * PAGE]++;
		pthread_mutex_unlock(&lock);
	}
	return NULL;
}

static void share_a_lock(void)
{
	pthread_t threads[THREADS];

	for (long page = 0; page < PAGES; page++)
		table[page * PAGE] = 1;
	for (long i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, update, (void *)i));
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

/* Each round of ranking a graph ends at a barrier, where OpenMP's threads spin. */
static void meet_at_barriers(void)
{
	static int edges[VERTICES][EDGES];
	static double ranks[2][VERTICES];

	for (int vertex = 0; vertex < VERTICES; vertex++)
		for (int i = 0; i < EDGES; i++)
			edges[vertex][i] = (vertex + rand() % REACH) % VERTICES;
	for (int round = 0; round < ROUNDS; round++) {
#pragma omp parallel for num_threads(THREADS)
		for (int vertex = 0; vertex < VERTICES; vertex++) {
			double sum = 1;

			for (int i = 0; i < EDGES; i++)
				sum += ranks[round % 2][edges[vertex][i]];
			ranks[!(round % 2)][vertex] = sum / (EDGES + 1);
		}
	}
	CHECK(ranks[0][0] > 0);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	(strcmp(argv[1], "lock") ? meet_at_barriers : share_a_lock)();
	return 0;
}
