/* One-shot timers on each CPU's APIC timer. There is no periodic tick. */
#ifndef LEGO_TIMER_H
#define LEGO_TIMER_H

#include <asm/traps.h>
#include <lib/list.h>

struct timer;

/* Runs in the timer interrupt, on the CPU that started the timer. It may start it again. */
typedef void timer_function_t(struct timer *timer, struct pt_regs *regs);

/* Set the function; zero the rest. */
struct timer {
	timer_function_t *function;
	int cpu;

	/* Guarded by that CPU's timer lock: */
	struct list_head node;
	u64 deadline;
	bool pending;
};

void timer_init(void);

/* Starts a timer that is not pending, on this CPU. */
void timer_start(struct timer *timer, u64 deadline);

/* From any CPU. On return the function is not running, and will not run. */
void timer_cancel(struct timer *timer);

/*
 * Halts for at most this long, or until VECTOR_END_NAP arrives. Call it with interrupts off;
 * other interrupts are taken only if allowed. Does nothing on real hardware or in an NMI.
 */
void cpu_nap(u64 ticks, bool allow_interrupts);

#endif
