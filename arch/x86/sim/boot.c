/* Starts the simulator on the boot CPU, and gives it more CPUs. */
#include <asm/apic.h>
#include <asm/pgtable.h>
#include <asm/setup.h>
#include <lego/output.h>
#include <lib/string.h>

#include "sim.h"

/* Far enough from 0 for code that looks back in time. */
#define FIRST_TICK (1ULL << 40)
#define CR4_TSC_DISABLE 0x4
#define OPCODE_CALL 0xe8
#define CALL_SIZE 5
#define PROBE_INSTRUCTIONS 100

struct sim_site {
	u8 *code;
	unsigned long size;
	const u8 *gate;
};

/* What switch_stacks pops. */
struct first_frame {
	unsigned long saved_registers[6];
	void (*entry)(void);
};

extern const struct sim_site sim_sites[], sim_sites_end[];

bool simulation_is_on;

/* The image is read-only, but its alias in the direct map is not. */
static void patch_site(const struct sim_site *site)
{
	u8 *code = phys_to_virt(virt_to_phys(site->code));
	s32 distance = site->gate - (site->code + CALL_SIZE);

	code[0] = OPCODE_CALL;
	memcpy(code + 1, &distance, sizeof(distance));
	/* A clock read has two more instructions, which stay as two no-ops. */
	for (unsigned long at = CALL_SIZE; at < site->size; at += 2)
		memcpy(code + at, "\x66\x90", 2);
}

static struct sim_cpu *add_cpu(int number)
{
	sim_cpus[number] =
		(struct sim_cpu){ .number = number, .timer_due = NEVER, .nmi_timer_due = NEVER };
	sim_nr_cpus = number + 1;
	return &sim_cpus[number];
}

static bool counter_counts_instructions(void)
{
	u32 before, after;

	asm volatile("rdtsc; mov %%eax, %0; .rept %c2 - 2; nop; .endr; rdtsc"
		     : "=&r"(before), "=&a"(after)
		     : "i"(PROBE_INSTRUCTIONS)
		     : "rdx");
	return after - before == PROBE_INSTRUCTIONS;
}

int sim_init(struct output *out)
{
	if (!counter_counts_instructions())
		return fail(out, "a simulated clock needs QEMU's -icount shift=0,sleep=off");
	if (sim_machine_init(out))
		return -1;
	sim_running = add_cpu(0);
	cpu_divert_interrupts(sim_vector_stubs);
	apic_lend_to_simulator();
	write_cr(4, read_cr(4) | CR4_TSC_DISABLE);
	for (const struct sim_site *site = sim_sites; site < sim_sites_end; site++)
		patch_site(site);
	simulation_is_on = true;
	sim_now = FIRST_TICK;
	sim_offset = FIRST_TICK - rdtsc();
	sim_sync();
	return 0;
}

static void do_start_cpu(struct pt_regs *regs, u64 number, u64 stack_top, u64 node, u64 d)
{
	struct first_frame *frame = (struct first_frame *)stack_top - 1;
	struct sim_cpu *cpu = add_cpu(number);

	*frame = (struct first_frame){ .entry = sim_cpu_entry };
	cpu->node = node;
	cpu->stack_pointer = (unsigned long)frame;
	sim_event_post(&cpu->turn, sim_now);
}

void sim_start_cpu(int cpu, int node, unsigned long stack_top)
{
	sim_call(do_start_cpu, cpu, stack_top, node, 0);
}

void sim_cpu_first_run(void)
{
	real_irq_disable();
	sim_clock = sim_now;
	sim_prepare_to_run(sim_now + LONGEST_KERNEL_RUN);
}
