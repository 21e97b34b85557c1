/* Threads insert keys into one chained hash table, under striped locks, then look them all up. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "sample.h"

#define USAGE "hashtable [THREADS [KEYS]]"
#define NR_LOCKS 256

struct entry {
	struct entry *next;
	u64 key;
	u64 value[30];
};

static struct entry **buckets;
static pthread_mutex_t locks[NR_LOCKS];
static pthread_barrier_t all_inserted;
static u64 nr_threads, nr_keys;

static u64 bucket_of(u64 key)
{
	return random_next(&key) % nr_keys;
}

static noinline void table_insert(u64 key)
{
	struct entry *entry = malloc(sizeof(*entry));
	u64 bucket = bucket_of(key);

	if (!entry)
		die("out of memory");
	entry->key = key;
	for (size_t i = 0; i < ARRAY_SIZE(entry->value); i++)
		entry->value[i] = key + i;
	pthread_mutex_lock(&locks[bucket % NR_LOCKS]);
	entry->next = buckets[bucket];
	buckets[bucket] = entry;
	pthread_mutex_unlock(&locks[bucket % NR_LOCKS]);
}

static noinline void table_check(u64 key)
{
	const struct entry *entry = buckets[bucket_of(key)];

	while (entry && entry->key != key)
		entry = entry->next;
	for (size_t i = 0; i < ARRAY_SIZE(entry->value); i++)
		if (!entry || entry->value[i] != key + i)
			die("key %llu is missing or damaged", key);
}

static void *work(void *argument)
{
	u64 index = (u64)argument;

	for (u64 key = index; key < nr_keys; key += nr_threads)
		table_insert(key);
	pthread_barrier_wait(&all_inserted);
	for (u64 key = (index + 1) % nr_threads; key < nr_keys; key += nr_threads)
		table_check(key);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[MAX_THREADS];

	nr_threads = number_argument(argc, argv, 1, 4, USAGE);
	nr_keys = number_argument(argc, argv, 2, 50000, USAGE);
	if (nr_threads > MAX_THREADS)
		die("at most %d threads", MAX_THREADS);
	buckets = map_zeros(nr_keys * sizeof(*buckets));
	for (int i = 0; i < NR_LOCKS; i++)
		pthread_mutex_init(&locks[i], NULL);
	pthread_barrier_init(&all_inserted, NULL, nr_threads);
	for (u64 i = 0; i < nr_threads; i++)
		if (pthread_create(&threads[i], NULL, work, (void *)i))
			die("cannot start a thread");
	for (u64 i = 0; i < nr_threads; i++)
		pthread_join(threads[i], NULL);
	printf("%llu threads stored and found %llu keys\n", nr_threads, nr_keys);
	return 0;
}
