/* Starts the simulator on the boot CPU, and gives it more CPUs. */
#include <asm/apic.h>
#include <asm/patch.h>
#include <asm/setup.h>
#include <lego/output.h>
#include <lib/string.h>

#include "sim.h"

/* Far enough from 0 for code that looks back in time. */
#define FIRST_TICK (1ULL << 40)
#define CR4_TSC_DISABLE 0x4
#define CLOCK_SITE_SIZE 9
#define SYNC_SITE_SIZE 14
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

static void put_relative(const struct sim_site *site, int at, const void *target, int bytes_after)
{
	s32 distance = (const u8 *)target - (site->code + at + sizeof(distance) + bytes_after);

	memcpy(writable_code(site->code + at), &distance, sizeof(distance));
}

static void patch_site(const struct sim_site *site)
{
	u8 *alias = writable_code(site->code);
	unsigned long at = 0;

	if (site->size == SYNC_SITE_SIZE) {
		/* cmpb $0, sim_must_sync(%rip); je past the call */
		memcpy(alias, "\x80\x3d....\x00\x74\x05", SYNC_SITE_SIZE - CALL_SIZE);
		put_relative(site, 2, &sim_must_sync, 1);
		at = SYNC_SITE_SIZE - CALL_SIZE;
	}
	alias[at] = OPCODE_CALL;
	put_relative(site, at + 1, site->gate, 0);
	if (site->size == CLOCK_SITE_SIZE)
		memcpy(alias + CALL_SIZE, "\x90\x90\x66\x90", 4); /* three no-ops */
}

static struct sim_cpu *add_cpu(int number, int node)
{
	struct sim_cpu *cpu = &sim_cpus[number];

	*cpu = (struct sim_cpu){ .turn.nodes = 1U << node, .number = number, .node = node };
	cpu->timer_due = cpu->nmi_timer_due = cpu->irq_due = cpu->nmi_due = NEVER;
	sim_nr_cpus = number + 1;
	return cpu;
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
	sim_running = add_cpu(0, 0);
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
	struct sim_cpu *cpu = add_cpu(number, node);

	*frame = (struct first_frame){ .entry = sim_cpu_entry };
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
	sim_prepare_to_run(0);
}
