/* What the firmware's ACPI tables say about this machine. */
#ifndef ASM_ACPI_H
#define ASM_ACPI_H

#include <lib/types.h>

#define MAX_IOAPICS 8
#define NR_ISA_IRQS 16

struct acpi_info {
	int cpus_found; /* may exceed CONFIG_NR_CPUS */
	int nr_ioapics;
	struct {
		u32 address, first_line;
	} ioapics[MAX_IOAPICS];
	struct {
		u32 line;
		u16 flags;
	} isa[NR_ISA_IRQS];
	u64 hpet_address; /* 0 where absent, as are the next two */
	u16 pm_timer_port;
	u16 pm1_control_port;
	int sleep_type_off;
};

extern struct acpi_info acpi;

/* Also fills cpu_apic_id[], with the boot CPU first. */
void acpi_init(void);

#endif
