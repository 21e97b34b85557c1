/* New threads and processes. */
#include <lib/string.h>

#include "../mm/vma.h"
#include "../user/syscall.h"

enum {
	CLONE_SIGNAL = 0xff,
	CLONE_VM = 0x100,
	CLONE_FS = 0x200,
	CLONE_FILES = 0x400,
	CLONE_SIGHAND = 0x800,
	CLONE_VFORK = 0x4000,
	CLONE_THREAD = 0x10000,
	CLONE_SYSVSEM = 0x40000,
	CLONE_SETTLS = 0x80000,
	CLONE_PARENT_SETTID = 0x100000,
	CLONE_CHILD_CLEARTID = 0x200000,
	CLONE_DETACHED = 0x400000,
	CLONE_CHILD_SETTID = 0x1000000,

	FOR_A_THREAD = CLONE_VM | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD,
	FOR_ANY = CLONE_SIGNAL | CLONE_VM | CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID |
		  CLONE_CHILD_CLEARTID | CLONE_DETACHED | CLONE_CHILD_SETTID,
};

struct clone_args {
	u64 flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls;
};

static void copy_thread(struct user_thread *child, const struct clone_args *args)
{
	const struct user_thread *parent = this_user_thread();

	local_irq_disable();
	user_context_save(&child->context);
	local_irq_enable();
	child->context.fs_base = args->flags & CLONE_SETTLS ? args->tls : parent->context.fs_base;
	child->set_id_at = args->flags & CLONE_CHILD_SETTID ? args->child_tid : 0;
	child->clear_id_at = args->flags & CLONE_CHILD_CLEARTID ? args->child_tid : 0;
	child->first_regs = *user_regs();
	child->first_regs.ax = 0;
	child->first_regs.sp = args->stack ? args->stack + args->stack_size : user_regs()->sp;
	child->blocked = parent->blocked;
	child->allowed_cpus = parent->allowed_cpus;
	if ((args->flags & (CLONE_VM | CLONE_VFORK)) != CLONE_VM)
		child->signal_stack = parent->signal_stack;
	memcpy(child->name, parent->name, sizeof(child->name));
}

/* Takes tasks_lock, and keeps it. Gives the thread's id. */
static long start_thread_in(struct process *process, const struct clone_args *args)
{
	struct user_thread *child;
	int id;

	mutex_lock(&tasks_lock);
	child = user_thread_new(process);
	if (!child)
		return user_thread_refuse();
	id = child->id;
	if (args->flags & CLONE_PARENT_SETTID) {
		mutex_unlock(&tasks_lock);
		put_user(id, args->parent_tid);
		mutex_lock(&tasks_lock);
	}
	copy_thread(child, args);
	return user_thread_start(child, NULL) ?: id;
}

static bool copy_resources(struct process *child, bool shares_memory)
{
	struct process *parent = this_process();
	struct address_space *space = parent->space;

	mutex_lock(&tree_lock);
	child->cwd = inode_get(parent->cwd);
	child->program = inode_get(parent->program);
	mutex_unlock(&tree_lock);
	if (shares_memory)
		__atomic_fetch_add(&space->refs, 1, __ATOMIC_RELAXED);
	else
		space = address_space_fork(space);
	__atomic_store_n(&child->space, space, __ATOMIC_RELEASE);
	job_check_pcache();
	return space && descriptors_copy(&child->descriptors, &parent->descriptors);
}

/* With tasks_lock, which it drops meanwhile. No signal but a fatal one ends this wait. */
static void wait_for_vfork(struct process *child)
{
	struct user_thread *user = this_user_thread();
	bool done = false;

	child->vfork_done = &done;
	mutex_unlock(&tasks_lock);
	user_thread_set_active(user, false);
	wait_event(&user->process->changed,
		   READ_ONCE(done) || READ_ONCE(user->process->exiting) || READ_ONCE(user->killed));
	user_thread_set_active(user, true);
	mutex_lock(&tasks_lock);
	if (!done)
		child->vfork_done = NULL;
}

static bool is_over_limit(void)
{
	const struct process *caller = this_process(), *process;
	u64 count = 0;

	if (job.nr_threads - job.threads_leaving >= MAX_USER_THREADS)
		return true;
	for_each_process(process)
		count += process->ids.user[REAL_ID] == caller->ids.user[REAL_ID] ?
				 process->nr_threads :
				 0;
	return caller->ids.user[REAL_ID] && count >= caller->limits[RLIMIT_NPROC].soft;
}

static long start_process(const struct clone_args *args)
{
	struct process *child;
	long result;

	mutex_lock(&tasks_lock);
	child = is_over_limit() ? NULL : process_new(this_process());
	if (!child) {
		result = user_thread_refuse();
		mutex_unlock(&tasks_lock);
		return result;
	}
	child->exit_signal = args->exit_signal;
	mutex_unlock(&tasks_lock);
	if (copy_resources(child, args->flags & CLONE_VM)) {
		result = start_thread_in(child, args);
		if (result > 0 && args->flags & CLONE_VFORK)
			wait_for_vfork(child);
		mutex_unlock(&tasks_lock);
	} else {
		result = -ENOMEM;
	}
	if (result < 0) {
		process_drop_resources(child);
		mutex_lock(&tasks_lock);
		process_free(child);
		process_announce(this_process());
		mutex_unlock(&tasks_lock);
	}
	return result;
}

static long do_clone(const struct clone_args *args)
{
	bool is_thread = args->flags & CLONE_THREAD;
	long result;

	if (args->exit_signal > SIGRTMAX || args->stack + args->stack_size > USER_END ||
	    (args->flags & CLONE_SETTLS && args->tls >= USER_END) ||
	    (is_thread && (!args->stack || ~args->flags & (CLONE_VM | CLONE_SIGHAND))))
		return -EINVAL;
	if (is_thread ? (args->flags & ~(FOR_ANY | CLONE_FS)) != (FOR_A_THREAD & ~FOR_ANY) :
			args->flags & ~(u64)(FOR_ANY | CLONE_VFORK))
		return unsupported("a clone that is neither a thread nor a fork", -EINVAL);
	if (!is_thread)
		return start_process(args);
	result = start_thread_in(this_process(), args);
	mutex_unlock(&tasks_lock);
	return result;
}

SYSCALL(56, clone, unsigned long flags, unsigned long stack, unsigned long parent_tid,
	unsigned long child_tid, unsigned long tls)
{
	return do_clone(&(struct clone_args){ (u32)flags, 0, child_tid, parent_tid,
					      flags & CLONE_SIGNAL, stack, 0, tls });
}

SYSCALL(435, clone3, unsigned long arguments_at, size_t size)
{
	struct clone_args arguments;

	return size < sizeof(arguments)		 ? -EINVAL :
	       get_user(arguments, arguments_at) ?:
						   do_clone(&arguments);
}

SYSCALL(57, fork, void)
{
	return sys_clone(SIGCHLD, 0, 0, 0, 0);
}

SYSCALL(58, vfork, void)
{
	return sys_clone(CLONE_VM | CLONE_VFORK | SIGCHLD, 0, 0, 0, 0);
}
