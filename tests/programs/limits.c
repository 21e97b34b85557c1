/* Programs at the limits that Documentation/programs.md states. */
#include "checks.h"

#include <semaphore.h>

#define MAX_THREADS 512
#define MAX_MAPPINGS 8192
#define MAX_DESCRIPTORS 1024
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define WRITABLE (PROT_READ | PROT_WRITE)
#define FAR_AWAY ((char *)(1UL << 40))

static int start_thread(pthread_t *thread, void *(*function)(void *), void *argument)
{
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 16 * PAGE);
	return pthread_create(thread, &small, function, argument);
}

static void *count_a_while(void *id)
{
	for (volatile int i = 0; i < 5000; i++)
		continue;
	*(long *)id = syscall(SYS_gettid);
	return NULL;
}

static void threads_in_turn(void)
{
	for (int i = 0; i < 3 * MAX_THREADS; i++) {
		pthread_t thread;
		long id;

		CHECK(!start_thread(&thread, count_a_while, &id));
		CHECK(!pthread_join(thread, NULL));
		CHECK_FAILS(syscall(SYS_tgkill, getpid(), id, 0), ESRCH);
	}
}

static void *wait_at(void *gate)
{
	sem_wait(gate);
	return NULL;
}

/* The place of a thread that was joined is free at once, and there is no other. */
static void most_threads(void)
{
	static pthread_t threads[MAX_THREADS];
	static sem_t gates[MAX_THREADS];

	for (int i = 1; i < MAX_THREADS; i++)
		CHECK(!sem_init(&gates[i], 0, 0) && !start_thread(&threads[i], wait_at, &gates[i]));
	for (int i = 1; i < 50; i++) {
		CHECK(start_thread(&threads[0], wait_at, &gates[0]) == EAGAIN);
		CHECK(!sem_post(&gates[i]) && !pthread_join(threads[i], NULL));
		CHECK(!start_thread(&threads[i], wait_at, &gates[i]));
	}
	for (int i = 1; i < MAX_THREADS; i++)
		CHECK(!sem_post(&gates[i]) && !pthread_join(threads[i], NULL));
}

static char *map_at(char *address, size_t pages, int protection)
{
	return mmap(address, pages * PAGE, protection, ANONYMOUS | MAP_FIXED, -1, 0);
}

static void most_mappings(void)
{
	static char *pages[MAX_MAPPINGS];
	char *wide = map_at(FAR_AWAY, 8, WRITABLE), *heap;
	int count = 0;

	CHECK(wide == FAR_AWAY && sbrk(PAGE) != (void *)-1);
	wide[3 * PAGE] = 7;
	while ((pages[count] = mmap(NULL, PAGE, count % 2 ? PROT_READ : PROT_NONE, ANONYMOUS, -1,
				    0)) != MAP_FAILED)
		CHECK(++count < MAX_MAPPINGS);
	CHECK(errno == ENOMEM && count > MAX_MAPPINGS - 12);

	/* What needs one more mapping fails, and loses nothing. */
	CHECK_FAILS(munmap(wide + 3 * PAGE, PAGE), ENOMEM);
	CHECK_FAILS(mprotect(wide + 3 * PAGE, PAGE, PROT_NONE), ENOMEM);
	CHECK_FAILS(map_at(wide + 3 * PAGE, 1, PROT_NONE), ENOMEM);
	CHECK_FAILS(mremap(wide, 4 * PAGE, 3 * PAGE, 0), ENOMEM);
	CHECK_FAILS(mremap(wide + 3 * PAGE, PAGE, 2 * PAGE, MREMAP_MAYMOVE), ENOMEM);
	CHECK(wide[3 * PAGE]++ == 7);

	/* All else works. */
	CHECK(!munmap(wide + 7 * PAGE, PAGE) && mremap(wide, 7 * PAGE, 9 * PAGE, 0) == wide);
	CHECK(!madvise(wide, 9 * PAGE, MADV_DONTNEED) && !wide[3 * PAGE]);
	CHECK(!mprotect(wide, 9 * PAGE, PROT_READ) && map_at(wide, 9, WRITABLE) == wide);
	CHECK((heap = sbrk(4 * PAGE)) != (void *)-1 && !heap[3 * PAGE] && !brk(heap));
	while (count--)
		CHECK(!munmap(pages[count], PAGE));
	CHECK(!munmap(wide + 3 * PAGE, PAGE) && !munmap(wide, 9 * PAGE));
}

