/* System calls that must behave as on Linux. The tests run this on the host too, to prove it fair. */
#include "checks.h"

#include <sched.h>
#include <sys/stat.h>
#include <sys/uio.h>

#define PAGES 300UL
#define THREADS 4

static void stamp(char *memory, size_t pages, int seed)
{
	for (size_t page = 0; page < pages; page++)
		memset(memory + page * PAGE, (char)(page * 7 + seed), PAGE);
}

static int is_stamped(const char *memory, size_t first, size_t pages, int seed)
{
	for (size_t at = first * PAGE; at < (first + pages) * PAGE; at += 512)
		if (memory[at] != (char)(at / PAGE * 7 + seed))
			return 0;
	return 1;
}

static int is_zero(const char *memory, size_t pages)
{
	for (size_t at = 0; at < pages * PAGE; at += 512)
		if (memory[at])
			return 0;
	return 1;
}

/* Asks the kernel, so that an unreadable page is an error and not a crash. */
static int is_readable(const char *page)
{
	return syscall(SYS_access, page, F_OK) == 0 || errno != EFAULT;
}

static int is_writable(char *page)
{
	return !syscall(SYS_clock_gettime, CLOCK_MONOTONIC, page + 8);
}

static void mappings(void)
{
	char *memory = map_pages(PAGES), *hole = memory + 100 * PAGE;
	int fixed = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;

	CHECK(is_zero(memory, PAGES));
	stamp(memory, PAGES, 1);
	CHECK(!munmap(hole, 50 * PAGE));
	CHECK(!is_readable(hole) && !is_readable(hole + 49 * PAGE) &&
	      is_readable(hole + 50 * PAGE));
	CHECK_FAILS(mprotect(memory, PAGES * PAGE, PROT_READ), ENOMEM);
	CHECK(mmap(hole - PAGE, 52 * PAGE, PROT_READ | PROT_WRITE, fixed, -1, 0) == hole - PAGE);
	CHECK(is_zero(hole - PAGE, 52) && is_stamped(memory, 0, 99, 1) &&
	      is_stamped(memory, 151, 149, 1));
	CHECK(!mprotect(memory, PAGES * PAGE, PROT_READ | PROT_WRITE));
	stamp(memory, PAGES, 2);
	CHECK(!madvise(memory, 290 * PAGE, MADV_DONTNEED));
	CHECK(is_zero(memory, 290) && is_stamped(memory, 290, 10, 2));
	CHECK_FAILS(munmap(memory + 1, PAGE), EINVAL);
	CHECK_FAILS(mmap(NULL, 0, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), EINVAL);
	CHECK_FAILS(mmap(NULL, 1UL << 60, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), ENOMEM);
	CHECK(!munmap(memory, PAGES * PAGE));

	memory = mmap(NULL, 1UL << 42, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
		      0);
	CHECK(memory != MAP_FAILED && !mprotect(memory + (1UL << 41), PAGE, PROT_WRITE));
	memory[1UL << 41] = 1;
	CHECK(!munmap(memory, 1UL << 42));
}

static void protection(void)
{
	static const unsigned char return_42[] = { 0xb8, 42, 0, 0, 0, 0xc3 };
	char *memory = map_pages(PAGES), *last = memory + (PAGES - 1) * PAGE;

	stamp(memory, PAGES, 3);
	CHECK(!mprotect(memory, PAGES * PAGE, PROT_NONE));
	CHECK(!is_readable(memory) && !is_readable(last));
	stamp(map_pages(PAGES), PAGES, 0);
	CHECK(!mprotect(memory, PAGES * PAGE, PROT_READ));
	CHECK(is_stamped(memory, 0, PAGES, 3) && !is_writable(memory) && !is_writable(last));
	CHECK(!mprotect(last, PAGE, PROT_READ | PROT_WRITE) && is_writable(last));
	memcpy(last, return_42, sizeof(return_42));
	CHECK(!mprotect(last, PAGE, PROT_READ | PROT_EXEC) && ((int (*)(void))last)() == 42);
}

