/* The end of threads and processes, and their parents' waits for it. */
#include <lego/mm.h>
#include <lego/printk.h>

#include "../mm/vma.h"
#include "../user/syscall.h"

#define CRASHES_LOGGED 20
#define CRASH_SIGNALS                                                              \
	(sigmask(SIGILL) | sigmask(SIGTRAP) | sigmask(SIGABRT) | sigmask(SIGBUS) | \
	 sigmask(SIGFPE) | sigmask(SIGSEGV))

enum {
	WNOHANG = 1,
	WSTOPPED = 2,
	WEXITED = 4,
	WCONTINUED = 8,
	WNOWAIT = 0x1000000,
	ANY_KIND_OF_CHILD = 0xe0000000
};
enum {
	P_ALL,
	P_PID,
	P_PGID
};

void process_begin_exit(struct process *process, int status, const char *cause)
{
	struct user_thread *user;

	if (process->exiting)
		return;
	WRITE_ONCE(process->exiting, true);
	process->status = status;
	for_each_thread(user, process)
		user_thread_interrupt(user);
	if (process->pid == FIRST_PID)
		job_end(status, cause);
}

void process_die_of(int signal, const char *cause)
{
	struct process *process = this_process();
	char text[CAUSE_SIZE];

	format(text, sizeof(text), "%s", cause);
	user_thread_append_place(text, sizeof(text));
	mutex_lock(&tasks_lock);
	/* The first process's end is the job's error. A shell may keep quiet about another's. */
	if (process->pid != FIRST_PID && !process->exiting && sigmask(signal) & CRASH_SIGNALS &&
	    ++job.crashes <= CRASHES_LOGGED)
		pr_info("%s, process %d, was ended: %s\n", process->path, process->pid, text);
	process_begin_exit(process, signal, text);
	mutex_unlock(&tasks_lock);
	user_thread_exit();
}

static struct siginfo describe(const struct process *process, int status)
{
	struct siginfo info = { SIGCHLD, .pid = process->pid, .user = process->ids.user[REAL_ID] };
	int low = status & 0x7f;

	info.code = status == STATUS_CONTINUED ? CLD_CONTINUED :
		    low == STATUS_STOPPED(0)   ? CLD_STOPPED :
		    low			       ? CLD_KILLED :
						 CLD_EXITED;
	info.value = status == STATUS_CONTINUED ? SIGCONT :
		     info.code == CLD_KILLED	? low :
						  status >> 8;
	return info;
}

void process_notify_parent(struct process *process, int status)
{
	struct process *parent = process->parent;
	struct siginfo info = describe(process, status);

	process->news = process->zombie ? 0 : status;
	if (!parent)
		return;
	info.signal = process->zombie				    ? process->exit_signal :
		      parent->actions[SIGCHLD].flags & SA_NOCLDSTOP ? 0 :
								      SIGCHLD;
	if (info.signal)
		signal_send(parent, NULL, &info);
	process_announce(parent);
}

void process_release_vfork(struct process *process)
{
	if (!process->vfork_done)
		return;
	WRITE_ONCE(*process->vfork_done, true);
	process->vfork_done = NULL;
	process_announce(process->parent);
}

void process_drop_resources(struct process *process)
{
	struct address_space *space;

	for (int fd = 0; fd < process->descriptors.room; fd++)
		descriptors_replace(process, fd, NULL, 0);
	mutex_lock(&tree_lock);
	inode_put(process->cwd);
	inode_put(process->program);
	process->cwd = process->program = NULL;
	mutex_lock(&tasks_lock);
	space = process->space;
	process->space = NULL;
	process->descriptors.room = 0;
	kfree(process->descriptors.table);
	mutex_unlock(&tasks_lock);
	mutex_unlock(&tree_lock);
	address_space_put(space);
	job_check_pcache();
}

static void leave_children(const struct process *process)
{
	struct process *child, *following;

	list_for_each_entry_safe(child, following, &job.processes, node) {
		if (child->parent != process)
			continue;
		child->parent = NULL;
		if (child->zombie)
			process_free(child);
		else if (child->parent_death_signal)
			signal_send(child, NULL,
				    &(struct siginfo){ child->parent_death_signal,
						       .pid = process->pid });
	}
}

static void become_zombie(struct process *process)
{
	const struct process *parent = process->parent;

	process->zombie = true;
	job.ended_active_ticks += process->ended_threads.active_ticks;
	process_profile_add(process);
	timers_delete(process, true);
	leave_children(process);
	process_release_vfork(process);
	process_notify_parent(process, process->status);
	if (!parent || parent->actions[SIGCHLD].handler == SIG_IGN ||
	    parent->actions[SIGCHLD].flags & SA_NOCLDWAIT)
		process_free(process);
}

void user_thread_release_futexes(void)
{
	struct user_thread *user = this_user_thread();
	bool has_company = user->space &&
			   (READ_ONCE(user->space->refs) > 1 || !READ_ONCE(user->process->exiting));
	u32 zero = 0;

	if (user->robust_list && !READ_ONCE(job.ending))
		futex_release_robust_list(user->robust_list);
	if (user->clear_id_at && has_company && !READ_ONCE(job.ending) &&
	    !put_user(zero, user->clear_id_at))
		futex_wake(user->clear_id_at, 1);
	user->robust_list = user->clear_id_at = 0;
}

