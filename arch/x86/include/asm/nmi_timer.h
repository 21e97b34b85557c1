/* A one-shot timer for each CPU that arrives as an NMI, so also where interrupts are off. */
#ifndef ASM_NMI_TIMER_H
#define ASM_NMI_TIMER_H

#include <asm/traps.h>

/* So many CPUs, the first ones, have one. `expired` runs in the NMI, and may start it again. */
int nmi_timers_init(void (*expired)(struct pt_regs *regs));

/* For this CPU's timer, with interrupts off. Once stopped, it sends nothing more. */
void nmi_timer_start(u64 deadline);
void nmi_timer_stop(void);

#endif
