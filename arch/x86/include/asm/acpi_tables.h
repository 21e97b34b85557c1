/* Reads the static ACPI tables: CPUs, I/O APICs, reference clocks and how to power off. */
#ifndef ASM_ACPI_TABLES_H
#define ASM_ACPI_TABLES_H

#include <lib/types.h>

#define ACPI_MAX_CPUS 1024
#define MAX_IOAPICS 32
#define NR_ISA_IRQS 16
#define RSDP_SIZE 36

struct acpi_register {
	u64 address; /* 0 where absent */
	bool in_memory;
};

struct acpi_info {
	int nr_cpus; /* enabled ones, in the firmware's order */
	u32 apic_ids[ACPI_MAX_CPUS];
	int nr_ioapics;
	struct {
		u32 address, first_line;
	} ioapics[MAX_IOAPICS];
	struct {
		u32 line;
		bool active_low;
	} isa[NR_ISA_IRQS];
	u64 hpet_address; /* 0 where absent */
	struct acpi_register pm_timer;

	/* Hardware-reduced machines have sleep_control; others have pm1_control[0], or both. */
	struct acpi_register pm1_control[2], sleep_control;
	bool has_off_state;
	u8 off_type[2];
	u16 smi_port;
	u8 smi_enable_acpi;

	int bad_checksums; /* such tables are used all the same: real firmware has them */
};

#define ISA_IRQ_ABSENT U32_MAX /* as a line: another interrupt has taken its place */

bool acpi_is_rsdp(const u8 *bytes);

/* With no rsdp, gives the defaults. `map` makes a range of physical memory readable. */
void acpi_read_tables(struct acpi_info *info, const u8 *rsdp, void *(*map)(u64 address, u64 size));

#endif
