/* Run queues, context switches and wake-ups. A queue's lock is held across each switch. */
#include <asm/apic.h>
#include <asm/exact.h>
#include <asm/setup.h>
#include <lego/panic.h>
#include <lego/smp.h>
#include <lego/timer.h>
#include <lego/watchdog.h>

#include "sched.h"

#define TIME_SLICE_MS 4
#define RESUMES_PER_TURN 32

struct run_queue {
	spinlock_t lock;
	struct list_head waiting; /* runnable, but not running */
	int nr_waiting;

	/* Own CPU, interrupts off: */
	struct thread *idle;
	struct timer slice;  /* runs only while a thread waits */
	bool previous_moves; /* to another CPU, once it is off its stack */

	/* Threads stay on their node, though a simulated machine holds several: */
	u64 *idle_cpus; /* atomic; a hint. Whoever clears a bit gives that CPU work */
	u64 bit;	/* this CPU's, in such a mask */
} __aligned(CACHE_LINE);

DEFINE_PER_CPU(struct thread *, current_thread);
DEFINE_PER_CPU(int, preempt_depth);
DEFINE_PER_CPU(int, need_resched);
static DEFINE_PER_CPU(struct run_queue, run_queue);

static DEFINE_PER_CPU(u64, node_idle_cpus) __aligned(CACHE_LINE); /* of a node's first CPU */

/* Atomic; a hint. Each runs a program's thread that could move, while another thread waits. */
static u64 overloaded_cpus __aligned(CACHE_LINE);

bool cpu_runs_idle_thread(int cpu)
{
	return READ_ONCE(per_cpu(current_thread, cpu)) == per_cpu(run_queue, cpu).idle;
}

bool cpu_has_waiting_thread(void)
{
	return !list_empty(&this_cpu_ptr(&run_queue)->waiting);
}

static bool claim_idle_cpu(int cpu)
{
	const struct run_queue *queue = per_cpu_ptr(&run_queue, cpu);

	return __atomic_fetch_and(queue->idle_cpus, ~queue->bit, __ATOMIC_RELAXED) & queue->bit;
}

static __always_inline void enqueue_waiting(struct run_queue *queue, struct thread *thread)
{
	list_add_tail(&thread->queue_node, &queue->waiting);
	queue->nr_waiting++;
}

/*
 * A thread that waited only for a memory node goes on before the others, several times in a row. If
 * all took turns at every miss, each would find its pages evicted again when its turn came.
 */
static __always_inline void enqueue_resuming(struct run_queue *queue, struct thread *thread)
{
	if (thread->user && !(++thread->resumes % RESUMES_PER_TURN)) {
		enqueue_waiting(queue, thread);
		return;
	}
	list_add_tail(&thread->queue_node, queue->waiting.next);
	queue->nr_waiting++;
}

static int load_of(int cpu)
{
	return READ_ONCE(per_cpu(run_queue, cpu).nr_waiting) + !cpu_runs_idle_thread(cpu);
}

/* The CPU of the node that has the fewest threads, if that is under `load`; or else `own`. */
static int least_loaded_cpu(int own, int load)
{
	int first = first_cpu_beside(own), best = own;

	for (int cpu = first; load > 1 && cpu < num_online_cpus() && first_cpu_beside(cpu) == first;
	     cpu++) {
		if (cpu != own && load_of(cpu) < load) {
			best = cpu;
			load = load_of(cpu);
		}
	}
	return best;
}

static noinline int choose_allowed_cpu(const struct thread *thread, u64 allowed)
{
	int best = allowed & cpu_bit(thread->cpu) ? thread->cpu : __builtin_ctzll(allowed), cpu;
	int load = load_of(best) - (thread == current && best == thread->cpu);

	for_each_cpu(cpu, allowed) {
		if (cpu != thread->cpu && load_of(cpu) < load) {
			best = cpu;
			load = load_of(cpu);
		}
	}
	return best;
}

static int choose_cpu(const struct thread *thread)
{
	int first = first_cpu_beside(thread->cpu), bit;
	u64 allowed = READ_ONCE(thread->allowed_cpus);

	if (thread->pinned_cpu != ANY_CPU)
		return thread->pinned_cpu;
	if (unlikely(allowed))
		return choose_allowed_cpu(thread, allowed);
	if (claim_idle_cpu(thread->cpu))
		return thread->cpu;
	for_each_set_bit(bit, READ_ONCE(per_cpu(node_idle_cpus, first)))
		if (claim_idle_cpu(first + bit))
			return first + bit;
	return least_loaded_cpu(thread->cpu, load_of(thread->cpu) - (thread == current));
}

