/* Threads: which one runs, what it is called, and how long it was away from a CPU. */
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "guest.h"
#include "pages.h"

struct list threads;

static struct table known_threads;

static struct stack *root_of(struct thread *thread)
{
	size_t size = min(layout.thread_name_size, sizeof(thread->name));
	u64 name = thread->address + layout.thread_name;

	thread->node = guest(int, guest_per_cpu(layout.cpu_node, now.cpu));
	if (!thread->address)
		return stack_root(strdup("idle"), thread->node, false);
	memcpy(thread->name, guest_at(name, size), size);
	thread->is_program = guest(u64, thread->address + layout.thread_user);
	return stack_root(guest_string(name, size), thread->node, thread->is_program);
}

/* Also its node, which a benchmark's thread may change. */
void thread_check_name(void)
{
	struct thread *thread = now.thread;
	size_t size = min(layout.thread_name_size, sizeof(thread->name));

	if (thread->node != guest(int, guest_per_cpu(layout.cpu_node, now.cpu)) ||
	    (!thread->is_program && guest(u64, thread->address + layout.thread_user)) ||
	    memcmp(thread->name, guest_at(thread->address + layout.thread_name, size), size))
		frames_change_root(thread, root_of(thread));
}

struct thread *thread_known_at(u64 address)
{
	return address ? table_get(&known_threads, address, 0) : NULL;
}

struct thread *thread_on(int cpu)
{
	u64 address = guest(u64, guest_per_cpu(layout.current_thread, cpu));
	struct thread *thread = thread_known_at(address);

	if (thread)
		return thread;
	/* The boot runs before there are threads, and then becomes the first idle one. */
	if (now.thread && !now.thread->address) {
		thread = now.thread;
		thread->address = address;
	} else {
		thread = allocate(sizeof(*thread));
		thread->address = address;
		thread->last = thread->stop.site = &no_block;
		frames_init(thread, root_of(thread));
		list_add(&threads, thread);
		turns_note_new_thread(thread);
	}
	if (address)
		*table_slot(&known_threads, address, 0) = thread;
	return thread;
}

void thread_pause(void)
{
	book_work();
	now.thread->last = now.last;
	now.thread->work = now.work;
}

void thread_resume(struct thread *thread, u64 time)
{
	now.thread = thread;
	now.last = thread->last;
	now.expected = NULL;
	now.work = now.booked = now.resumed = thread->work;
	now.time_offset = time - now.work;
	now.careful = thread->turn.depth || !thread->address;
	pages_note_thread();
}

static void forget(struct thread *thread)
{
	size_t at = 0;

	link_forget(thread);
	while (threads.items[at] != thread)
		at++;
	threads.items[at] = threads.items[--threads.count];
	*table_slot(&known_threads, thread->address, 0) = NULL;
	free(thread->frames);
	free(thread->active);
	free(thread->log.spans);
	free(thread);
}

void thread_end_absence(u64 time)
{
	struct thread *thread = now.thread;
	struct stack *stack = thread->top->stack;
	u64 ticks = max(time, thread->left_at) - thread->left_at;

	if (!thread->is_off_cpu)
		return;
	turn_count_work();
	thread->is_off_cpu = false;
	spans_add(thread, thread->sleeps ? SPAN_ASLEEP : SPAN_RUNNABLE, 0, &no_block,
		  thread->left_at, ticks, 0);
	/* An idle thread has no function, and waits for nothing. */
	if (!guest(u64, thread->address + layout.thread_function))
		return;
	stack->sleeps += thread->sleeps;
	*(thread->sleeps ? &stack->asleep : &stack->runnable) += ticks;
}

void thread_switch(void)
{
	struct thread *previous = now.thread, *next = thread_on(now.cpu);
	u64 clock = thread_time() - previous->ahead;
	bool exits;

	spin_break();
	previous->left_at = thread_time();
	previous->sleeps = guest(bool, previous->address + layout.thread_parked);
	exits = previous->sleeps && guest(bool, previous->address + layout.thread_exiting);
	turn_leave_cpu(previous->sleeps, exits);
	previous->is_off_cpu = true;
	if (exits) {
		frames_pop_to(0);
		clock_write_off(previous->ahead);
	}
	thread_pause();
	if (exits)
		forget(previous);
	thread_resume(next, clock + next->ahead);
	clock_set_thread(next);
	thread_end_absence(thread_time());
	thread_check_name();
}
