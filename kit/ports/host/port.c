/* To turn a CPU's interrupts off is to take its lock. A program may replace the clock and the log. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "host.h"

int host_nr_cpus = 1;
__thread int host_cpu;

static struct {
	pthread_mutex_t lock;
} __aligned(PORT_CACHE_LINE) cpus[PORT_MAX_CPUS] = { [0 ... PORT_MAX_CPUS -
						      1] = { PTHREAD_MUTEX_INITIALIZER } };
static __thread bool irqs_off;

int port_nr_cpus(void)
{
	return host_nr_cpus;
}

int port_cpu_id(void)
{
	return host_cpu;
}

/* The caller stands in for each CPU in turn. */
void port_on_each_cpu(void (*function)(void *argument), void *argument)
{
	int home = host_cpu;

	port_for_each_cpu(host_cpu) {
		unsigned long flags = port_irq_save();

		function(argument);
		port_irq_restore(flags);
	}
	host_cpu = home;
}

__attribute__((__weak__)) u64 port_ticks(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

u64 port_ticks_khz(void)
{
	return NSEC_PER_MSEC;
}

unsigned long port_irq_save(void)
{
	if (irqs_off)
		return 0;
	pthread_mutex_lock(&cpus[host_cpu].lock);
	irqs_off = true;
	return 1;
}

void port_irq_restore(unsigned long were_on)
{
	if (!were_on)
		return;
	irqs_off = false;
	pthread_mutex_unlock(&cpus[host_cpu].lock);
}

void *port_alloc(size_t size)
{
	void *memory;

	return posix_memalign(&memory, PORT_CACHE_LINE, size) ? NULL : memset(memory, 0, size);
}

void port_free(void *memory)
{
	free(memory);
}

__attribute__((__weak__)) void port_write_line(const char *line)
{
	puts(line);
}

int port_task_id(void)
{
	static __thread int id;

	return id = id ?: gettid();
}

const char *port_task_name(void)
{
	static __thread char name[16];

	if (!name[0])
		pthread_getname_np(pthread_self(), name, sizeof(name));
	return name;
}

u64 *port_task_words(void)
{
	static __thread u64 words[PORT_TASK_WORDS];

	return words;
}

int port_task_pid(void)
{
	return getpid();
}

void port_relax(void)
{
	sched_yield();
}
