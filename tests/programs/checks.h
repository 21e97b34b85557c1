/* For test programs: each is a set of named scenes, and its first argument picks one. */
#ifndef TESTS_PROGRAMS_CHECKS_H
#define TESTS_PROGRAMS_CHECKS_H

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096UL
#define noinline __attribute__((noinline))

#define CHECK(condition)                                                                          \
	do {                                                                                      \
		if (!(condition)) {                                                               \
			fprintf(stderr, "line %d: %s (errno %d)\n", __LINE__, #condition, errno); \
			exit(99);                                                                 \
		}                                                                                 \
	} while (0)

#define CHECK_FAILS(call, error) CHECK((long)(call) == -1 && errno == (error))

struct scene {
	const char *name;
	void (*play)(void);
};

#define SCENE(name)         \
	{                   \
#name, name \
	}

static inline char *map_pages(size_t pages)
{
	char *memory = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static inline int play_scenes(const struct scene *scenes, int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const struct scene *scene = scenes;

		while (scene->name && strcmp(scene->name, argv[i]))
			scene++;
		CHECK(scene->name);
		scene->play();
		printf("%s: ok\n", scene->name);
		fflush(stdout);
	}
	return 0;
}

#endif
