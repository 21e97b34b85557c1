/*
 * Workloads whose simulated time is known: clocks SCENE THREADS [AMOUNT]. Each prints the
 * nanoseconds from its threads' start to the last one's end, or what its comment says.
 */
#include "checks.h"

#include <stdatomic.h>
#include <x86intrin.h>

#define MAX_THREADS 128
#define MISSED_PAGES 64

static long threads, amount;
static pthread_barrier_t start_line;
static long began[MAX_THREADS], ended[MAX_THREADS];

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Two instructions a turn. */
static inline void work(long instructions)
{
	long turns = instructions / 2;

	asm volatile("1: dec %0; jnz 1b" : "+r"(turns));
}

static void compute(long id)
{
	work(amount);
}

static char *pages;

static void miss(long id)
{
	for (long page = 0; page < MISSED_PAGES; page++) {
		CHECK(pages[(id * MISSED_PAGES + page) * PAGE] == 1);
		work(amount);
	}
}

/* All threads together pass the lock so many times, and spend as long outside it as inside. */
#define LOCK_ROUNDS 240

static void mutex(long id)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static atomic_int rounds;

	while (rounds++ < LOCK_ROUNDS) {
		pthread_mutex_lock(&lock);
		work(amount);
		pthread_mutex_unlock(&lock);
		work(amount);
	}
}

static void spinlock(long id)
{
	static atomic_int rounds, locked;

	while (rounds++ < LOCK_ROUNDS) {
		while (atomic_exchange(&locked, 1))
			while (locked)
				_mm_pause();
		work(amount);
		locked = 0;
		work(amount);
	}
}

static void sleeps(long id)
{
	nanosleep(&(struct timespec){ .tv_nsec = amount }, NULL);
}

/* Each thread spins until the one before has worked, and never sees that before it was so. */
static void relay(long id)
{
	static atomic_long turn, passed_at;

	while (turn != id)
		continue;
	CHECK((long)__rdtsc() >= passed_at);
	work(amount);
	passed_at = __rdtsc();
	turn++;
}

/* The counter that a thread reads counts its own instructions, whatever the others do. */
static void counter(long id)
{
	long exact = 0;
	unsigned int cpu;

	for (int round = 0; round < 100; round++) {
		unsigned int before, after;
		long turns = amount / 2;

		asm volatile("rdtsc; mov %%eax, %0; 1: dec %2; jnz 1b; rdtsc"
			     : "=&r"(before), "=&a"(after), "+&r"(turns)
			     :
			     : "rdx");
		CHECK(after - before >= amount + 2);
		exact += after - before == amount + 2;
	}
	CHECK(exact >= 95);
	__rdtscp(&cpu);
	CHECK((int)cpu == sched_getcpu());
}

/* Vector registers and thread-local storage stay each thread's own. */
static void registers(long id)
{
	static __thread volatile long own;
	double sum = 0;

	own = id;
	for (long i = 0; i < amount; i++) {
		sum += id + 1;
		CHECK(own == id);
	}
	CHECK(sum == (double)amount * (id + 1));
}

static void (*chosen)(long id);

static void *run(void *argument)
{
	long id = (long)argument;

	pthread_barrier_wait(&start_line);
	began[id] = now();
	chosen(id);
	ended[id] = now();
	return NULL;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(long id);
	} scenes[] = { SCENE(compute), SCENE(miss),  SCENE(mutex),   SCENE(spinlock),
		       SCENE(sleeps),  SCENE(relay), SCENE(counter), SCENE(registers) };
	pthread_t handles[MAX_THREADS];
	long first = INT64_MAX, last = 0;

	CHECK(argc == 4);
	for (size_t i = 0; i < sizeof(scenes) / sizeof(scenes[0]); i++)
		if (!strcmp(scenes[i].name, argv[1]))
			chosen = scenes[i].play;
	threads = atol(argv[2]);
	amount = atol(argv[3]);
	CHECK(chosen && threads > 0 && threads <= MAX_THREADS);
	if (chosen == miss) {
		pages = memset(map_pages(threads * MISSED_PAGES), 1, threads * MISSED_PAGES * PAGE);
		CHECK(!madvise(pages, threads * MISSED_PAGES * PAGE, MADV_PAGEOUT));
	}
	pthread_barrier_init(&start_line, NULL, threads);
	for (long id = 0; id < threads; id++)
		CHECK(!pthread_create(&handles[id], NULL, run, (void *)id));
	for (long id = 0; id < threads; id++) {
		pthread_join(handles[id], NULL);
		first = began[id] < first ? began[id] : first;
		last = ended[id] > last ? ended[id] : last;
	}
	printf("%ld\n", last - first);
	return 0;
}
