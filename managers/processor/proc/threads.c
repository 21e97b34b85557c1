/* Programs' threads: their start, their times, and the registers that a switch must carry along. */
#include <lego/cpu_time.h>
#include <lego/mm.h>
#include <lego/smp.h>
#include <lib/string.h>
#include <lib/text.h>

#include "../mm/vma.h"
#include "process.h"

#define MAX_REFUSALS 1000

_Static_assert(sizeof(struct pt_regs) <= STACK_TOP_RESERVE, "ring 3's registers need more room");

static void (*prepare_first)(void);

static void switch_user_context(struct thread *previous, struct thread *next)
{
	struct user_thread *leaving = previous->user, *coming = next->user;

	if (leaving) {
		user_context_save(&leaving->context);
		leaving->cpu_ticks += clock_ticks() - leaving->on_cpu_since;
		leaving->user_ticks += cpu_user_ticks(smp_processor_id());
		leaving->on_cpu_since = 0;
	}
	if (coming) {
		user_context_load(&coming->context, next->stack + STACK_SIZE);
		coming->user_ticks -= cpu_user_ticks(smp_processor_id());
		coming->on_cpu_since = clock_ticks();
	}
}
DEFINE_SWITCH_HOOK(switch_user_context);

static noinline void attend(struct pt_regs *regs)
{
	do {
		local_irq_enable();
		if (is_cut_short()) {
			job_cut_short();
			user_thread_show_backtrace();
		}
		signals_deliver(regs);
		user_thread_obey_affinity();
		local_irq_disable();
	} while (signal_pending());
}

static void before_user_mode(struct pt_regs *regs)
{
	if (unlikely(signal_pending()))
		attend(regs);
}

void user_thread_use_space(struct address_space *space)
{
	this_user_thread()->space = space;
	WRITE_ONCE(current->code, &no_user_code);
	thread_use_mm(space ? &space->pages->mm : &kernel_mm);
	WRITE_ONCE(current->code, space ? &space->code : &no_user_code);
}

/* Profiles tell processes apart by this name, so all but a job's first have their id in it. */
static void label_thread(const struct user_thread *user)
{
	char label[THREAD_NAME_SIZE] = "";
	u64 hash = 0;

	format(label, sizeof(label), user->process->pid == FIRST_PID ? "%s" : "%s/%d", user->name,
	       user->process->pid);
	make_printable(label);
	for (const char *at = label; *at; at++)
		hash = (hash ^ hash >> 29 ^ *at) * 0x9e3779b97f4a7c15ULL;
	WRITE_ONCE(current->name_hash, 0);
	memcpy(current->name, label, sizeof(label));
	WRITE_ONCE(current->name_hash, hash);
}

void user_thread_set_name(const char *name)
{
	struct user_thread *user = this_user_thread();

	mutex_lock(&tasks_lock);
	format(memset(user->name, 0, sizeof(user->name)), sizeof(user->name), "%s", name);
	if (user->id == user->process->pid)
		memcpy(user->process->name, user->name, sizeof(user->name));
	mutex_unlock(&tasks_lock);
	label_thread(user);
}

static void user_thread_main(void *argument)
{
	struct user_thread *user = argument;

	local_irq_disable();
	current->pid = user->process->pid;
	current->user = user;
	if (user->name[0])
		label_thread(user);
	user->on_cpu_since = clock_ticks();
	user->user_ticks = -cpu_user_ticks(smp_processor_id());
	user_thread_set_active(user, true);
	user_context_load(&user->context, current->stack + STACK_SIZE);
	*user_regs() = user->first_regs;
	local_irq_enable();
	user_thread_use_space(user->space);
	if (user->allowed_cpus)
		user_thread_obey_affinity();
	if (!user->space)
		prepare_first();
	if (user->set_id_at)
		put_user(user->id, user->set_id_at);
	enter_user_mode(user_regs());
}

struct user_thread *user_thread_new(struct process *process)
{
	struct user_thread *user = processor_has_memory() ? kzalloc(sizeof(*user)) : NULL;

	if (!user)
		return NULL;
	user_context_init(&user->context);
	list_init(&user->pending.queue);
	user->process = process;
	user->space = process->space;
	user->id = process->nr_threads ? ++job.last_id : process->pid;
	user_return_handler = before_user_mode;
	return user;
}

