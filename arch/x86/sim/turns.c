/*
 * Simulated time: the queue of events and CPUs, and the passing of turns. The host pays for each
 * branch and call here several times in every miss, so the usual paths have few.
 */
#include <asm/apic.h>
#include <asm/setup.h>
#include <lego/node.h>

#include "sim.h"

struct sim_cpu sim_cpus[MAX_CPU_IDS], *sim_running;
struct sim_event sim_queue_end = { .time = NEVER, .nodes = ~0U }, *sim_queue = &sim_queue_end;
int sim_nr_cpus;
bool sim_inside, sim_in_user, sim_must_sync = true;
u64 sim_now, sim_offset, sim_clock, sim_alarm_at;
u64 sim_horizon, sim_last_horizon, sim_user_horizon;
u32 sim_listeners[MAX_MEMORY_NODES + 1];

struct sim_cpu *sim_user_registers_owner;

static struct sim_watchers memory_watchers;
static unsigned long loaded_tables;

/* Events of one time keep the order in which they were posted. */
static __always_inline void post(struct sim_event *event, u64 time)
{
	struct sim_event **link = &sim_queue;

	while ((*link)->time <= time)
		link = &(*link)->next;
	event->time = time;
	event->next = *link;
	*link = event;
}

void sim_event_post(struct sim_event *event, u64 time)
{
	post(event, time);
}

/* Ends the CPU's wait now. The running CPU has a time of 0. */
static __always_inline void wake_cpu(struct sim_cpu *cpu)
{
	u64 time = max(sim_now, cpu->waits_since);
	struct sim_event **link = &sim_queue;

	if (cpu->turn.time <= time)
		return;
	if (cpu->turn.time != NEVER) {
		while (*link != &cpu->turn)
			link = &(*link)->next;
		*link = cpu->turn.next;
	}
	post(&cpu->turn, time);
}

void sim_wake_cpu(struct sim_cpu *cpu)
{
	wake_cpu(cpu);
}

void sim_wake(struct sim_watchers *watchers)
{
	for (struct sim_cpu *cpu = watchers->first; cpu; cpu = cpu->next_watcher)
		if (cpu->condition(cpu->argument))
			wake_cpu(cpu);
}

static noinline void wait_for_external(void)
{
	real_irq_disable();
	while (!READ_ONCE(sim_external_pending))
		asm volatile("sti; hlt; cli" ::: "memory");
	sim_forget_host();
	sim_deliver_external();
}

void sim_load_page_tables(unsigned long tables)
{
	loaded_tables = tables;
	write_cr(3, tables);
}

/* A CPU with no address space of its own borrows the loaded one: a load is dear on the host. */
static __always_inline void switch_cpu(struct sim_cpu *from, struct sim_cpu *to)
{
	unsigned long tables = to->page_tables ?: loaded_tables;

	if (unlikely(tables != loaded_tables))
		sim_load_page_tables(tables);
	sim_running = to;
	wrmsr(MSR_GS_BASE, per_cpu_offset[to->number]);
	switch_stacks(NULL, &from->stack_pointer, to->stack_pointer);
}

/* Returns at `time`, or earlier if the CPU is roused. */
static __always_inline void pass_turn(struct sim_cpu *cpu, u64 time, bool interruptible)
{
	struct sim_event *event;

	cpu->interruptible = interruptible;
	cpu->waits_since = sim_now;
	cpu->turn.time = NEVER;
	if (time < NEVER)
		post(&cpu->turn, time);
	for (;;) {
		while (unlikely((event = sim_queue) == &sim_queue_end))
			wait_for_external();
		sim_queue = event->next;
		sim_now = event->time;
		event->time = 0;
		if (!event->fire)
			break;
		event->fire(event);
	}
	if (event != &cpu->turn)
		switch_cpu(cpu, container_of(event, struct sim_cpu, turn));
}

static __always_inline u64 next_interrupt(const struct sim_cpu *cpu, bool interruptible)
{
	return min(cpu->nmi_due, cpu->irq_due | (interruptible ? 0 : NEVER));
}

/* When something else may next act on the CPU's node. */
static __always_inline u64 next_event_on_node(const struct sim_cpu *cpu)
{
	u32 nodes = cpu->turn.nodes | -(u32) !!sim_listeners[cpu->node];
	const struct sim_event *event = sim_queue;

	while (!(event->nodes & nodes))
		event = event->next;
	return event->time;
}

static noinline void elapse_in_turns(struct pt_regs *regs, u64 ticks)
{
	bool interruptible = regs->flags & X86_EFLAGS_IF;
	/* A page fault's handler may have yet to read it. */
	unsigned long cr2 = read_cr(2);

	do {
		u64 end = sim_now + ticks, due = next_interrupt(sim_running, interruptible);

		if (due <= sim_now) {
			ticks += sim_take_interrupt(regs);
			if (memory_watchers.first)
				sim_wake(&memory_watchers);
		} else {
			pass_turn(sim_running, min(end, due), interruptible);
			ticks = end - sim_now;
		}
	} while (ticks || next_interrupt(sim_running, interruptible) <= sim_now);
	if ((!interruptible || user_mode(regs)) && read_cr(2) != cr2)
		write_cr(2, cr2);
}

