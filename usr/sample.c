#define _GNU_SOURCE
#include "sample.h"

#include <errno.h>
#include <fcntl.h>
#include <lib/text.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

void die(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fprintf(stderr, "%s: ", program_invocation_short_name);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	va_end(args);
	exit(1);
}

u64 number_argument(int argc, char **argv, int index, u64 fallback, const char *usage)
{
	u64 value = fallback;

	if (index < argc && (!parse_number(argv[index], &value) || !value))
		die("'%s' is not a positive number; usage: %s", argv[index], usage);
	return value;
}

void *map_zeros(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		die("cannot map %zu bytes: %s", size, strerror(errno));
	return memory;
}

void page_out(void *memory, size_t size)
{
	if (madvise(memory, size, PAGE_OUT))
		die("this system cannot page memory out");
}

u64 now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void kpctl(const char *command)
{
	/* A kernel without profiling logs an error for the open. */
	int file = access("/prof/kpctl", F_OK) ? -1 : open("/prof/kpctl", O_WRONLY);

	if (file < 0)
		return;
	if (write(file, command, strlen(command)) < 0)
		die("/prof/kpctl refused '%s'; dmesg says why", command);
	close(file);
}
