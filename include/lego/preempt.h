/* A thread can be preempted only while this CPU's count is zero and interrupts are on. */
#ifndef LEGO_PREEMPT_H
#define LEGO_PREEMPT_H

#include <asm/percpu.h>
#include <asm/processor.h>

#define PREEMPT_TRACE 0x1000 /* in the middle of a trace event */
#define PREEMPT_IRQ 0x10000
#define PREEMPT_NMI 0x1000000

DECLARE_PER_CPU(int, preempt_depth);
DECLARE_PER_CPU(int, need_resched);

void preempt_if_possible(void);
void preempt_from_interrupt(void);

static __always_inline int preempt_count(void)
{
	return this_cpu_read(preempt_depth);
}

static __always_inline void preempt_count_add(int change)
{
	barrier();
	this_cpu_add(preempt_depth, change);
	barrier();
}

static __always_inline void preempt_disable(void)
{
	preempt_count_add(1);
}

static __always_inline void preempt_enable(void)
{
	preempt_count_add(-1);
	if (unlikely(this_cpu_read(need_resched)))
		preempt_if_possible();
}

static inline bool in_interrupt(void)
{
	return preempt_count() >= PREEMPT_IRQ;
}

static inline bool in_nmi(void)
{
	return preempt_count() >= PREEMPT_NMI;
}

#endif
