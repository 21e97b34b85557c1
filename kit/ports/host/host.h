/* The kit in a Linux program. A thread is a task, and runs on a CPU that is only a number. */
#ifndef KIT_PORTS_HOST_H
#define KIT_PORTS_HOST_H

#include <lego/kit.h>

/* 1 unless it is set before profile_kit_init(). */
extern int host_nr_cpus;

/* This thread's CPU, 0 at first. Threads that share one take turns in its probes. */
extern __thread int host_cpu;

#endif
