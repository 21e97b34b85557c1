/* Sets of CPUs, as the bits of a u64, and calls that run on other CPUs. */
#ifndef LEGO_SMP_H
#define LEGO_SMP_H

#include <lego/panic.h>
#include <lego/preempt.h>
#include <lib/cpuset.h>

/*
 * CPUs are numbered from 0, with no gaps. A mask holds only this node's. On a simulated machine the
 * memory nodes' CPUs follow them: those are online too, and have per-CPU data to add up.
 */
extern u64 online_cpus;
extern int nr_cpu_ids;

/* Both are 0, but on a simulated memory node. */
DECLARE_PER_CPU(int, cpu_node);
DECLARE_PER_CPU(int, node_first_cpu);

static inline int first_cpu_beside(int cpu)
{
	return IS_ENABLED(CONFIG_SIMULATION) ? per_cpu(node_first_cpu, cpu) : 0;
}

static inline u64 cpu_bit(int cpu)
{
	return 1ULL << cpu;
}

static inline int num_online_cpus(void)
{
	return READ_ONCE(nr_cpu_ids);
}

static inline int num_node_cpus(void)
{
	return 64 - __builtin_clzll(online_cpus);
}

static inline int first_cpu_of_node(int memory_node)
{
	return num_node_cpus() + (memory_node - 1) * sim_memory_cpus();
}

static inline u64 other_cpus(void)
{
	return online_cpus & ~cpu_bit(smp_processor_id());
}

#define for_each_cpu(cpu, mask) for_each_set_bit(cpu, mask)
#define for_each_online_cpu(cpu) for ((cpu) = 0; (cpu) < num_online_cpus(); (cpu)++)

#define ALL_CPUS cpuset_below(num_online_cpus())
#define for_each_cpu_in(cpu, set) \
	for_each_online_cpu(cpu)  \
		if ((set) >> (cpu)&1)

void smp_init(void);
void set_cpu_online(int cpu);

/*
 * Runs function on each CPU of the mask, with interrupts off there, and waits for them all.
 * The caller is a thread and has interrupts on, or two callers could wait for each other.
 */
void on_each_cpu_mask(u64 cpus, void (*function)(void *argument), void *argument);
void on_each_cpu(void (*function)(void *argument), void *argument);

#endif
