/* What the scheduler and the thread life cycle know of each other. */
#ifndef KERNEL_SCHED_SCHED_H
#define KERNEL_SCHED_SCHED_H

#include <lego/sched.h>

/* With a NULL stack it gets one of its own. */
struct thread *thread_allocate(const char *name, int cpu, void *stack);
void thread_mark_dead(struct thread *thread);

/* The first code of every new thread. */
__noreturn void thread_first_run(struct thread *previous);

#endif
