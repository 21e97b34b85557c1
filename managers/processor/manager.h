/* The processor manager's hold on the memory nodes. */
#ifndef MANAGERS_PROCESSOR_MANAGER_H
#define MANAGERS_PROCESSOR_MANAGER_H

#include <asm/sim.h>
#include <lego/node.h>

#define for_each_memory_node(node) for (node = 1; (u64)node <= this_node.memory_nodes; node++)

/* Runs a console command there. If `out` is the log, the output goes to that node's log. */
int run_on_node(struct output *out, int node, const char *line);

/* A number for a new address space, never used before. */
u64 new_space_number(void);

/* Around a benchmark that calls a memory node: pauses its profilers, as the harness does ours. */
int bench_pause_peer(struct output *out, int node, bool pause);

static inline bool workers_share_our_cpus(void)
{
	return this_node.role == ROLE_BOTH && !simulated();
}

/* The first CPU for a benchmark's callers: CPU 0 takes the interrupts, and loopback's workers. */
static inline int bench_caller_cpu(int index, int nr_cpus)
{
	return workers_share_our_cpus() && nr_cpus > 1 ? 1 + index % (nr_cpus - 1) :
							 (1 + index) % nr_cpus;
}

#endif
