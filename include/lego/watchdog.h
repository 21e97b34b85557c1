/* Reports a CPU that has not been able to reach its scheduler for a long time. */
#ifndef LEGO_WATCHDOG_H
#define LEGO_WATCHDOG_H

#include <asm/traps.h>

DECLARE_PER_CPU(u64, scheduler_passes);

/* The watching CPUs whose timers have stopped, because the node was idle. */
extern u64 watchdog_stopped;

void watchdog_start(void);
void watchdog_wake(void);

/* In between, the watchdog causes no interrupt and reports nothing. They do not nest. */
void watchdog_pause(void);
void watchdog_resume(void);

/* For a CPU that is about to halt for good. Safe in any context. */
void watchdog_silence(void);

/* For every NMI. Returns whether it is accounted for, given whether another handler claimed it. */
bool watchdog_take_nmi(const struct pt_regs *regs, bool claimed);

/* The scheduler calls these two with a full barrier between them. */
static __always_inline void watchdog_count_pass(void)
{
	this_cpu_inc(scheduler_passes);
}

static __always_inline void watchdog_restart_if_stopped(void)
{
	if (unlikely(READ_ONCE(watchdog_stopped)))
		watchdog_wake();
}

#endif
