/* For the tests of kernel/profile/ on the kit's host port: a clock to set, and the log as text. */
#ifndef TESTS_UNIT_KIT_H
#define TESTS_UNIT_KIT_H

#include "unit.h"

#include <pthread.h>

#undef fail /* cmocka's */
#include <host.h>

#define CPUS 4

static u64 now = 1;
static char log_text[1 << 16];

u64 port_ticks(void)
{
	return __atomic_load_n(&now, __ATOMIC_RELAXED);
}

static inline void pass(u64 ns)
{
	__atomic_fetch_add(&now, ns, __ATOMIC_RELAXED);
}

void port_write_line(const char *line)
{
	format_append(log_text, sizeof(log_text), "%s\n", line);
}

static inline const char *run(const char *command)
{
	log_text[0] = 0;
	if (profile_kit_command(command))
		assert_string_equal(log_text, "no error");
	return log_text;
}

#define kpctl(words) run("echo " words " > /prof/kpctl")

/* The number in that column of the line that has the word; columns count from that word. */
static inline u64 cell(const char *text, const char *word, int column)
{
	size_t length = strlen(word);
	const char *at = text;

	while ((at = strstr(at + 1, word)) && !(strchr(" \n", at[-1]) && at[length] == ' '))
		;
	if (!at) {
		assert_string_equal(text, word);
		return 0;
	}
	while (column--) {
		at += strcspn(at, " ");
		at += strspn(at, " ");
	}
	return strtoull(at, NULL, 10);
}

struct worker {
	pthread_t thread;
	int cpu;
	void (*work)(void);
};

static inline void *worker_main(void *argument)
{
	struct worker *worker = argument;

	host_cpu = worker->cpu;
	worker->work();
	return NULL;
}

/* Two threads share each CPU. `meanwhile` runs here, if there is one. */
#define THREADS (2 * CPUS)
static inline void in_threads(void (*work)(void), void (*meanwhile)(void))
{
	struct worker workers[THREADS];

	for (int i = 0; i < THREADS; i++) {
		workers[i] = (struct worker){ .cpu = i % CPUS, .work = work };
		assert_int_equal(pthread_create(&workers[i].thread, NULL, worker_main, &workers[i]),
				 0);
	}
	if (meanwhile)
		meanwhile();
	for (int i = 0; i < THREADS; i++)
		pthread_join(workers[i].thread, NULL);
}

static inline int start_afresh(void **state)
{
	if (host_nr_cpus != CPUS) {
		host_nr_cpus = CPUS;
		assert_int_equal(profile_kit_init(), 0);
	}
	host_cpu = 0;
	kpctl("all reset");
	return unit_reseed(state);
}

#define KIT_CASE(function) cmocka_unit_test_setup(function, start_afresh)

#endif
