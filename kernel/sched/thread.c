/* The life of a thread: its stack, start, sleeps and end. */
#include <asm/tlb.h>
#include <lego/mm.h>
#include <lego/panic.h>
#include <lego/smp.h>
#include <lego/timer.h>
#include <lego/wait.h>
#include <lib/format.h>

#include "sched.h"

/* The lower half of a slot stays unmapped, so an overflow faults. */
#define STACK_SLOT_SIZE (2 * STACK_SIZE)
#define STACK_PAGES (STACK_SIZE / PAGE_SIZE)

/* What switch_stacks pops, then a null return address that ends backtraces. */
struct first_frame {
	unsigned long saved_registers[6];
	void (*entry)(struct thread *previous);
	unsigned long end;
};

struct sleep_timer {
	struct timer timer;
	struct thread *thread;
};

static bool slot_used[MAX_THREADS]; /* atomic, as are the next two */
static int nr_threads, last_id;
static struct wait_queue exit_queue;

static unsigned long allocate_stack(void)
{
	unsigned long stack = STACK_AREA + STACK_SLOT_SIZE - STACK_SIZE;
	char *pages = kmalloc(STACK_SIZE);

	for (int slot = 0; pages && slot < MAX_THREADS; slot++, stack += STACK_SLOT_SIZE) {
		pte_t *entries;

		if (__atomic_exchange_n(&slot_used[slot], true, __ATOMIC_ACQUIRE))
			continue;
		entries = pte_lookup(&kernel_mm, stack, false);
		for (unsigned int page = 0; page < STACK_PAGES; page++)
			entries[page] = virt_to_phys(pages + page * PAGE_SIZE) | PTE_KERNEL_DATA;
		return stack;
	}
	kfree(pages);
	return 0;
}

static void free_stack(unsigned long stack)
{
	pte_t *entries = pte_lookup(&kernel_mm, stack, false);
	void *pages = phys_to_virt(entries[0] & PTE_ADDRESS);

	for (unsigned int page = 0; page < STACK_PAGES; page++)
		entries[page] = 0;
	flush_tlb_range(&kernel_mm, stack, STACK_PAGES);
	kfree(pages);
	__atomic_store_n(&slot_used[(stack - STACK_AREA) / STACK_SLOT_SIZE], false,
			 __ATOMIC_RELEASE);
}

void thread_init(void)
{
	for (int slot = 0; slot < MAX_THREADS; slot++)
		if (!pte_lookup(&kernel_mm, STACK_AREA + slot * STACK_SLOT_SIZE, true))
			panic("out of memory for the page tables of thread stacks");
}

struct thread *thread_allocate(const char *name, int cpu, void *stack)
{
	struct thread *thread = kzalloc(sizeof(*thread));

	if (thread)
		thread->stack = stack ? (unsigned long)stack : allocate_stack();
	if (!thread || !thread->stack) {
		kfree(thread);
		return NULL;
	}
	format(thread->name, sizeof(thread->name), "%s", name);
	thread->id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
	thread->pinned_cpu = cpu;
	thread->cpu = thread->home_cpu = cpu == ANY_CPU ? smp_processor_id() : cpu;
	thread->mm = &kernel_mm;
	thread->code = &no_user_code;
	__atomic_fetch_add(&nr_threads, 1, __ATOMIC_RELAXED);
	return thread;
}

struct thread *thread_start(const char *name, int cpu, void (*function)(void *), void *argument)
{
	struct thread *thread = thread_allocate(name, cpu, NULL);
	struct first_frame *frame;

	if (!thread)
		return NULL;
	frame = (struct first_frame *)(thread->stack + STACK_SIZE - STACK_TOP_RESERVE) - 1;
	*frame = (struct first_frame){ .entry = thread_first_run };
	thread->saved_stack_pointer = (unsigned long)frame;
	thread->function = function;
	thread->argument = argument;
	thread->parked = true;
	wake_up_thread(thread);
	return thread;
}

void thread_exit(void)
{
	thread_use_mm(&kernel_mm);
	current->exiting = true;
	for (;;) {
		prepare_to_sleep();
		schedule();
	}
}

void thread_mark_dead(struct thread *thread)
{
	WRITE_ONCE(thread->dead, true);
	wake_up_all(&exit_queue);
}

void thread_join(struct thread *thread)
{
	wait_event(&exit_queue, READ_ONCE(thread->dead));
	free_stack(thread->stack);
	kfree(thread);
	__atomic_fetch_sub(&nr_threads, 1, __ATOMIC_RELAXED);
}

int thread_count(void)
{
	return READ_ONCE(nr_threads);
}

int thread_pin(int cpu)
{
	int before = current->pinned_cpu;

	if (cpu == ANY_CPU && first_cpu_beside(current->cpu) != first_cpu_beside(current->home_cpu))
		thread_pin(current->home_cpu);
	WRITE_ONCE(current->pinned_cpu, cpu);
	barrier();
	if (cpu != ANY_CPU && cpu != smp_processor_id())
		schedule();
	return before;
}

void thread_use_mm(struct mm *mm)
{
	local_irq_disable();
	switch_mm(mm);
	current->mm = mm;
	local_irq_enable();
}

static void end_sleep(struct timer *timer, struct pt_regs *regs)
{
	wake_up_thread(container_of(timer, struct sleep_timer, timer)->thread);
}

__lockfunc void schedule_until(u64 deadline)
{
	struct sleep_timer sleep = { .timer.function = end_sleep, .thread = current };

	if (deadline == NO_DEADLINE) {
		schedule();
		return;
	}
	timer_start(&sleep.timer, deadline);
	schedule();
	timer_cancel(&sleep.timer);
}

void sleep_ns(u64 ns)
{
	u64 deadline = clock_ticks() + ns_to_ticks(ns);

	while (!clock_passed(deadline)) {
		prepare_to_sleep();
		schedule_until(deadline);
	}
}