static void remapping(void)
{
	char *memory = map_pages(PAGES + 1), *moved, *target = map_pages(2 * PAGES);

	stamp(memory, PAGES, 4);
	CHECK(!mprotect(memory + PAGES * PAGE, PAGE, PROT_NONE));
	CHECK_FAILS(mremap(memory, PAGES * PAGE, 2 * PAGES * PAGE, 0), ENOMEM);
	moved = mremap(memory, PAGES * PAGE, 3 * PAGES * PAGE, MREMAP_MAYMOVE);
	CHECK(moved != MAP_FAILED && moved != memory && !is_readable(memory));
	CHECK(is_stamped(moved, 0, PAGES, 4) && is_zero(moved + PAGES * PAGE, 2 * PAGES));
	CHECK(mremap(moved, 3 * PAGES * PAGE, 200 * PAGE, 0) == moved);
	CHECK(mremap(moved, 200 * PAGE, PAGES * PAGE, 0) == moved &&
	      is_zero(moved + 200 * PAGE, 100));
	stamp(target, 2 * PAGES, 5);
	target += PAGE;
	CHECK(mremap(moved, PAGES * PAGE, PAGES * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target) ==
	      target);
	CHECK(is_stamped(target, 0, 200, 4) && is_zero(target + 200 * PAGE, 100));
	CHECK(is_stamped(target - PAGE, PAGES + 1, PAGES - 1, 5));
}

static void heap(void)
{
	long before = syscall(SYS_brk, 0), start = (before + PAGE - 1) & -PAGE,
	     end = start + PAGES * PAGE;

	CHECK(syscall(SYS_brk, end) == end);
	stamp((char *)start, PAGES, 6);
	CHECK(syscall(SYS_brk, start + PAGE) == start + (long)PAGE && syscall(SYS_brk, end) == end);
	CHECK(is_stamped((char *)start, 0, 1, 6) && is_zero((char *)start + PAGE, PAGES - 1));
	CHECK(syscall(SYS_brk, 1L << 62) == end && syscall(SYS_brk, before) == before);
}

/* The file "numbers" holds 10000 bytes: each is its position, modulo 251. */
static void files(void)
{
	unsigned char first[10], second[5000], *mapped;
	struct iovec parts[] = { { first, sizeof(first) }, { second, sizeof(second) } };
	int file = open("numbers", O_RDONLY), copy = dup(file);
	struct stat status;

	CHECK(!fstat(file, &status) && status.st_size == 10000 && S_ISREG(status.st_mode));
	CHECK(readv(file, parts, 2) == 5010 && first[9] == 9 && second[4999] == 5009 % 251);
	CHECK(lseek(copy, 0, SEEK_CUR) == 5010 && read(copy, second, 5000) == 4990 &&
	      !read(file, first, 1));
	CHECK(pread(file, first, 10, 9995) == 5 && first[0] == 9995 % 251);
	mapped = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, PAGE);
	CHECK(mapped != MAP_FAILED && mapped[0] == PAGE % 251 && mapped[9999 - PAGE] == 9999 % 251);
	CHECK(mapped[10000 - PAGE] == 0);
	mapped[0] = 0;
	CHECK(pread(file, first, 1, PAGE) == 1 && first[0] == PAGE % 251);
	CHECK_FAILS(write(file, first, 1), EBADF);
	CHECK_FAILS(lseek(file, -1, SEEK_SET), EINVAL);
	CHECK(!close(file) && !close(copy));
	CHECK_FAILS(close(file), EBADF);
	CHECK_FAILS(open("no such file", O_RDONLY), ENOENT);
}

static void bad_pointers(void)
{
	static const unsigned long wild[] = {
		8, 0x7ffffffff000, 0x8000000000000000, 0xffffffff80200000, 0xffff888000000000, -8UL
	};
	int file = open("numbers", O_RDONLY);

	for (size_t i = 0; i < sizeof(wild) / sizeof(wild[0]); i++) {
		CHECK_FAILS(syscall(SYS_read, file, wild[i], 100), EFAULT);
		CHECK_FAILS(syscall(SYS_write, 1, wild[i], 100), EFAULT);
		CHECK_FAILS(syscall(SYS_readv, file, wild[i], 1), EFAULT);
		CHECK_FAILS(syscall(SYS_open, wild[i], O_RDONLY), EFAULT);
		CHECK_FAILS(syscall(SYS_nanosleep, wild[i], 0), EFAULT);
		CHECK_FAILS(syscall(SYS_futex, wild[i], 128, 0, 0), EFAULT);
	}
	CHECK_FAILS(syscall(9999), ENOSYS);
}

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	CHECK(!clock_gettime(clock, &now));
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void clocks(void)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t never = PTHREAD_COND_INITIALIZER;
	int64_t start = read_clock(CLOCK_MONOTONIC), cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);
	int64_t until = read_clock(CLOCK_REALTIME) + 30000000;

	CHECK(!usleep(20000));
	cpu = read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu;
	CHECK(read_clock(CLOCK_MONOTONIC) - start >= 20000000 && cpu >= 0);
	CHECK(cpu < read_clock(CLOCK_MONOTONIC) - start);
	CHECK(read_clock(CLOCK_THREAD_CPUTIME_ID) <= read_clock(CLOCK_PROCESS_CPUTIME_ID));
	pthread_mutex_lock(&mutex);
	CHECK(pthread_cond_timedwait(
		      &never, &mutex,
		      &(struct timespec){ until / 1000000000, until % 1000000000 }) == ETIMEDOUT);
	CHECK(read_clock(CLOCK_REALTIME) >= until);
}

