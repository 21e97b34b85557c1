/* Built-in workloads, for `load NAME [MS]`. */
#ifndef LEGO_LOAD_H
#define LEGO_LOAD_H

#include <lego/command.h>

#define DEFINE_WORKLOAD(name, function, help) \
	DEFINE_COMMAND_OF(workload, name, function, 0, 1, "[MS]", help)

/* Called over and over, on its CPU, until the time is up or it returns the result of fail(). */
typedef int load_step_t(struct output *out, int cpu, u64 turn);

/* Runs a pinned thread on each CPU of the mask, for the time in argv, or about a second. */
int load_run(struct output *out, int argc, const char **argv, u64 cpus, load_step_t *step);

/* Arithmetic that takes time in proportion to `turns`, in the function that it is written in. */
#define load_burn(turns)                                          \
	for (u64 left__ = (turns), value__ = 1; left__; left__--) \
	asm volatile("imul $69069, %0, %0" : "+r"(value__))

#endif
