/* Simulated time: the queue of events and CPUs, the passing of turns, and the taking of interrupts. */
#include <asm/apic.h>
#include <asm/setup.h>
#include <lego/node.h>

#include "sim.h"

#define LONGEST_ALARM (1U << 31)
/* What the real entry code spends before and after a handler. */
#define INTERRUPT_ENTRY_LENGTH 21
#define INTERRUPT_EXIT_LENGTH 17

struct sim_cpu sim_cpus[MAX_CPU_IDS], *sim_running;
struct sim_event *sim_queue;
int sim_nr_cpus;
bool sim_inside;
u64 sim_now, sim_offset, sim_horizon, sim_clock, sim_alarm_at;

u32 sim_listeners[MAX_MEMORY_NODES + 1];

static struct sim_watchers memory_watchers;
static unsigned long loaded_tables;

/* Events of one time keep the order in which they were posted. */
void sim_event_post(struct sim_event *event, u64 time)
{
	struct sim_event **link = &sim_queue;

	event->time = time;
	if (time == NEVER)
		return;
	while (*link && (*link)->time <= time)
		link = &(*link)->next;
	event->next = *link;
	*link = event;
}

/* Ends the CPU's wait now. The running CPU has a time of 0. */
static void rouse(struct sim_cpu *cpu)
{
	struct sim_event **link = &sim_queue;
	u64 time = max(sim_now, cpu->waits_since);

	if (cpu->turn.time <= time)
		return;
	if (cpu->turn.time != NEVER) {
		while (*link != &cpu->turn)
			link = &(*link)->next;
		*link = cpu->turn.next;
	}
	sim_event_post(&cpu->turn, time);
}

void sim_raise(int number, int vector)
{
	struct sim_cpu *cpu = &sim_cpus[number];

	cpu->vectors[vector / 64] |= 1ULL << vector % 64;
	cpu->vector_pending = true;
	if (cpu->interruptible)
		rouse(cpu);
}

void sim_raise_nmi(struct sim_cpu *cpu)
{
	cpu->nmi_pending = true;
	rouse(cpu);
}

void sim_wake(struct sim_watchers *watchers)
{
	for (struct sim_cpu *cpu = watchers->first; cpu; cpu = cpu->next_watcher)
		if (cpu->condition(cpu->argument))
			rouse(cpu);
}

