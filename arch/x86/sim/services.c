/* What the kernel asks of a simulated CPU, in place of the real APIC and instructions. */
#include <asm/apic.h>
#include <asm/pgtable.h>

#include "sim.h"

void sim_do_charge(struct pt_regs *regs, u64 ticks, u64 b, u64 c, u64 d)
{
	if (sim_now + ticks < sim_last_horizon)
		sim_now += ticks;
	else
		sim_elapse(regs, ticks);
}

void sim_do_halt(struct pt_regs *regs, u64 a, u64 b, u64 c, u64 d)
{
	regs->flags |= X86_EFLAGS_IF;
	sim_do_wait(regs, 0, 0, 0, NEVER);
	regs->flags &= ~X86_EFLAGS_IF;
}

void sim_do_send_ipi(struct pt_regs *regs, u64 cpu, u64 delivery, u64 c, u64 d)
{
	exact_note(EXACT_NOTE_IPI, 0, 0, 0, 0);
	sim_elapse(regs, sim_costs.ipi_send);
	if (delivery == APIC_NMI)
		sim_raise_nmi(&sim_cpus[cpu]);
	else
		sim_raise(cpu, delivery);
	/* A CPU that sends itself an NMI takes it at once. */
	sim_elapse(regs, 0);
}

void sim_do_set_timer(struct pt_regs *regs, u64 ticks, u64 b, u64 c, u64 d)
{
	sim_running->timer_due =
		ticks ? sim_now + ticks + sim_jitter(min(ticks / 64, 4096ULL)) : NEVER;
	sim_update_due(sim_running);
}

void sim_do_set_nmi_timer(struct pt_regs *regs, u64 deadline, u64 b, u64 c, u64 d)
{
	deadline = min(deadline, NEVER);
	if (deadline < NEVER && deadline > sim_now)
		deadline += sim_jitter((deadline - sim_now) / 4);
	sim_running->nmi_timer_due = deadline;
	sim_update_due(sim_running);
}

bool sim_nmi_is_timers(void)
{
	return sim_running->nmi_is_timers;
}

void sim_do_load_page_tables(struct pt_regs *regs, u64 tables, u64 b, u64 c, u64 d)
{
	sim_running->page_tables = tables == virt_to_phys(kernel_mm.root) ? 0 : tables;
	sim_load_page_tables(tables);
	sim_elapse(regs, sim_costs.full_flush);
}

/* For a panic or a power-off. A CPU whose time is 0 is never roused. */
void sim_do_stop_others(struct pt_regs *regs, u64 a, u64 b, u64 c, u64 d)
{
	exact_note(EXACT_NOTE_END, 0, 0, 0, 0);
	sim_queue = &sim_queue_end;
	for (int cpu = 0; cpu < sim_nr_cpus; cpu++)
		sim_cpus[cpu].turn.time = 0;
}
