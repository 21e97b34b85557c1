/* The real machine's interrupts: the simulator's own alarm, which is an NMI, and the devices'. */
#include <asm/apic.h>
#include <asm/patch.h>
#include <asm/setup.h>

#include "sim.h"

#define TRAP_ENTRY_LENGTH 22
#define GATE_ENTRY_LENGTH 2

struct gate_step {
	unsigned long ip;
	long done; /* instructions since the call; -1 if only the return is left */
};

extern const struct gate_step sim_steps[], sim_steps_end[];
extern const char syscall_entry[], *const syscall_entry_has_stack;

u64 sim_device_vectors[4];
bool sim_outside_nmi, sim_external_pending;

static void note_cause(const struct pt_regs *regs, u64 counter)
{
	if (regs->vector == VECTOR_NMI && sim_alarm_at && counter >= sim_alarm_at) {
		sim_alarm_at = 0;
		return;
	}
	if (regs->vector == VECTOR_NMI) {
		sim_outside_nmi = true;
	} else if (regs->vector >= FIRST_DEVICE_VECTOR && regs->vector != VECTOR_SPURIOUS) {
		real_apic_eoi();
		sim_device_vectors[regs->vector / 64] |= 1ULL << regs->vector % 64;
	}
	sim_external_pending = true;
}

/* Undoes a gate that has not stopped the clock yet, or finishes one. False if it has stopped it. */
static bool leave_gate(struct pt_regs *regs, u64 *clock)
{
	for (const struct gate_step *step = sim_steps; step < sim_steps_end; step++) {
		if (step->ip != regs->ip)
			continue;
		/* With only the return left, the whole gate has been taken off the clock. */
		*clock -= step->done;
		regs->ip = *(unsigned long *)regs->sp - (step->done < 0 ? 0 : CALL_SIZE);
		regs->sp += sizeof(long);
		return true;
	}
	return false;
}

static bool is_between(unsigned long ip, const char *start, const char *end)
{
	return ip >= (unsigned long)start && ip < (unsigned long)end;
}

static bool is_on_user_stack(const struct pt_regs *regs)
{
	return IS_ENABLED(CONFIG_COMP_PROCESSOR) &&
	       (user_mode(regs) || is_between(regs->ip, syscall_entry, syscall_entry_has_stack));
}

/*
 * Stops the clock, and moves the registers to the thread's stack, where they can stay while other
 * CPUs run. NULL if the simulator itself was interrupted: it sees the news before it leaves.
 */
struct pt_regs *sim_trap_arrives(struct pt_regs *regs, u64 counter)
{
	bool was_inside = sim_inside;
	u64 clock = counter + sim_offset + GATE_ENTRY_LENGTH - TRAP_ENTRY_LENGTH;
	struct pt_regs *moved = regs;

	/* First: an NMI can interrupt a device's trap. */
	sim_inside = true;
	barrier();
	note_cause(regs, counter);
	if (was_inside)
		return NULL;
	if (is_between(regs->ip, sim_gates_start, sim_gates_end) && !leave_gate(regs, &clock)) {
		if (!sim_alarm_at)
			sim_set_alarm(4 * ALARM_MARGIN);
		sim_inside = false;
		return NULL;
	}
	sim_horizon = 0;
	sim_clock = clock;
	if (regs->vector == VECTOR_NMI) {
		unsigned long top = is_on_user_stack(regs) ? sim_kernel_stack_top() : regs->sp;

		moved = (struct pt_regs *)ALIGN_DOWN(top, 16) - 1;
		*moved = *regs;
	}
	return moved;
}

static void trap_from_user(struct pt_regs *regs)
{
	asm volatile("swapgs" ::: "memory");
	sim_in_user = false;
	if (regs->vector == VECTOR_NMI)
		sim_note_preemption(regs);
	sim_catch_up(regs);
	sim_resume_user();
	asm volatile("swapgs" ::: "memory");
}

static void trap_from_kernel(struct pt_regs *regs)
{
	struct sim_cpu *cpu = sim_running;
	bool had_user_registers =
		IS_ENABLED(CONFIG_COMP_PROCESSOR) && sim_user_registers_owner == cpu;
	bool beside_user = sim_in_user;
	bool has_user_gs = beside_user && rdmsr(MSR_GS_BASE) != per_cpu_offset[cpu->number];

	/* The instructions so far were mostly ring 3's, which could have taken an interrupt. */
	if (beside_user && cpu->nmi_timer_due > sim_clock) {
		sim_prepare_to_run(1);
		return;
	}
	if (has_user_gs)
		asm volatile("swapgs" ::: "memory");
	sim_in_user = false;
	sim_catch_up(regs);
	real_irq_disable();
	if (IS_ENABLED(CONFIG_COMP_PROCESSOR) && beside_user) {
		sim_resume_user();
	} else {
		if (had_user_registers)
			sim_do_claim_user_registers(regs, 0, 0, 0, 0);
		sim_clock = sim_now;
		sim_prepare_to_run(0);
	}
	if (has_user_gs)
		asm volatile("swapgs" ::: "memory");
}

void sim_handle_trap(struct pt_regs *regs)
{
	if (IS_ENABLED(CONFIG_COMP_PROCESSOR) && user_mode(regs))
		trap_from_user(regs);
	else
		trap_from_kernel(regs);
}