/* Devices interrupt CPU 0, and the monitor's NMI goes to all, as on the real machine. */
static noinline void pass_on_news(void)
{
	int bit;

	real_irq_disable();
	sim_news_from_outside = false;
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

static noinline void wait_for_news(void)
{
	real_irq_disable();
	while (!READ_ONCE(sim_news_from_outside))
		asm volatile("sti; hlt; cli" ::: "memory");
	sim_forget_host();
	pass_on_news();
}

void sim_load_page_tables(unsigned long tables)
{
	loaded_tables = tables;
	write_cr(3, tables);
}

/* A CPU with no address space of its own borrows the loaded one: a load is dear on the host. */
static __always_inline void switch_cpu(struct sim_cpu *from, struct sim_cpu *to)
{
	if (to->page_tables && to->page_tables != loaded_tables)
		sim_load_page_tables(to->page_tables);
	sim_running = to;
	wrmsr(MSR_GS_BASE, per_cpu_offset[to->number]);
	switch_stacks(NULL, &from->stack_pointer, to->stack_pointer);
}

/* Returns at `time`, or earlier if the CPU is roused. */
static noinline void pass_turn(struct sim_cpu *cpu, u64 time, bool interruptible)
{
	struct sim_event *event;

	cpu->interruptible = interruptible;
	cpu->waits_since = sim_now;
	sim_event_post(&cpu->turn, time);
	for (;;) {
		while (unlikely(!(event = sim_queue)))
			wait_for_news();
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

static __always_inline u64 next_rival(const struct sim_cpu *cpu)
{
	const struct sim_event *event = sim_queue;
	u64 limit;

	if (!event || sim_listeners[cpu->node])
		return event ? event->time : NEVER;
	for (limit = event->time + LONGEST_LEAD; event && event->time < limit; event = event->next)
		if (!event->fire && container_of(event, struct sim_cpu, turn)->node == cpu->node)
			return event->time;
	return limit;
}

u64 sim_next_rival(void)
{
	return next_rival(sim_running);
}

static __always_inline u64 next_nmi(const struct sim_cpu *cpu)
{
	return cpu->in_nmi ? NEVER : cpu->nmi_pending ? 0 : cpu->nmi_timer_due;
}

static __always_inline u64 next_interrupt(const struct sim_cpu *cpu, bool interruptible)
{
	u64 nmi = next_nmi(cpu);

	return !interruptible ? nmi : cpu->vector_pending ? 0 : min(nmi, cpu->timer_due);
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
	cpu->vector_pending = cpu->vectors[0] | cpu->vectors[1] | cpu->vectors[2] | cpu->vectors[3];
	return 64 * word + bit;
}

/* The thread may come back on another CPU. Returns the time that has yet to elapse. */
static noinline u64 take_interrupt(struct pt_regs *regs)
{
	struct sim_cpu *cpu = sim_running;
	unsigned long vector = regs->vector;
	bool nmi = next_nmi(cpu) <= sim_now;

	real_irq_disable();
	if (nmi) {
		cpu->in_nmi = true;
		cpu->nmi_is_timers = !cpu->nmi_pending;
		cpu->nmi_pending = false;
		if (cpu->nmi_is_timers)
			cpu->nmi_timer_due = NEVER;
	}
	regs->vector = nmi ? VECTOR_NMI : take_highest_vector(cpu);
	sim_clock = sim_now + INTERRUPT_ENTRY_LENGTH;
	sim_prepare_to_run(sim_clock + LONGEST_KERNEL_RUN);
	deliver_interrupt(regs, nmi ? handle_nmi : handle_interrupt);
	if (nmi)
		cpu->in_nmi = false;
	regs->vector = vector;
	if (memory_watchers.first)
		sim_wake(&memory_watchers);
	return sim_clock - sim_now + INTERRUPT_EXIT_LENGTH;
}

static noinline void elapse_in_turns(struct pt_regs *regs, u64 ticks)
{
	bool interruptible = regs->flags & FLAGS_IF;
	/* A page fault's handler has yet to read it, if it has not turned interrupts on. */
	bool keep_cr2 = !interruptible || user_mode(regs);
	unsigned long cr2 = keep_cr2 ? read_cr(2) : 0;

	for (;;) {
		struct sim_cpu *cpu = sim_running;
		u64 end = sim_now + ticks, due = next_interrupt(cpu, interruptible);

		if (due <= sim_now) {
			ticks += take_interrupt(regs);
			continue;
		}
		pass_turn(cpu, min(end, due), interruptible);
		ticks = end - sim_now;
		if (!ticks && next_interrupt(cpu, interruptible) > sim_now)
			break;
	}
	if (keep_cr2 && read_cr(2) != cr2)
		write_cr(2, cr2);
}

/* The CPU is busy at `regs` for so long, not counting the interrupts that it takes there. */
void sim_elapse(struct pt_regs *regs, u64 ticks)
{
	u64 end = sim_now + ticks;

	if (end < next_rival(sim_running) &&
	    end < next_interrupt(sim_running, regs->flags & FLAGS_IF))
		sim_now = end;
	else
		elapse_in_turns(regs, ticks);
}

/* What the CPU wrote since its last gate, it wrote just after that gate. */
void sim_catch_up(struct pt_regs *regs)
{
	if (unlikely(sim_news_from_outside))
		pass_on_news();
	if (memory_watchers.first)
		sim_wake(&memory_watchers);
	sim_elapse(regs, sim_clock - sim_now);
}

void sim_do_wait(struct pt_regs *regs, u64 watched, u64 function, u64 argument, u64 deadline)
{
	struct sim_watchers *watchers = watched ? (struct sim_watchers *)watched : &memory_watchers;
	sim_condition_t *condition = (sim_condition_t *)function;
	bool interruptible = regs->flags & FLAGS_IF;
	struct sim_cpu *cpu = sim_running, **link;
	u64 until = min(deadline, next_interrupt(cpu, interruptible));

	if (condition && condition((const void *)argument))
		return;
	if (until > sim_now && !condition) {
		pass_turn(cpu, until, interruptible);
	} else if (until > sim_now) {
		cpu->condition = condition;
		cpu->argument = (const void *)argument;
		cpu->next_watcher = NULL;
		for (link = &watchers->first; *link;)
			link = &(*link)->next_watcher;
		*link = cpu;
		sim_listeners[cpu->node] += !!watched;
		pass_turn(cpu, until, interruptible);
		sim_listeners[cpu->node] -= !!watched;
		for (link = &watchers->first; *link != cpu;)
			link = &(*link)->next_watcher;
		*link = cpu->next_watcher;
	}
	if (next_interrupt(cpu, interruptible) <= sim_now)
		elapse_in_turns(regs, 0);
}

void sim_do_meet(struct pt_regs *regs, u64 a, u64 b, u64 c, u64 d)
{
	if (sim_queue && sim_queue->time <= sim_now)
		elapse_in_turns(regs, 0);
}

void sim_forget_host(void)
{
	sim_alarm_at = 0;
}

void sim_set_alarm(u64 instructions)
{
	u64 at = rdtsc() + instructions;

	real_apic_timer_start(instructions);
	sim_alarm_at = at;
}

/*
 * For a CPU that is about to go on from sim_clock. Setting the alarm is dear on the host, so one
 * that would come early is left to come.
 */
void sim_prepare_to_run(u64 stop_by)
{
	const struct sim_cpu *cpu = sim_running;
	u64 horizon = memory_watchers.first ? 0 : next_interrupt(cpu, true), run, counter;

	stop_by = min(stop_by, next_nmi(cpu));
	if (cpu->timer_due > sim_clock)
		stop_by = min(stop_by, cpu->timer_due);
	run = stop_by > sim_clock ? min(stop_by - sim_clock, (u64)LONGEST_ALARM) : 0;
	counter = rdtsc();
	if (sim_alarm_at - (counter + ALARM_MARGIN) > run)
		sim_set_alarm(run + ALARM_MARGIN);
	sim_horizon = min(horizon, next_rival(cpu));
}