/* The CPU is busy at `regs` for so long, not counting the interrupts that it takes there. */
void sim_elapse(struct pt_regs *regs, u64 ticks)
{
	u64 end = sim_now + ticks, due = next_interrupt(sim_running, regs->flags & X86_EFLAGS_IF);

	if (end < min(min(due, sim_queue->time + MAX_LEAD), next_event_on_node(sim_running)))
		sim_now = end;
	else
		elapse_in_turns(regs, ticks);
}

/* What the CPU wrote since its last gate, it wrote just after that gate. */
void sim_catch_up(struct pt_regs *regs)
{
	if (unlikely(sim_external_pending))
		sim_deliver_external();
	if (memory_watchers.first)
		sim_wake(&memory_watchers);
	sim_elapse(regs, sim_clock - sim_now);
	sim_last_horizon = 0;
}

void sim_do_wait(struct pt_regs *regs, u64 watched, u64 function, u64 argument, u64 deadline)
{
	struct sim_watchers *watchers = watched ? (struct sim_watchers *)watched : &memory_watchers;
	sim_condition_t *condition = (sim_condition_t *)function;
	bool interruptible = regs->flags & X86_EFLAGS_IF;
	struct sim_cpu *cpu = sim_running, **link;
	u64 until = max(min(deadline, next_interrupt(cpu, interruptible)), sim_now);

	exact_note(EXACT_NOTE_WAIT, 0, 0, 0, 0);
	if (condition) {
		if (condition((const void *)argument))
			return;
		cpu->condition = condition;
		cpu->argument = (const void *)argument;
		cpu->next_watcher = NULL;
		for (link = &watchers->first; *link;)
			link = &(*link)->next_watcher;
		*link = cpu;
	}
	sim_listeners[cpu->node] += !!watched;
	pass_turn(cpu, until, interruptible);
	sim_listeners[cpu->node] -= !!watched;
	if (condition) {
		for (link = &watchers->first; *link != cpu;)
			link = &(*link)->next_watcher;
		*link = cpu->next_watcher;
	}
	if (unlikely(next_interrupt(cpu, interruptible) <= sim_now))
		elapse_in_turns(regs, 0);
}

void sim_meet(struct pt_regs *regs)
{
	if (sim_queue->time <= sim_now)
		elapse_in_turns(regs, 0);
}

void sim_forget_host(void)
{
	/* In the past, so that it is set anew; not 0, as the old alarm may still come. */
	sim_alarm_at = 1;
}

void sim_set_alarm(u64 instructions)
{
	u64 at = rdtsc() + instructions;

	real_apic_timer_start(instructions);
	sim_alarm_at = at;
}

static __always_inline void prepare_to_run(u64 quantum)
{
	const struct sim_cpu *cpu = sim_running;
	u64 clock = sim_clock, rival = next_event_on_node(cpu),
	    due = min(cpu->irq_due, cpu->nmi_due);
	u64 calm = -(u64) !((u64)memory_watchers.first | sim_external_pending);
	u64 horizon = min(min(rival, due), sim_queue->time + MAX_LEAD) & calm;
	bool alone = (calm & -(u64)(due > clock) & rival) > clock + MAX_LEAD;
	/* A gate takes an interrupt that is due already, and stops for a rival that is near. */
	u64 stop_by = min(cpu->nmi_due, cpu->irq_due | (cpu->irq_due > clock ? 0 : NEVER));
	u64 run;

	stop_by = min(stop_by, alone ? rival : rival + (quantum ?: NEVER));
	run = min(max(stop_by, clock) - clock, (u64)MAX_RUN);
	sim_must_sync = !alone;
	sim_user_horizon = horizon & -(u64)(alone & (sim_user_registers_owner == cpu));
	/* Setting the alarm is dear on the host, so one that would come early is left to come. */
	if (unlikely(sim_alarm_at - (rdtsc() + ALARM_MARGIN) > run))
		sim_set_alarm(run + ALARM_MARGIN);
	sim_horizon = horizon;
}

void sim_prepare_to_run(u64 quantum)
{
	prepare_to_run(quantum);
}

/* The gate keeps a call's service and arguments in these registers; see sim_call(). */
void sim_handle_call(struct pt_regs *regs)
{
	if (sim_clock < sim_last_horizon)
		sim_now = sim_clock;
	else
		sim_catch_up(regs);
	if (regs->vector)
		((sim_service_t *)regs->r9)(regs, regs->si, regs->di, regs->cx, regs->r8);
	if (unlikely(irqs_enabled() != !!(regs->flags & X86_EFLAGS_IF))) {
		real_irq_disable();
		if (regs->flags & X86_EFLAGS_IF)
			asm volatile("sti" ::: "memory");
	}
	sim_clock = sim_now;
	prepare_to_run(0);
}
