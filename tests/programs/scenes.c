/* Programs with a known ending or a known profile. */
#include "checks.h"

#include <sched.h>

static noinline void store_through(volatile int *pointer)
{
	*pointer = 1;
}

static void null_pointer(void)
{
	store_through((int *)16);
}

static void kernel_pointer(void)
{
	store_through((int *)0xffffffff80200000);
}

static void constant(void)
{
	store_through((int *)"constant");
}

static void jump_to_data(void)
{
	((void (*)(void))map_pages(1))();
}

static void bad_opcode(void)
{
	__builtin_trap();
}

static void privileged(void)
{
	__asm__ volatile("cli");
}

static void divide(void)
{
	__asm__ volatile("xor %%ecx, %%ecx; div %%ecx" ::: "eax", "ecx", "edx");
}

static noinline int descend(int depth)
{
	volatile char room[4000] = { 1 };

	return depth < 0 ? 0 : descend(depth + 1) + room[0];
}

static void overflow(void)
{
	descend(0);
}

static void aborts(void)
{
	abort();
}

static void *spin(void *unused)
{
	for (;;)
		__asm__ volatile("pause");
	return NULL;
}

static void *doze(void *unused)
{
	sleep(100000);
	return NULL;
}

static void exit_among_threads(void)
{
	pthread_t thread;

	for (int i = 0; i < 6; i++)
		CHECK(!pthread_create(&thread, NULL, i % 2 ? spin : doze, NULL));
	usleep(2000);
	exit(7);
}

static void asks_too_much(void)
{
	CHECK_FAILS(syscall(SYS_shmget, 0, 0, 0), ENOSYS);
	CHECK_FAILS(syscall(SYS_ptrace, 0, 0, 0, 0), ENOSYS);
	CHECK_FAILS(syscall(SYS_socket, 16, 3, 0), EAFNOSUPPORT);
}

static void *note_cpu(void *cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET((long)cpu, &only);
	CHECK(!sched_setaffinity(0, sizeof(only), &only) && sched_getcpu() == (long)cpu);
	return NULL;
}

static void all_cpus(void)
{
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);

	for (long cpu = 0; cpu < cpus; cpu++)
		note_cpu((void *)cpu);
	printf("cpus: %ld\n", cpus);
}

static void today(void)
{
	printf("time: %ld\n", (long)time(NULL));
}

static int control(const char *command)
{
	int file = open("/prof/kpctl", O_WRONLY), written = write(file, command, strlen(command));

	close(file);
	return written;
}

static noinline void hot_phase(void)
{
	for (volatile long turn = 0; turn < 4000000; turn++)
		continue;
	for (int call = 0; call < 1000; call++)
		syscall(SYS_close, -1);
}

static noinline void cold_phase(void)
{
	for (volatile long turn = 1; turn < 4000000; turn++)
		continue;
}

static void profiles_itself(void)
{
	char text[8192] = "";

	cold_phase();
	CHECK(control("startclr\nsyscalls reset\n") > 0);
	hot_phase();
	CHECK(control("stop") > 0);
	cold_phase();
	CHECK_FAILS(control("no such verb"), EINVAL);
	CHECK(read(open("/prof/heatmap", O_RDONLY), text, sizeof(text) - 1) > 0);
	CHECK(strstr(text, "hot_phase") && !strstr(text, "cold_phase"));
}

/* One page is used all the time, between the pages of a scan. */
static void hot_page(void)
{
	volatile char *hot = map_pages(1), *scanned = map_pages(2048);

	for (size_t page = 0; page < 2048; page++)
		scanned[page * PAGE] = (*hot)++;
}

/* Gives back what it has written, and goes on until it is told to stop. */
static void unmaps(void)
{
	char *memory = map_pages(2000), byte;

	memset(memory, 1, 2000 * PAGE);
	CHECK(write(1, "written\n", 8) == 8 && read(0, &byte, 1) == 1);
	CHECK(!munmap(memory, 2000 * PAGE));
	CHECK(write(1, "unmapped\n", 9) == 9 && read(0, &byte, 1) == 1);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		SCENE(null_pointer),
		SCENE(kernel_pointer),
		SCENE(constant),
		SCENE(jump_to_data),
		SCENE(bad_opcode),
		SCENE(privileged),
		SCENE(divide),
		SCENE(overflow),
		SCENE(aborts),
		SCENE(exit_among_threads),
		SCENE(asks_too_much),
		SCENE(all_cpus),
		SCENE(today),
		SCENE(profiles_itself),
		SCENE(hot_page),
		SCENE(unmaps),
		{ 0 },
	};

	return play_scenes(scenes, argc, argv);
}
