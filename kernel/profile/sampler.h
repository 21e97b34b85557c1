/* The sampling timers, one for each CPU, and the profilers that take their samples. */
#ifndef KERNEL_PROFILE_SAMPLER_H
#define KERNEL_PROFILE_SAMPLER_H

#include <asm/traps.h>

/* The callbacks run on the sampled CPU, with interrupts off. They must not lock or print. */
struct sample_consumer {
	u64 cpus; /* change it with sampler_select */
	void (*busy)(const struct pt_regs *regs);

	/* Samples that fell due while the CPU was idle, or while it could not take them. */
	void (*idle)(u64 count);
	void (*missed)(u64 count);
};

#define REGISTER_SAMPLE_CONSUMER(consumer) REGISTER(sampler_consumer, consumer, consumer)

/* Gives the consumer the samples of these CPUs, from now on. For kpctl verbs. */
void sampler_select(struct sample_consumer *consumer, u64 cpus);

/* Hands over the samples that idle CPUs owe, before a report. */
void sampler_settle(void);

u64 sampler_period_ns(void);

/* Where the CPU was: a kernel address, or a user_code_address(). */
unsigned long sampler_address(const struct pt_regs *regs);

#endif