static void in_threads(void *(*work)(void *), long count)
{
	pthread_t threads[64];

	for (long i = 0; i < count; i++)
		CHECK(!pthread_create(&threads[i], NULL, work, (void *)i));
	for (long i = 0; i < count; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

static __thread long own_number;
static pthread_mutex_t counter_mutex = PTHREAD_MUTEX_INITIALIZER;
static long counter;

/* Holds a value in a vector register, upper half included, across a switch of threads. */
static void keep_vector_register(long number)
{
	long in[4] = { number, ~number, number * 3, number * 5 }, out[4] = { 0 },
	     call = SYS_sched_yield;

	if (!__builtin_cpu_supports("avx"))
		return;
	__asm__ volatile("vmovdqu %2, %%ymm7; syscall; vmovdqu %%ymm7, %1; vzeroupper"
			 : "+a"(call), "=m"(out)
			 : "m"(in)
			 : "rcx", "r11", "xmm7", "memory");
	CHECK(!memcmp(in, out, sizeof(in)));
}

static void *count_with_own_state(void *number)
{
	own_number = (long)number;
	for (int turn = 0; turn < 200; turn++) {
		keep_vector_register(own_number * 1000 + turn);
		pthread_mutex_lock(&counter_mutex);
		counter++;
		if (turn % 50 == 0)
			usleep(100);
		pthread_mutex_unlock(&counter_mutex);
		CHECK(own_number == (long)number);
	}
	return NULL;
}

static void threads(void)
{
	in_threads(count_with_own_state, 12);
	CHECK(counter == 12 * 200);
}

static uint64_t *shared;

/* Every thread has a word in every page, so that pages are written from all CPUs as they leave. */
static void *write_and_check(void *number)
{
	uint64_t expected[PAGES] = { 0 }, state = (long)number + 1;
	char *own = NULL;

	for (int turn = 0; turn < 2500; turn++) {
		size_t page = (state = state * 6364136223846793005 + 1) >> 33;
		volatile uint64_t *word = &shared[page % PAGES * (PAGE / 8) + (long)number];

		CHECK(*word == expected[page % PAGES]);
		*word = expected[page % PAGES] = state;
		if (turn % 200)
			continue;
		CHECK(!own || (is_stamped(own, 0, 8, turn - 200) && !munmap(own, 8 * PAGE)));
		stamp(own = map_pages(8), 8, turn);
	}
	for (size_t page = 0; page < PAGES; page++)
		CHECK(shared[page * (PAGE / 8) + (long)number] == expected[page]);
	return NULL;
}

static void patterns(void)
{
	shared = (uint64_t *)map_pages(PAGES);
	in_threads(write_and_check, THREADS);
}

static void *scan_own_pages(void *number)
{
	char *own = map_pages(40);

	stamp(own, 40, (long)number);
	CHECK(is_stamped(own, 0, 40, (long)number));
	return NULL;
}

/* More threads than a link has slots. */
static void crowd(void)
{
	in_threads(scan_own_pages, 48);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		SCENE(mappings),
		SCENE(protection),
		SCENE(remapping),
		SCENE(heap),
		SCENE(files),
		SCENE(bad_pointers),
		SCENE(clocks),
		SCENE(threads),
		SCENE(patterns),
		SCENE(crowd),
		{ 0 },
	};

	return play_scenes(scenes, argc, argv);
}