/* Threads that have ended hold stacks until they are reaped, so wait for those rather than fail. */
static struct thread *start_thread_retrying(struct user_thread *user)
{
	for (;;) {
		struct thread *thread = NULL;
		int reaped = job.threads_reaped;

		if (job.nr_threads < MAX_USER_THREADS)
			thread = thread_start(current->name, ANY_CPU, user_thread_main, user);
		if (thread || !job.threads_leaving || job.ending)
			return thread;
		mutex_unlock(&tasks_lock);
		wait_event(&job.thread_reaped, READ_ONCE(job.threads_reaped) != reaped);
		mutex_lock(&tasks_lock);
	}
}

int user_thread_refuse(void)
{
	if (++job.refusals == MAX_REFUSALS)
		job_end(SIGKILL,
			"it keeps asking for more processes or threads; the limit is 512 at a time");
	return unsupported(
		job.nr_threads >= MAX_USER_THREADS ?
			"more than 512 threads and processes" :
			"a thread or process beyond the memory, RLIMIT_NPROC, or 2000 with zombies",
		-EAGAIN);
}

int user_thread_start(struct user_thread *user, void (*prepare)(void))
{
	struct process *process = user->process;

	prepare_first = prepare ?: prepare_first;
	user->thread = start_thread_retrying(user);
	if (!user->thread) {
		kfree(user);
		return user_thread_refuse();
	}
	list_add_tail(&user->node, &process->threads);
	process->nr_threads++;
	job.nr_threads++;
	job.refusals = 0;
	user->killed = current->user && process == this_process() && this_user_thread()->killed;
	if (job.ending)
		process_begin_exit(process, SIGKILL, "");
	if (user->killed || process->exiting || process->stopped || process->pending.set)
		user_thread_interrupt(user);
	return 0;
}

/* The interrupt's way back to ring 3 is what reaches a thread that is computing. */
void user_thread_interrupt(struct user_thread *user)
{
	(void)__atomic_exchange_n(&user->attention, true, __ATOMIC_SEQ_CST);
	if (user != current->user)
		send_reschedule(wake_up_quietly(user->thread) |
				cpu_bit(READ_ONCE(user->thread->cpu)));
}

struct usage user_thread_usage(const struct user_thread *user)
{
	u64 before, since, now, in_ring_3, on_cpu, activity = READ_ONCE(user->activity);

	do {
		before = READ_ONCE(user->cpu_ticks);
		since = READ_ONCE(user->on_cpu_since);
		in_ring_3 = READ_ONCE(user->user_ticks) +
			    (since ? cpu_user_ticks(READ_ONCE(user->thread->cpu)) : 0);
		now = clock_ticks();
	} while (before != READ_ONCE(user->cpu_ticks) || since != READ_ONCE(user->on_cpu_since));
	on_cpu = before + (since ? max((s64)(now - since), 0LL) : 0);
	return (struct usage){
		on_cpu, IS_ENABLED(CONFIG_PROFILING_SAMPLING) ? min(in_ring_3, on_cpu) : on_cpu,
		max((s64)(activity + (activity & 1 ? 2 * now : 0)), 0LL) / 2, user->misses, 0
	};
}

u64 job_active_ticks(void)
{
	const struct process *process;
	u64 ticks;

	mutex_lock(&tasks_lock);
	ticks = job.ended_active_ticks;
	for_each_process(process)
		ticks += process->zombie ? 0 : process_usage(process).active_ticks;
	mutex_unlock(&tasks_lock);
	return ticks;
}

void user_thread_block(u64 deadline)
{
	user_thread_set_active(this_user_thread(), false);
	schedule_until(deadline);
	user_thread_set_active(this_user_thread(), true);
}

int sleep_interruptible(u64 deadline)
{
	struct wait_queue nobody = { 0 };

	return wait_interruptible(&nobody, false, deadline);
}

void user_threads_reap(void)
{
	while (!list_empty(&job.ended_threads)) {
		struct user_thread *user =
			list_first_entry(&job.ended_threads, struct user_thread, node);

		list_del(&user->node);
		mutex_unlock(&tasks_lock);
		thread_join(user->thread);
		kfree(user);
		mutex_lock(&tasks_lock);
		job.nr_threads--;
		job.threads_leaving--;
		job.threads_reaped++;
		wake_up_all(&job.thread_reaped);
	}
}
