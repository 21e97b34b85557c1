/* Sets of CPUs, as the bits of a u64, and calls that run on other CPUs. */
#ifndef LEGO_SMP_H
#define LEGO_SMP_H

#include <lego/panic.h>
#include <lego/preempt.h>

/* CPUs are numbered from 0, with no gaps. */
extern u64 online_cpus;

static inline u64 cpu_bit(int cpu)
{
	return 1ULL << cpu;
}

static inline int num_online_cpus(void)
{
	return 64 - __builtin_clzll(online_cpus);
}

static inline u64 other_cpus(void)
{
	return online_cpus & ~cpu_bit(smp_processor_id());
}

#define for_each_cpu(cpu, mask) for_each_set_bit(cpu, mask)
#define for_each_online_cpu(cpu) for_each_cpu(cpu, online_cpus)

void smp_init(void);

/*
 * Runs function on each CPU of the mask, with interrupts off there, and waits for them all.
 * The caller is a thread and has interrupts on, or two callers could wait for each other.
 */
void on_each_cpu_mask(u64 cpus, void (*function)(void *argument), void *argument);

static inline void on_each_cpu(void (*function)(void *argument), void *argument)
{
	if (panic_lets_through())
		panic_on_each_cpu(function, argument);
	else
		on_each_cpu_mask(online_cpus, function, argument);
}

#endif