void user_thread_exit(void)
{
	struct user_thread *user = this_user_thread();
	struct process *process = user->process;
	struct usage usage;
	bool is_last;

	/* First, since whoever joins this thread may start another at once. */
	mutex_lock(&tasks_lock);
	user->leaving = true;
	job.threads_leaving++;
	signal_retarget(process);
	mutex_unlock(&tasks_lock);
	user_thread_release_futexes();
	user_thread_use_space(NULL);
	mutex_lock(&tasks_lock);
	usage = user_thread_usage(user);
	usage.peak_pages = process_usage(process).peak_pages;
	usage_add(&process->ended_threads, &usage);
	list_del(&user->node);
	signal_discard(&user->pending, U64_MAX);
	is_last = !--process->nr_threads;
	process_announce(process);
	if (is_last) {
		process_begin_exit(process, process->status, "");
		mutex_unlock(&tasks_lock);
		process_drop_resources(process);
		mutex_lock(&tasks_lock);
		become_zombie(process);
	}
	list_add_tail(&user->node, &job.ended_threads);
	job_wake();
	mutex_unlock(&tasks_lock);
	thread_exit();
}

/* If the threads all end one by one, the first one's status is the outcome. */
SYSCALL(60, exit, int status)
{
	mutex_lock(&tasks_lock);
	if (this_user_thread()->id == this_process()->pid && !this_process()->exiting)
		this_process()->status = (status & 0xff) << 8;
	mutex_unlock(&tasks_lock);
	user_thread_exit();
}

SYSCALL(231, exit_group, int status)
{
	mutex_lock(&tasks_lock);
	process_begin_exit(this_process(), (status & 0xff) << 8, "");
	mutex_unlock(&tasks_lock);
	user_thread_exit();
}

struct child_report {
	struct siginfo info;
	int status;
	struct usage usage;
};

/* Gives a child's id, 0 if none has anything to tell, or -ECHILD. */
static long take_report(int kind, int id, unsigned int options, struct child_report *report)
{
	struct process *caller = this_process(), *child;
	long result = -ECHILD;

	for_each_process(child) {
		if (child->parent != caller ||
		    (kind != P_ALL && id != (kind == P_PID ? child->pid : child->group)))
			continue;
		result = child->zombie && !(options & WEXITED) ? result : 0;
		if (!(options & (child->zombie			 ? WEXITED :
				 child->news == STATUS_CONTINUED ? WCONTINUED :
				 child->news			 ? WSTOPPED :
								   0)))
			continue;
		report->status = child->zombie ? child->status : child->news;
		report->info = describe(child, report->status);
		report->usage = process_usage(child);
		usage_add(&report->usage, &child->children);
		if (options & WNOWAIT)
			return report->info.pid;
		child->news = 0;
		if (child->zombie) {
			usage_add(&caller->children, &report->usage);
			process_free(child);
		}
		return report->info.pid;
	}
	return result;
}

static long do_wait(int kind, int id, unsigned int options, struct child_report *report,
		    unsigned long rusage_at)
{
	struct process *caller = this_process();
	struct rusage rusage;
	unsigned int changes;
	long result;

	do {
		mutex_lock(&tasks_lock);
		changes = caller->changes;
		result = take_report(kind, id ?: caller->group, options, report);
		mutex_unlock(&tasks_lock);
	} while (!result && !(options & WNOHANG) &&
		 !(result = wait_interruptible(
			   &caller->changed, READ_ONCE(caller->changes) != changes, NO_DEADLINE)));
	if (result <= 0 || !rusage_at)
		return result;
	rusage_fill(&rusage, &report->usage);
	return put_user(rusage, rusage_at) ?: result;
}

SYSCALL(61, wait4, int pid, unsigned long status_at, unsigned int options, unsigned long rusage_at)
{
	struct child_report report = { .status = 0 };
	long result;

	if (options & ~(WNOHANG | WSTOPPED | WCONTINUED | ANY_KIND_OF_CHILD))
		return -EINVAL;
	result = do_wait(pid == -1 ? P_ALL :
			 pid > 0   ? P_PID :
				     P_PGID,
			 pid > 0 ? pid : (int)(0U - pid), options | WEXITED, &report, rusage_at);
	return result > 0 && status_at && put_user(report.status, status_at) ? -EFAULT : result;
}

SYSCALL(247, waitid, int kind, int id, unsigned long info_at, unsigned int options,
	unsigned long rusage_at)
{
	struct child_report report = { .status = 0 };
	long result;

	if (kind < P_ALL || kind > P_PGID || id < (kind == P_PID) ||
	    !(options & (WSTOPPED | WEXITED | WCONTINUED)) ||
	    options & ~(WNOHANG | WSTOPPED | WEXITED | WCONTINUED | WNOWAIT | ANY_KIND_OF_CHILD))
		return -EINVAL;
	result = do_wait(kind, id, options, &report, rusage_at);
	return result < 0 ? result : info_at ? put_user(report.info, info_at) : 0;
}
