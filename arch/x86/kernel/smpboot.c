/* Starts the other CPUs, one at a time. */
#include <asm/acpi.h>
#include <asm/apic.h>
#include <asm/setup.h>
#include <lego/mm.h>
#include <lego/node.h>
#include <lego/panic.h>
#include <lego/printk.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lib/string.h>

#define START_DEADLINE_MS 10000

extern const char trampoline_start[], trampoline_end[];
extern unsigned long secondary_stack_top;

unsigned long secondary_stack_top;
static int starting_cpu;

void start_secondary(void)
{
	int cpu = starting_cpu;

	cpu_init(cpu);
	apic_init_cpu();
	__atomic_fetch_or(&online_cpus, cpu_bit(cpu), __ATOMIC_SEQ_CST);
	cpu_idle();
}

static void start_cpu(int cpu)
{
	void *area = kzalloc(per_cpu_end - per_cpu_start);
	u64 deadline = deadline_in_ms(START_DEADLINE_MS);

	if (!area)
		panic("out of memory for CPU %d; give the node more memory or fewer CPUs", cpu);
	per_cpu_offset[cpu] = (unsigned long)area - (unsigned long)per_cpu_start;
	secondary_stack_top = sched_init_cpu(cpu);
	starting_cpu = cpu;

	apic_send_ipi(cpu, APIC_INIT);
	if (!under_hypervisor())
		sleep_ms(10);
	for (int sent = 0; !(READ_ONCE(online_cpus) & cpu_bit(cpu)); sent++) {
		if (clock_passed(deadline))
			panic("CPU %d (APIC id %u) did not start", cpu, cpu_apic_id[cpu]);
		if (sent < 2)
			apic_send_ipi(cpu, APIC_STARTUP | TRAMPOLINE_ADDRESS >> PAGE_SHIFT);
		sleep_ns(300 * NSEC_PER_USEC);
	}
}

void smp_start_cpus(void)
{
	memcpy(phys_to_virt(TRAMPOLINE_ADDRESS), trampoline_start,
	       trampoline_end - trampoline_start);
	for (int cpu = 1; cpu < min(acpi.cpus_found, CONFIG_NR_CPUS); cpu++)
		start_cpu(cpu);
}
