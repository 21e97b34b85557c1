/* The table of processes, and their groups, sessions and limits. */
#include <lego/mm.h>
#include <lib/string.h>

#include "../mm/vma.h"
#include "../user/syscall.h"

#define DEFAULT_STACK (8UL << 20)
#define MAX_OPEN_FILES (1 << 20)
#define PRIO_PROCESS 0
#define NICEST 19

static void set_defaults(struct process *process)
{
	for (int i = 0; i < RLIM_NLIMITS; i++)
		process->limits[i] = (struct rlimit){ RLIM_INFINITY, RLIM_INFINITY };
	process->limits[RLIMIT_STACK].soft = DEFAULT_STACK;
	process->limits[RLIMIT_CORE].soft = 0;
	process->limits[RLIMIT_NOFILE] = (struct rlimit){ 1024, MAX_OPEN_FILES };
	process->limits[RLIMIT_NPROC] = (struct rlimit){ MAX_USER_THREADS, MAX_USER_THREADS };
	process->limits[RLIMIT_SIGPENDING] = (struct rlimit){ 4096, 4096 };
	process->group = process->session = process->pid;
	process->umask = 022;
}

struct process *process_new(struct process *parent)
{
	struct process *process = processor_has_memory() && job.nr_processes < MAX_PROCESSES ?
					  kzalloc(sizeof(*process)) :
					  NULL;

	if (!process)
		return NULL;
	process->pid = ++job.last_id;
	if (parent)
		memcpy((char *)process + offsetof(struct process, path),
		       (char *)parent + offsetof(struct process, path),
		       offsetof(struct process, node) - offsetof(struct process, path));
	else
		set_defaults(process);
	process->parent = parent;
	process->started_at = clock_ticks();
	list_init(&process->threads);
	list_init(&process->pending.queue);
	list_add_tail(&process->node, &job.processes);
	job.nr_processes++;
	job.processes_started++;
	timers_watch_cpu_limit(process);
	return process;
}

void process_free(struct process *process)
{
	timers_delete(process, true);
	signal_discard(&process->pending, U64_MAX);
	list_del(&process->node);
	job.nr_processes--;
	kfree(process);
}

void process_announce(struct process *process)
{
	WRITE_ONCE(process->changes, process->changes + 1);
	wake_up_all(&process->changed);
}

struct process *process_find(int pid)
{
	struct process *process;

	if (!pid)
		return this_process();
	for_each_process(process)
		if (process->pid == pid)
			return process;
	return NULL;
}

struct user_thread *user_thread_find(int id)
{
	struct process *process;
	struct user_thread *user;

	if (!id)
		return this_user_thread();
	for_each_process(process)
		for_each_thread(user, process)
			if (user->id == id && !user->leaving)
				return user;
	return NULL;
}

void usage_add(struct usage *sum, const struct usage *more)
{
	sum->cpu_ticks += more->cpu_ticks;
	sum->user_ticks += more->user_ticks;
	sum->peak_pages = max(sum->peak_pages, more->peak_pages);
	sum->active_ticks += more->active_ticks;
	sum->misses.all += more->misses.all;
	sum->misses.remote += more->misses.remote;
	sum->misses.wait_ticks += more->misses.wait_ticks;
}

struct usage process_usage(const struct process *process)
{
	struct usage sum = process->ended_threads;
	const struct user_thread *user;

	if (process->space)
		sum.peak_pages = max(sum.peak_pages, READ_ONCE(process->space->pages->peak_pages));
	for_each_thread(user, process) {
		struct usage own = user_thread_usage(user);

		usage_add(&sum, &own);
	}
	return sum;
}

SYSCALL(39, getpid, void)
{
	return this_process()->pid;
}

SYSCALL(110, getppid, void)
{
	return WITH_PROCESS(process, 0, process->parent ? process->parent->pid : INIT_PID);
}

SYSCALL(121, getpgid, int pid)
{
	return WITH_PROCESS(process, pid, process->group);
}

SYSCALL(111, getpgrp, void)
{
	return sys_getpgid(0);
}

SYSCALL(124, getsid, int pid)
{
	return WITH_PROCESS(process, pid, process->session);
}

static const struct process *member_of(int group)
{
	const struct process *process;

	for_each_process(process)
		if (process->group == group)
			return process;
	return NULL;
}

static long join_group(struct process *process, int group)
{
	const struct process *caller = this_process(), *member = member_of(group);

	if (process != caller && process->parent != caller)
		return -ESRCH;
	if (process != caller && process->has_run_exec)
		return -EACCES;
	if (process->session != caller->session || process->session == process->pid ||
	    (group != process->pid && (!member || member->session != caller->session)))
		return -EPERM;
	process->group = group;
	return 0;
}

