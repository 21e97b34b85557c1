/* What the boot loader handed over, and the steps that bring the CPUs up. */
#ifndef ASM_SETUP_H
#define ASM_SETUP_H

#include <lib/types.h>

#define MAX_MEMORY_RANGES 128
#define COMMAND_LINE_SIZE 2048

struct boot_info {
	char command_line[COMMAND_LINE_SIZE];
	bool command_line_cut;
	u64 rsdp; /* physical, or 0 */
	u64 initrd_start, initrd_size;
	int nr_ranges;
	struct memory_range {
		u64 start, end;
	} ram[MAX_MEMORY_RANGES];
};

extern struct boot_info boot_info;

extern char _text[], _etext[], _end[], boot_stack[];
extern char per_cpu_start[], per_cpu_end[];

void boot_info_read(u32 magic, u32 address);
void cpu_init(int cpu);
void cpu_set_kernel_stack(unsigned long top);

/* The bounds of this CPU's NMI or double-fault stack, if address lies in one. */
bool cpu_exception_stack(unsigned long address, unsigned long *low, unsigned long *high);

void tsc_init(void);
void tsc_check_cpus(void);
void smp_start_cpus(void);

/* 0 powers off through ACPI. Under QEMU any other status ends it with 2 * status + 1. */
__noreturn void machine_power_off(int status);

/* Called from head.S. */
__noreturn void start_kernel(u32 magic, u32 address);
__noreturn void start_secondary(void);

#endif
