/* Starts the other CPUs, one at a time. One that cannot start is left out, with a warning. */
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

#define START_DEADLINE_MS (under_hypervisor() ? 10000 : 2000)
#define REAL_MODE_END 0xa0000ULL

extern const char trampoline_start[], trampoline_end[];
extern unsigned long secondary_stack_top;

unsigned long secondary_stack_top;
static int starting_cpu;

void start_secondary(void)
{
	int cpu = starting_cpu;

	cpu_init(cpu);
	apic_init_cpu();
	set_cpu_online(cpu);
	cpu_idle();
}

#ifdef CONFIG_SIMULATION
void start_simulated_cpu(void)
{
	cpu_idle();
}
#endif

/* A CPU starts in real mode, so in a page of low memory. 0 if none is free. */
static u64 place_trampoline(void)
{
	for (u64 page = PAGE_SIZE; page < REAL_MODE_END; page += PAGE_SIZE) {
		bool in_initrd = page + PAGE_SIZE > boot_info.initrd_start &&
				 page < boot_info.initrd_start + boot_info.initrd_size;

		if (in_initrd ||
		    memory_map_bytes(&boot_info.ram, page, page + PAGE_SIZE) < PAGE_SIZE)
			continue;
		memcpy(phys_to_virt(page), trampoline_start, trampoline_end - trampoline_start);
		return page;
	}
	return 0;
}

static void prepare_cpu(int cpu, int first_of_node)
{
	void *area = kzalloc(per_cpu_end - per_cpu_start);

	if (!area)
		panic("out of memory for CPU %d; give the node more memory or fewer CPUs", cpu);
	per_cpu_offset[cpu] = (unsigned long)area - (unsigned long)per_cpu_start;
	per_cpu(node_first_cpu, cpu) = first_of_node;
	secondary_stack_top = sched_init_cpu(cpu);
	starting_cpu = cpu;
}

static bool is_online(int cpu)
{
	return cpu < num_online_cpus();
}

static void start_cpu(int cpu, u32 apic_id, u64 trampoline)
{
	u64 deadline = deadline_in_ms(START_DEADLINE_MS);

	/* What was prepared for a CPU that did not start serves the next. */
	if (starting_cpu != cpu)
		prepare_cpu(cpu, 0);
	cpu_apic_id[cpu] = apic_id;
	apic_send_ipi(cpu, APIC_INIT);
	if (!under_hypervisor())
		sleep_ms(10);
	for (int sent = 0; !is_online(cpu) && !clock_passed(deadline); sent++) {
		if (sent < 2)
			apic_send_ipi(cpu, APIC_STARTUP | trampoline >> PAGE_SHIFT);
		sleep_ns(300 * NSEC_PER_USEC);
	}
	if (is_online(cpu))
		return;
	/* It must not wake later, on the next CPU's stack. */
	apic_send_ipi(cpu, APIC_INIT);
	sleep_ms(10);
	if (is_online(cpu))
		panic("CPU %d (APIC id %u) started too late", cpu, apic_id);
	pr_warn("x86: The CPU with APIC id %u stays off: it did not start\n", apic_id);
}

static void start_simulated_node(int node, int cpus, int first)
{
	for (int cpu = num_online_cpus(); cpu < first + cpus; cpu++) {
		prepare_cpu(cpu, first);
		per_cpu(this_cpu_offset, cpu) = per_cpu_offset[cpu];
		per_cpu(cpu_number, cpu) = cpu_apic_id[cpu] = cpu;
		per_cpu(cpu_node, cpu) = node;
		set_cpu_online(cpu);
		sim_start_cpu(cpu, node, secondary_stack_top);
	}
}

static void start_real_cpus(void)
{
	u64 trampoline = place_trampoline();
	int too_many = 0;

	for (const u32 *id = acpi.apic_ids; id < acpi.apic_ids + acpi.nr_cpus; id++) {
		if (*id == cpu_apic_id[0])
			continue;
		if (num_online_cpus() >= CONFIG_NR_CPUS)
			too_many++;
		else if (*id > LAST_XAPIC_ID && !apic_is_x2apic())
			pr_warn("x86: The CPU with APIC id %u stays off: it needs x2APIC\n", *id);
		else if (!trampoline)
			pr_warn("x86: The CPU with APIC id %u stays off: no RAM below 640 KiB\n",
				*id);
		else
			start_cpu(num_online_cpus(), *id, trampoline);
	}
	if (too_many)
		pr_warn("x86: %d more CPUs stay off: CONFIG_NR_CPUS is %d\n", too_many,
			CONFIG_NR_CPUS);
}

void smp_start_cpus(void)
{
	if (!simulated()) {
		start_real_cpus();
		return;
	}
	start_simulated_node(PROCESSOR_NODE, sim_processor_cpus(), 0);
	for (u64 node = 1; node <= this_node.memory_nodes; node++)
		start_simulated_node(node, sim_memory_cpus(), num_online_cpus());
}