SYSCALL(109, setpgid, int pid, int group)
{
	return group < 0 ? -EINVAL :
			   WITH_PROCESS(process, pid, join_group(process, group ?: process->pid));
}

SYSCALL(112, setsid, void)
{
	return WITH_PROCESS(process, 0,
			    member_of(process->pid) ?
				    -EPERM :
				    (process->group = process->session = process->pid));
}

static long exchange_limit(struct process *process, unsigned int resource, const struct rlimit *new,
			   struct rlimit *old)
{
	*old = process->limits[resource];
	if (!new)
		return 0;
	if (new->soft > new->hard)
		return -EINVAL;
	if ((new->hard > old->hard && !process_is_root()) ||
	    (resource == RLIMIT_NOFILE && new->hard > MAX_OPEN_FILES))
		return -EPERM;
	process->limits[resource] = *new;
	timers_watch_cpu_limit(process);
	return 0;
}

SYSCALL(302, prlimit64, int pid, unsigned int resource, unsigned long new_at, unsigned long old_at)
{
	struct rlimit new, old;

	if (resource >= RLIM_NLIMITS)
		return -EINVAL;
	if (new_at && get_user(new, new_at))
		return -EFAULT;
	return WITH_PROCESS(process, pid, exchange_limit(process, resource, new_at ? &new : NULL, &old)) ?:
		       old_at ? put_user(old, old_at) :
				0;
}

SYSCALL(97, getrlimit, unsigned int resource, unsigned long limits_at)
{
	return sys_prlimit64(0, resource, 0, limits_at);
}

SYSCALL(160, setrlimit, unsigned int resource, unsigned long limits_at)
{
	return sys_prlimit64(0, resource, limits_at, 0);
}

SYSCALL(140, getpriority, int which, int pid)
{
	return which == PRIO_PROCESS ? WITH_PROCESS(process, pid, NICEST + 1) :
				       unsupported("the priority of a group or a user", -EINVAL);
}

/* The scheduler has one priority, so only that can be asked for. */
SYSCALL(141, setpriority, int which, int pid, int nice)
{
	long old = sys_getpriority(which, pid);

	return old < 0 ? old : nice ? unsupported("priorities", -EACCES) : 0;
}

static struct timespec in_microseconds(u64 ticks)
{
	u64 ns = ticks_to_ns(ticks);

	return (struct timespec){ ns / NSEC_PER_SEC, ns % NSEC_PER_SEC / NSEC_PER_USEC };
}

void rusage_fill(struct rusage *rusage, const struct usage *usage)
{
	*rusage = (struct rusage){ in_microseconds(usage->user_ticks),
				   in_microseconds(usage->cpu_ticks - usage->user_ticks),
				   usage->peak_pages * (PAGE_SIZE >> 10),
				   .minor_faults = usage->misses.all - usage->misses.remote,
				   .major_faults = usage->misses.remote };
}

void times_fill(u64 times[4], const struct usage *own, const struct usage *children)
{
	for (int i = 0; i < 2; i++) {
		const struct usage *usage = i ? children : own;

		times[2 * i] = ticks_to_ns(usage->user_ticks) / NS_PER_CLOCK_TICK;
		times[2 * i + 1] =
			ticks_to_ns(usage->cpu_ticks - usage->user_ticks) / NS_PER_CLOCK_TICK;
	}
}

SYSCALL(98, getrusage, int who, unsigned long rusage_at)
{
	struct rusage rusage;
	struct usage usage;

	if (who < -1 || who > 1)
		return -EINVAL;
	mutex_lock(&tasks_lock);
	usage = who < 0 ? this_process()->children :
		who	? user_thread_usage(this_user_thread()) :
			  process_usage(this_process());
	if (who > 0)
		usage.peak_pages = process_usage(this_process()).peak_pages;
	mutex_unlock(&tasks_lock);
	rusage_fill(&rusage, &usage);
	return put_user(rusage, rusage_at);
}

SYSCALL(100, times, unsigned long times_at)
{
	struct usage own;
	u64 times[4];

	mutex_lock(&tasks_lock);
	own = process_usage(this_process());
	times_fill(times, &own, &this_process()->children);
	mutex_unlock(&tasks_lock);
	return (times_at ? put_user(times, times_at) : 0) ?:
							    (long)(uptime_ns() / NS_PER_CLOCK_TICK);
}
