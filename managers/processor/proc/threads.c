/* A program's threads: their start and end, and the registers that a switch must carry along. */
#include <lego/cut_short.h>
#include <lego/mm.h>
#include <lego/smp.h>

#include "../pcache/pcache.h"
#include "process.h"

_Static_assert(sizeof(struct pt_regs) <= STACK_TOP_RESERVE, "ring 3's registers need more room");

static void switch_user_context(struct thread *previous, struct thread *next)
{
	struct user_thread *leaving = previous->user, *coming = next->user;

	if (leaving) {
		user_context_save(&leaving->context);
		leaving->cpu_ticks += clock_ticks() - leaving->on_cpu_since;
		leaving->on_cpu_since = 0;
	}
	if (coming) {
		user_context_load(&coming->context, next->stack + STACK_SIZE);
		coming->on_cpu_since = clock_ticks();
	}
}
DEFINE_SWITCH_HOOK(switch_user_context);

static void end_thread_if_asked(struct pt_regs *regs)
{
	if (likely(!READ_ONCE(process.ending) && !is_cut_short()))
		return;
	local_irq_enable();
	if (is_cut_short()) {
		process_cut_short();
		user_thread_show_backtrace();
	}
	user_thread_exit();
}

static void user_thread_main(void *argument)
{
	struct user_thread *user = argument;

	thread_use_mm(pcache_mm());
	local_irq_disable();
	current->program = process.program->number;
	current->user = user;
	user->on_cpu_since = clock_ticks();
	user_thread_set_active(user, true);
	user_context_load(&user->context, current->stack + STACK_SIZE);
	*user_regs() = user->first_regs;
	enter_user_mode(user_regs());
}

struct user_thread *user_thread_new(void)
{
	struct user_thread *user = kzalloc(sizeof(*user));

	if (!user)
		return NULL;
	user_context_init(&user->context);
	format(user->name, sizeof(user->name), "%s",
	       current->user ? this_user_thread()->name : process.program->path + 1);
	user->id = PROCESS_ID + __atomic_fetch_add(&process.threads_started, 1, __ATOMIC_RELAXED);
	user_return_handler = end_thread_if_asked;
	return user;
}

/* Threads that have ended hold stacks until they are reaped, so wait for those rather than fail. */
static struct thread *start_thread_retrying(struct user_thread *user)
{
	const char *name = current->user ? current->name : process.program->path + 1;

	for (;;) {
		struct thread *thread = NULL;
		int reaped = process.threads_reaped;

		if (process.nr_threads < MAX_USER_THREADS)
			thread = thread_start(name, ANY_CPU, user_thread_main, user);
		if (thread || !process.threads_leaving)
			return thread;
		mutex_unlock(&process.threads_lock);
		wait_event(&process.thread_reaped, READ_ONCE(process.threads_reaped) != reaped);
		mutex_lock(&process.threads_lock);
	}
}

int user_thread_start(struct user_thread *user)
{
	struct thread *thread;

	mutex_lock(&process.threads_lock);
	thread = start_thread_retrying(user);
	if (thread) {
		user->thread = thread;
		list_add_tail(&user->node, &process.threads);
		process.nr_threads++;
	}
	mutex_unlock(&process.threads_lock);
	if (!thread)
		kfree(user);
	return thread ? 0 : -EAGAIN;
}

bool user_thread_exists(int id)
{
	const struct user_thread *user;
	bool found = false;

	mutex_lock(&process.threads_lock);
	list_for_each_entry(user, &process.threads, node)
		found |= user->id == id && !user->leaving;
	mutex_unlock(&process.threads_lock);
	return found;
}

static u64 cpu_ticks_of(const struct user_thread *user)
{
	u64 before, since;

	do {
		before = READ_ONCE(user->cpu_ticks);
		since = READ_ONCE(user->on_cpu_since);
	} while (before != READ_ONCE(user->cpu_ticks));
	return before + (since ? clock_ticks() - since : 0);
}

u64 user_thread_cpu_ticks(void)
{
	u64 ticks;

	preempt_disable();
	ticks = cpu_ticks_of(this_user_thread());
	preempt_enable();
	return ticks;
}

u64 process_cpu_ticks(void)
{
	const struct user_thread *user;
	u64 ticks;

	mutex_lock(&process.threads_lock);
	ticks = process.ended_cpu_ticks;
	list_for_each_entry(user, &process.threads, node)
		ticks += user->ended ? 0 : cpu_ticks_of(user);
	mutex_unlock(&process.threads_lock);
	return ticks;
}

static u64 active_ticks_of(const struct user_thread *user)
{
	u64 activity = READ_ONCE(user->activity);

	return max((s64)(activity + (activity & 1 ? 2 * clock_ticks() : 0)), 0LL) / 2;
}

u64 process_active_ticks(void)
{
	const struct user_thread *user;
	u64 ticks;

	mutex_lock(&process.threads_lock);
	ticks = process.ended_active_ticks;
	list_for_each_entry(user, &process.threads, node)
		ticks += user->ended ? 0 : active_ticks_of(user);
	mutex_unlock(&process.threads_lock);
	return ticks;
}

void user_thread_exit(void)
{
	struct user_thread *user = this_user_thread();
	u32 zero = 0;

	/* First, since whoever joins this thread may start another at once. */
	mutex_lock(&process.threads_lock);
	user->leaving = true;
	process.threads_leaving++;
	mutex_unlock(&process.threads_lock);
	if (user->clear_id_at && !READ_ONCE(process.ending) && !put_user(zero, user->clear_id_at))
		futex_wake(user->clear_id_at, 1, U32_MAX);
	mutex_lock(&process.threads_lock);
	process.ended_cpu_ticks += user_thread_cpu_ticks();
	process.ended_active_ticks += active_ticks_of(user);
	user->ended = true;
	process.threads_to_reap++;
	mutex_unlock(&process.threads_lock);
	wake_up_all(&process.thread_ended);
	thread_exit();
}

void user_thread_block(u64 deadline)
{
	user_thread_set_active(this_user_thread(), false);
	if (READ_ONCE(process.ending))
		cancel_sleep();
	else
		schedule_until(deadline);
	user_thread_set_active(this_user_thread(), true);
}

static void do_nothing(void *unused)
{
}

/* The interrupt's way back to ring 3 is what ends a thread that is computing. */
void user_threads_interrupt(void)
{
	const struct user_thread *user;

	mutex_lock(&process.threads_lock);
	list_for_each_entry(user, &process.threads, node)
		wake_up_thread(user->thread);
	mutex_unlock(&process.threads_lock);
	on_each_cpu_mask(READ_ONCE(pcache_mm()->cpus), do_nothing, NULL);
}

static struct user_thread *take_ended_thread(void)
{
	struct user_thread *user;

	wait_event(&process.thread_ended, READ_ONCE(process.threads_to_reap));
	mutex_lock(&process.threads_lock);
	list_for_each_entry(user, &process.threads, node)
		if (user->ended)
			break;
	list_del(&user->node);
	process.threads_to_reap--;
	mutex_unlock(&process.threads_lock);
	return user;
}

void user_threads_reap(void)
{
	while (READ_ONCE(process.nr_threads)) {
		struct user_thread *user = take_ended_thread();

		thread_join(user->thread);
		kfree(user);
		mutex_lock(&process.threads_lock);
		process.nr_threads--;
		process.threads_leaving--;
		process.threads_reaped++;
		mutex_unlock(&process.threads_lock);
		wake_up_all(&process.thread_reaped);
	}
}
