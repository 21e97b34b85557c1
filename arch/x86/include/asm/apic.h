/* The local APIC, in xAPIC or x2APIC mode, and the I/O APICs. */
#ifndef ASM_APIC_H
#define ASM_APIC_H

#include <asm/percpu.h>

/* Delivery modes; add a vector to the first and the last. */
#define APIC_FIXED 0x000
#define APIC_NMI 0x400
#define APIC_INIT 0x500
#define APIC_STARTUP 0x600

/* Also the last that a device's interrupt can name, since nothing here remaps interrupts. */
#define LAST_XAPIC_ID 254

extern u32 cpu_apic_id[MAX_CPU_IDS];

void apic_init_cpu(void);
bool apic_is_x2apic(void);
void apic_eoi(void);

/* Safe from any context, an NMI handler included. */
void apic_send_ipi(int cpu, u32 delivery);

/* How the platform's NMI line is delivered: APIC_NMI, or a vector. */
void apic_set_nmi_pin(u32 delivery);
bool apic_vector_is_pending(int vector);

/* One shot, in the timer's own ticks; 0 stops it. */
void apic_timer_start(u32 count);
void apic_timer_set_vector(int vector);
u32 apic_timer_remaining(void);

/* From then on the calls above are the simulated CPU's, and only these reach the real APIC. */
void apic_lend_to_simulator(void);
void real_apic_eoi(void);
void real_apic_timer_start(u32 count);

void ioapic_init(void);

bool ioapic_reaches(int isa_irq, int cpu);

/*
 * False where it does not reach. These two take no lock: the boot routes what it needs before the
 * profilers start, and from then on only the PIT's NMI timer may call them.
 */
bool ioapic_route_isa(int isa_irq, int cpu, u32 delivery);
void ioapic_mask_isa(int isa_irq);

#endif