/* Ends the running thread's slice at once, so that short jobs answer quickly. Returns whom to tell. */
static u64 enqueue_and_preempt(struct thread *thread, bool resumes)
{
	int cpu = thread->cpu;
	struct run_queue *queue = per_cpu_ptr(&run_queue, cpu);

	spin_lock(&queue->lock);
	if (resumes)
		enqueue_resuming(queue, thread);
	else
		enqueue_waiting(queue, thread);
	WRITE_ONCE(per_cpu(need_resched, cpu), 1);
	spin_unlock(&queue->lock);
	if (cpu == smp_processor_id())
		return 0;
	if (!first_cpu_beside(cpu))
		return cpu_bit(cpu);
	/* No mask has room for a simulated memory node's CPU. */
	apic_send_ipi(cpu, VECTOR_RESCHEDULE);
	return 0;
}

/* On this CPU, after the thread that runs, which keeps the rest of its slice. */
static void enqueue_in_turn(struct thread *thread)
{
	struct run_queue *queue = this_cpu_ptr(&run_queue);

	spin_lock(&queue->lock);
	enqueue_resuming(queue, thread);
	if (!queue->slice.pending)
		timer_start(&queue->slice, deadline_in_ms(TIME_SLICE_MS));
	spin_unlock(&queue->lock);
}

void send_reschedule(u64 cpus)
{
	int cpu;

	for_each_cpu(cpu, cpus)
		apic_send_ipi(cpu, VECTOR_RESCHEDULE);
}

static __always_inline u64 wake(struct thread *thread, bool resumes)
{
	u64 cpus_to_tell = 0;
	struct run_queue *queue;
	unsigned long flags;
	bool parked;

	preempt_disable();
	local_irq_save(flags);
	for (;;) {
		int cpu = READ_ONCE(thread->cpu);

		queue = per_cpu_ptr(&run_queue, cpu);
		spin_lock(&queue->lock);
		if (cpu == thread->cpu)
			break;
		spin_unlock(&queue->lock);
	}
	parked = thread->parked && !thread->exiting;
	WRITE_ONCE(thread->sleeping, false);
	if (parked) {
		exact_show(EXACT_THREAD_WOKEN, thread);
		thread->parked = false;
		WRITE_ONCE(thread->cpu, choose_cpu(thread));
	}
	spin_unlock(&queue->lock);
	if (parked && resumes && !in_interrupt() && thread->cpu == smp_processor_id())
		enqueue_in_turn(thread);
	else if (parked)
		cpus_to_tell = enqueue_and_preempt(thread, resumes);
	local_irq_restore(flags);
	preempt_enable();
	return cpus_to_tell;
}

u64 wake_up_quietly(struct thread *thread)
{
	return wake(thread, false);
}

u64 wake_up_in_turn(struct thread *thread)
{
	return wake(thread, true);
}

void wake_up_thread(struct thread *thread)
{
	preempt_disable();
	send_reschedule(wake_up_quietly(thread));
	preempt_enable();
}

static void finish_switch(struct thread *previous)
{
	struct run_queue *queue = this_cpu_ptr(&run_queue);
	bool moves = queue->previous_moves;
	bool exited = !moves && previous->exiting && previous->parked;

	queue->previous_moves = false;
	preempt_disable();
	spin_unlock(&queue->lock);
	/* Only now is the previous thread's stack free for another CPU. */
	if (exited)
		thread_mark_dead(previous);
	else if (moves)
		send_reschedule(enqueue_and_preempt(previous, false));
	preempt_count_add(-1);
}

void thread_first_run(struct thread *previous)
{
	finish_switch(previous);
	local_irq_enable();
	preempt_if_possible();
	current->function(current->argument);
	thread_exit();
}

static void put_prev_thread(struct run_queue *queue, struct thread *thread, bool preempted)
{
	int cpu = thread->cpu;

	/* A preempted thread may not have tested its condition yet, so it must run again. */
	if (thread->sleeping && !preempted) {
		thread->parked = true;
		return;
	}
	if (thread->pinned_cpu != ANY_CPU || thread->allowed_cpus || !list_empty(&queue->waiting))
		cpu = choose_cpu(thread);
	queue->previous_moves = cpu != thread->cpu;
	if (queue->previous_moves)
		WRITE_ONCE(thread->cpu, cpu);
	else
		enqueue_waiting(queue, thread);
}

