/* A simulated CPU's pending interrupts, its two timers, and the running of its handlers. */
#include "sim.h"

void sim_update_due(struct sim_cpu *cpu)
{
	bool pending = cpu->vectors[0] | cpu->vectors[1] | cpu->vectors[2] | cpu->vectors[3];

	cpu->irq_due = pending ? 0 : cpu->timer_due;
	cpu->nmi_due = cpu->in_nmi ? NEVER : cpu->nmi_pending ? 0 : cpu->nmi_timer_due;
}

void sim_raise(int number, int vector)
{
	struct sim_cpu *cpu = &sim_cpus[number];

	cpu->vectors[vector / 64] |= 1ULL << vector % 64;
	cpu->irq_due = 0;
	if (cpu->interruptible)
		sim_wake_cpu(cpu);
}

void sim_raise_nmi(struct sim_cpu *cpu)
{
	cpu->nmi_pending = true;
	sim_update_due(cpu);
	sim_wake_cpu(cpu);
}

/* Devices interrupt CPU 0, and the monitor's NMI goes to all, as on the real machine. */
void sim_deliver_external(void)
{
	int bit;

	real_irq_disable();
	sim_external_pending = false;
	barrier();
	for (int word = 0; word < 4; word++) {
		for_each_set_bit(bit, sim_device_vectors[word])
			sim_raise(0, 64 * word + bit);
		sim_device_vectors[word] = 0;
	}
	if (!sim_outside_nmi)
		return;
	sim_outside_nmi = false;
	for (int cpu = 0; cpu < sim_nr_cpus; cpu++)
		sim_raise_nmi(&sim_cpus[cpu]);
}

static int take_highest_vector(struct sim_cpu *cpu)
{
	int word = 3, bit;

	if (cpu->timer_due <= sim_now) {
		cpu->timer_due = NEVER;
		sim_raise(cpu->number, VECTOR_TIMER);
	}
	while (!cpu->vectors[word])
		word--;
	bit = 63 - __builtin_clzll(cpu->vectors[word]);
	cpu->vectors[word] &= ~(1ULL << bit);
	return 64 * word + bit;
}

/* The thread may come back on another CPU. Returns the time that has yet to elapse. */
u64 sim_take_interrupt(struct pt_regs *regs)
{
	struct sim_cpu *cpu = sim_running;
	unsigned long vector = regs->vector;
	bool nmi = cpu->nmi_due <= sim_now;

	real_irq_disable();
	if (nmi) {
		cpu->in_nmi = true;
		cpu->nmi_is_timers = !cpu->nmi_pending;
		cpu->nmi_pending = false;
		if (cpu->nmi_is_timers)
			cpu->nmi_timer_due = NEVER;
	}
	regs->vector = nmi ? VECTOR_NMI : take_highest_vector(cpu);
	sim_update_due(cpu);
	sim_clock = sim_now + INTERRUPT_ENTRY_LENGTH;
	sim_prepare_to_run(0);
	deliver_interrupt(regs, nmi ? handle_nmi : handle_interrupt);
	if (nmi) {
		cpu->in_nmi = false;
		sim_update_due(cpu);
	}
	regs->vector = vector;
	return sim_clock - sim_now + INTERRUPT_EXIT_LENGTH;
}
