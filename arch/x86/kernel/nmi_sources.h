/* The two kinds of NMI timer. Their start and stop are as in <asm/nmi_timer.h>. */
#ifndef ARCH_NMI_SOURCES_H
#define ARCH_NMI_SOURCES_H

#include <asm/traps.h>

/* A source's handler calls this when the CPU's timer is due. */
extern void (*nmi_timer_expired)(struct pt_regs *regs);

/* Returns how many CPUs, from the first on, it has a comparator for. */
int nmi_hpet_init(void);
void nmi_hpet_start(u64 deadline);
void nmi_hpet_stop(void);
bool nmi_hpet_handle(struct pt_regs *regs);

/* Whether the PIT may be able to serve this CPU. */
bool nmi_pit_reaches(int cpu);
void nmi_pit_start(u64 deadline);
void nmi_pit_stop(void);
bool nmi_pit_handle(struct pt_regs *regs);

/* Only TCG delivers an NMI at once. Elsewhere one can be on its way for this long. */
#define LATE_NMI_MS 100

#endif
