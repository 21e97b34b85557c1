/* What the boot loader handed over, and the steps that bring the CPUs up. */
#ifndef ASM_SETUP_H
#define ASM_SETUP_H

#include <asm/acpi_tables.h>
#include <lego/output.h>
#include <lib/memory_map.h>

#define COMMAND_LINE_SIZE 4096

enum boot_loader {
	LOADER_PVH,
	LOADER_MULTIBOOT_BIOS,
	LOADER_MULTIBOOT_UEFI
};

struct boot_info {
	enum boot_loader loader;
	char command_line[COMMAND_LINE_SIZE];
	bool command_line_cut;
	u8 rsdp[RSDP_SIZE]; /* a copy, or zeros */
	u64 initrd_start, initrd_size;
	struct memory_map ram;
};

extern struct boot_info boot_info;

extern char _text[], _etext[], _end[], boot_stack[];
extern char per_cpu_start[], per_cpu_end[];

void boot_info_read(u32 magic, u32 address);
void cpu_init(int cpu);
void cpu_set_kernel_stack(int cpu, unsigned long top); /* of a real CPU */

/* For the simulator, which has the only real CPU. */
void cpu_divert_interrupts(const char *stubs);

/* The bounds of this CPU's NMI or double-fault stack, if address lies in one. */
bool cpu_exception_stack(unsigned long address, unsigned long *low, unsigned long *high);

int tsc_init(struct output *out);
void tsc_check_cpus(void);
void smp_start_cpus(void);
void machine_describe(void);

/* Through ACPI. Under the launcher, a status other than 0 ends QEMU with 2 * status + 1. */
__noreturn void machine_power_off(int status);

/* Called from head.S. */
__noreturn void start_kernel(u32 magic, u32 address);
__noreturn void start_secondary(void);
__noreturn void start_simulated_cpu(void);

/* In entry.S. Returns, in the thread that resumes, the thread that ran before it. */
struct thread;
struct thread *switch_stacks(struct thread *previous, unsigned long *save, unsigned long load);

/* Where each vector enters, 16 bytes apart. */
extern const char vector_stubs[];

#endif