/* Ends one such CPU's slice, so that its thread comes here now and not some milliseconds later. */
static noinline void newidle_balance(void)
{
	int cpu;

	if (first_cpu_beside(smp_processor_id()))
		return;
	for_each_cpu(cpu, READ_ONCE(overloaded_cpus)) {
		__atomic_fetch_and(&overloaded_cpus, ~cpu_bit(cpu), __ATOMIC_RELAXED);
		if (READ_ONCE(per_cpu(run_queue, cpu).nr_waiting)) {
			WRITE_ONCE(per_cpu(need_resched, cpu), 1);
			apic_send_ipi(cpu, VECTOR_RESCHEDULE);
			return;
		}
	}
}

static struct thread *pick_next(struct run_queue *queue)
{
	struct thread *next;

	if (list_empty(&queue->waiting)) {
		__atomic_fetch_or(queue->idle_cpus, queue->bit, __ATOMIC_RELAXED);
		if (unlikely(READ_ONCE(overloaded_cpus)))
			newidle_balance();
		return queue->idle;
	}
	if (READ_ONCE(*queue->idle_cpus) & queue->bit)
		claim_idle_cpu(smp_processor_id());
	next = list_first_entry(&queue->waiting, struct thread, queue_node);
	list_del(&next->queue_node);
	queue->nr_waiting--;
	if (list_empty(&queue->waiting))
		return next;
	if (!queue->slice.pending)
		timer_start(&queue->slice, deadline_in_ms(TIME_SLICE_MS));
	if (next->user && next->pinned_cpu == ANY_CPU && !next->allowed_cpus)
		__atomic_fetch_or(&overloaded_cpus, queue->bit, __ATOMIC_RELAXED);
	return next;
}

/* Call with interrupts off. */
static __lockfunc void switch_to_next(bool preempted)
{
	struct run_queue *queue = this_cpu_ptr(&run_queue);
	struct thread *previous = current, *next;
	const struct switch_hook *hook;

	if (preempt_count())
		panic("thread %s sleeps with a spinlock held, or in an interrupt", previous->name);
	watchdog_count_pass();
	spin_lock(&queue->lock);
	watchdog_restart_if_stopped();
	this_cpu_write(need_resched, 0);
	if (previous != queue->idle)
		put_prev_thread(queue, previous, preempted);
	next = pick_next(queue);
	if (next == previous) {
		spin_unlock(&queue->lock);
		return;
	}
	for_each_registered(switch_hook, hook)
		hook->before_switch(previous, next);
	/* Lazy TLB: a kernel thread borrows what is loaded. An idle CPU wants no shootdowns. */
	if (next->mm != &kernel_mm || next == queue->idle)
		switch_mm(next->mm);
	this_cpu_write(current_thread, next);
	finish_switch(
		switch_stacks(previous, &previous->saved_stack_pointer, next->saved_stack_pointer));
}

void preempt_from_interrupt(void)
{
	while (this_cpu_read(need_resched))
		switch_to_next(true);
}

void preempt_if_possible(void)
{
	if (preempt_count() || !irqs_enabled())
		return;
	local_irq_disable();
	preempt_from_interrupt();
	local_irq_enable();
}

__lockfunc void schedule(void)
{
	BUG_ON(!irqs_enabled());
	local_irq_disable();
	switch_to_next(false);
	preempt_from_interrupt();
	local_irq_enable();
}

static void end_slice(struct timer *timer, struct pt_regs *regs)
{
	this_cpu_write(need_resched, 1);
}

/* The sender has set need_resched; the way out of the interrupt does the rest. */
static void reschedule_interrupt(struct pt_regs *regs)
{
}

unsigned long sched_init_cpu(int cpu)
{
	struct run_queue *queue = per_cpu_ptr(&run_queue, cpu);

	queue->idle = thread_allocate("idle", cpu, cpu ? NULL : boot_stack);
	if (!queue->idle)
		panic("out of memory for the idle thread of CPU %d", cpu);
	list_init(&queue->waiting);
	queue->slice.function = end_slice;
	queue->idle_cpus = per_cpu_ptr(&node_idle_cpus, first_cpu_beside(cpu));
	queue->bit = cpu_bit(cpu - first_cpu_beside(cpu));
	per_cpu(current_thread, cpu) = queue->idle;
	irq_set_handler(VECTOR_RESCHEDULE, reschedule_interrupt);
	return queue->idle->stack + STACK_SIZE;
}

void cpu_idle(void)
{
	local_irq_disable();
	this_cpu_write(need_resched, 1);
	for (;;) {
		preempt_from_interrupt();
		preempt_disable();
		halt_until_interrupt();
		preempt_count_add(-1);
	}
}