/* Each step needs two new page tables. */
#define STEPS 1000
#define STEP (1UL << 30)

static void *slide(void *first)
{
	for (char *page = first; page < (char *)first + STEPS * STEP; page += STEP) {
		CHECK(map_at(page, 1, WRITABLE) == page && !page[0]++);
		CHECK(!munmap(page, PAGE));
	}
	return NULL;
}

/* Two threads free the tables that the other is about to use. */
static void unmapping_frees_tables(void)
{
	pthread_t thread;

	CHECK(!start_thread(&thread, slide, FAR_AWAY + PAGE));
	slide(FAR_AWAY + 3 * PAGE);
	CHECK(!pthread_join(thread, NULL));
}

static void moving_frees_tables(void)
{
	char *page = map_at(FAR_AWAY, 1, WRITABLE);

	*page = 7;
	for (int i = 0; i < STEPS; i++, page += STEP)
		CHECK(mremap(page, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page + STEP) ==
		      page + STEP);
	CHECK(*page == 7 && !munmap(page, PAGE));
}

static void neighbours_merge(void)
{
	char *moved;

	for (int page = 0; page < 8; page++) {
		CHECK(map_at(FAR_AWAY + page * PAGE, 1, WRITABLE) != MAP_FAILED);
		FAR_AWAY[page * PAGE] = page;
	}
	CHECK(map_at(FAR_AWAY + 8 * PAGE, 1, PROT_NONE) != MAP_FAILED);
	moved = mremap(FAR_AWAY, 8 * PAGE, 16 * PAGE, MREMAP_MAYMOVE);
	CHECK(moved != MAP_FAILED);
	for (int page = 0; page < 16; page++)
		CHECK(moved[page * PAGE] == (page < 8 ? page : 0));
	CHECK(!munmap(moved, 16 * PAGE) && !munmap(FAR_AWAY + 8 * PAGE, PAGE));
}

/* Two mappings that merge, with 3 and 5 misses. The second then moves, and has 6 more. */
static void rows(void)
{
	char *moved = FAR_AWAY + STEP;

	CHECK(map_at(FAR_AWAY, 3, WRITABLE) != MAP_FAILED);
	CHECK(map_at(FAR_AWAY + 3 * PAGE, 5, WRITABLE) != MAP_FAILED);
	memset(FAR_AWAY, 1, 8 * PAGE);
	CHECK(mremap(FAR_AWAY + 3 * PAGE, 5 * PAGE, 6 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED,
		     moved) == moved);
	memset(moved, 1, 6 * PAGE);
}

static void most_descriptors(void)
{
	for (int descriptor = 3; descriptor < MAX_DESCRIPTORS; descriptor++)
		CHECK(dup(1) == descriptor);
	CHECK_FAILS(open("/dev/null", O_RDONLY), EMFILE);
	CHECK(dup2(2, 9) == 9 && !close(9) && open("/dev/null", O_RDONLY) == 9);
}

static void wait_for_input(void)
{
	CHECK(getchar() != EOF);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		SCENE(threads_in_turn),
		SCENE(most_threads),
		SCENE(most_mappings),
		SCENE(unmapping_frees_tables),
		SCENE(moving_frees_tables),
		SCENE(neighbours_merge),
		SCENE(rows),
		SCENE(most_descriptors),
		SCENE(wait_for_input),
		{ 0 },
	};

	return play_scenes(scenes, argc, argv);
}
