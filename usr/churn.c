/*
 * Threads write, move, discard and page out their memory at random, and hold every word that they
 * read to a model of it. They also share pages, fork, start threads, and read the reports.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sample.h"

#define USAGE "churn [SEED [MS [THREADS [SIZE]]]]"
#define LONGEST_RUN 40 /* pages; past the ceiling of a TLB flush */
#define SHARED_PAGES 16

/* Every written page starts with this, so that it can be found in a node's RAM. */
#define PAGE_MARK 0x636875726e6564ULL

struct worker {
	pthread_t thread;
	u64 random;
	u64 (*pages)[WORDS_PER_PAGE];
	u64 *stamps; /* the model: what each page was last filled from, or 0 for zeros */
	u64 first, count;
	u64 checked, added;
};

static u64 (*shared)[WORDS_PER_PAGE];
static u64 nr_pages, deadline;

static u64 draw(struct worker *worker, u64 count)
{
	return random_next(&worker->random) % count;
}

static u64 word_of(u64 stamp, u64 index)
{
	return !stamp ? 0 : index ? stamp * (2 * index + 1) : PAGE_MARK;
}

#define for_each_chosen(page, worker) \
	for (u64 page = (worker)->first; page < (worker)->first + (worker)->count; page++)

static void require(bool succeeded, const char *call)
{
	if (!succeeded)
		die("%s failed: %s", call, strerror(errno));
}

static void check(struct worker *worker)
{
	for_each_chosen(page, worker)
	{
		for (u64 index = 0; index < WORDS_PER_PAGE; index++) {
			u64 found = worker->pages[page][index];

			if (found != word_of(worker->stamps[page], index))
				die("wrong data at %p: %#llx, not %#llx",
				    &worker->pages[page][index], found,
				    word_of(worker->stamps[page], index));
		}
		worker->checked++;
	}
}

static void fill(struct worker *worker)
{
	check(worker);
	for_each_chosen(page, worker)
	{
		u64 stamp = worker->stamps[page] = random_next(&worker->random) | 1;

		for (u64 index = 0; index < WORDS_PER_PAGE; index++)
			worker->pages[page][index] = word_of(stamp, index);
	}
}

static void discard(struct worker *worker)
{
	void *start = worker->pages[worker->first];
	size_t size = worker->count * PAGE_BYTES;

	require(!madvise(start, size, MADV_DONTNEED), "madvise");
	for_each_chosen(page, worker) worker->stamps[page] = 0;
}

/* Only a hint, which an old Linux refuses. */
static void push_out(struct worker *worker)
{
	require(!madvise(worker->pages[worker->first], worker->count * PAGE_BYTES, PAGE_OUT) ||
			errno == EINVAL,
		"madvise");
}

static void check_read_only(struct worker *worker)
{
	require(!mprotect(worker->pages, nr_pages * PAGE_BYTES, PROT_READ), "mprotect");
	check(worker);
	require(!mprotect(worker->pages, nr_pages * PAGE_BYTES, PROT_READ | PROT_WRITE),
		"mprotect");
}

static void move(struct worker *worker)
{
	size_t size = nr_pages * PAGE_BYTES;

	worker->pages =
		mremap(worker->pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, map_zeros(size));
	require(worker->pages != MAP_FAILED, "mremap");
}

static void add_to_shared(struct worker *worker)
{
	for_each_chosen(page, worker)
		__atomic_fetch_add(&shared[page % SHARED_PAGES][0], 1, __ATOMIC_RELAXED);
	worker->added += worker->count;
}

static void *fill_and_end(void *worker)
{
	fill(worker);
	return NULL;
}

static void fill_in_new_thread(struct worker *worker)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, fill_and_end, worker);
	require(!errno, "pthread_create");
	pthread_join(thread, NULL);
}

/* Both write the same pages at once, and neither may see what the other has written. */
static void fill_in_both_after_fork(struct worker *worker)
{
	pid_t child = fork();
	int status;

	require(child >= 0, "fork");
	worker->random += !child;
	fill(worker);
	check(worker);
	if (!child)
		_exit(0);
	require(waitpid(child, &status, 0) == child, "waitpid");
	if (status)
		die("a child has ended with status %#x", status);
	check(worker);
}

/* Linux has none of these, and a build may lack some. */
static void read_report(struct worker *worker)
{
	static const char *const paths[] = { "/prof/points", "/prof/heatmap", "/prof/pcache",
					     "/prof/syscalls", "/prof/mpstat" };
	int file = open(paths[draw(worker, ARRAY_SIZE(paths))], O_RDONLY);
	char text[PAGE_BYTES];

	if (file < 0)
		return;
	require(read(file, text, sizeof(text)) > 0, "reading a report");
	close(file);
}

static void *work(void *argument)
{
	static void (*const common[])(struct worker *) = { check, fill, fill, add_to_shared };
	static void (*const rare[])(
		struct worker *) = { discard,	 push_out,	     check_read_only,
				     move,	 fill_in_new_thread, fill_in_both_after_fork,
				     read_report };
	struct worker *worker = argument;

	worker->pages = map_zeros(nr_pages * PAGE_BYTES);
	worker->stamps = map_zeros(nr_pages * sizeof(u64));
	do {
		worker->first = draw(worker, nr_pages);
		worker->count = 1 + draw(worker, draw(worker, 4) ? 2 : LONGEST_RUN);
		worker->count = min(worker->count, nr_pages - worker->first);
		if (draw(worker, 8))
			common[draw(worker, ARRAY_SIZE(common))](worker);
		else
			rare[draw(worker, ARRAY_SIZE(rare))](worker);
	} while (now_ns() < deadline);
	worker->first = 0;
	worker->count = nr_pages;
	check(worker);
	return NULL;
}

/* Keeps faulting until the exit, which must clean up after a thread that is in the kernel. */
static void *linger(void *unused __maybe_unused)
{
	for (;;) {
		char *page = map_zeros(PAGE_BYTES);

		WRITE_ONCE(*page, 1);
		munmap(page, PAGE_BYTES);
		usleep(500);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static struct worker workers[MAX_THREADS];
	u64 seed = number_argument(argc, argv, 1, 1, USAGE);
	u64 ms = number_argument(argc, argv, 2, 1000, USAGE);
	u64 nr_threads = number_argument(argc, argv, 3, 4, USAGE);
	u64 size = number_argument(argc, argv, 4, 16 << 20, USAGE);
	u64 checked = 0, added = 0, found = 0;
	pthread_t lingerer;

	if (nr_threads > MAX_THREADS)
		die("at most %d threads", MAX_THREADS);
	nr_pages = DIV_ROUND_UP(size, nr_threads * PAGE_BYTES);
	shared = map_zeros(SHARED_PAGES * PAGE_BYTES);
	deadline = now_ns() + ms * 1000000;
	errno = pthread_create(&lingerer, NULL, linger, NULL);
	require(!errno, "pthread_create");
	for (struct worker *worker = workers; worker < workers + nr_threads; worker++) {
		worker->random = random_next(&seed);
		errno = pthread_create(&worker->thread, NULL, work, worker);
		require(!errno, "pthread_create");
	}
	for (struct worker *worker = workers; worker < workers + nr_threads; worker++) {
		pthread_join(worker->thread, NULL);
		checked += worker->checked;
		added += worker->added;
	}
	for (int page = 0; page < SHARED_PAGES; page++)
		found += shared[page][0];
	if (found != added)
		die("wrong data in the shared pages: they add up to %llu, not %llu", found, added);
	printf("%llu pages checked\n", checked);
	return 0;
}
