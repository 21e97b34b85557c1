/* System calls on threads and signals. No signal is ever delivered: one that would be, ends all. */
#include <lego/mm.h>
#include <lego/smp.h>

#include "../user/syscall.h"

#define CLONE_THREAD_FLAGS 0x10d00 /* VM, FILES, SIGHAND and THREAD */
#define CLONE_SETTLS 0x80000
#define CLONE_PARENT_SETTID 0x100000
#define CLONE_CHILD_CLEARTID 0x200000
#define CLONE_CHILD_SETTID 0x1000000
#define ARCH_SET_FS 0x1002
#define ARCH_GET_FS 0x1003
#define SIGABRT 6
#define SIGRTMAX 64
#define SS_DISABLE 2

struct clone_args {
	u64 flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls;
};

SYSCALL(56, clone, unsigned long flags, unsigned long stack, unsigned long parent_tid,
	unsigned long child_tid, unsigned long tls)
{
	struct user_thread *child;
	int id;

	if ((flags & CLONE_THREAD_FLAGS) != CLONE_THREAD_FLAGS)
		return -ENOSYS;
	if (!stack || stack > USER_END || (flags & CLONE_SETTLS && tls >= USER_END))
		return -EINVAL;
	child = user_thread_new();
	if (!child)
		return -ENOMEM;
	id = child->id;
	if ((flags & CLONE_PARENT_SETTID && put_user(id, parent_tid)) ||
	    (flags & CLONE_CHILD_SETTID && put_user(id, child_tid))) {
		kfree(child);
		return -EFAULT;
	}
	local_irq_disable();
	user_context_save(&child->context);
	local_irq_enable();
	child->context.fs_base = flags & CLONE_SETTLS ? tls : this_user_thread()->context.fs_base;
	child->clear_id_at = flags & CLONE_CHILD_CLEARTID ? child_tid : 0;
	child->first_regs = *user_regs();
	child->first_regs.ax = 0;
	child->first_regs.sp = stack;
	return user_thread_start(child) ?: id;
}

SYSCALL(435, clone3, unsigned long arguments_at, size_t size)
{
	struct clone_args arguments;

	if (size < sizeof(arguments))
		return -EINVAL;
	return get_user(arguments, arguments_at) ?:
		       sys_clone(arguments.flags, arguments.stack + arguments.stack_size,
				 arguments.parent_tid, arguments.child_tid, arguments.tls);
}

SYSCALL(60, exit, int status)
{
	if (this_user_thread()->id == PROCESS_ID)
		process.first_thread_status = status;
	user_thread_exit();
}

SYSCALL(231, exit_group, int status)
{
	process_exit(status);
	user_thread_exit();
}

SYSCALL(39, getpid, void)
{
	return PROCESS_ID;
}

SYSCALL(186, gettid, void)
{
	return this_user_thread()->id;
}

SYSCALL(218, set_tid_address, unsigned long id_at)
{
	this_user_thread()->clear_id_at = id_at;
	return sys_gettid();
}

/* A thread cannot die alone while it holds a mutex, other than by its own wish. */
SYSCALL(273, set_robust_list, void)
{
	return 0;
}

SYSCALL(158, arch_prctl, int command, unsigned long address)
{
	struct user_context *context = &this_user_thread()->context;

	if (command == ARCH_GET_FS)
		return put_user(context->fs_base, address);
	if (command != ARCH_SET_FS || address >= USER_END)
		return command == ARCH_SET_FS ? -EPERM : -EINVAL;
	local_irq_disable();
	user_context_set_fs_base(context, address);
	local_irq_enable();
	return 0;
}

SYSCALL(24, sched_yield, void)
{
	schedule();
	return 0;
}

SYSCALL(204, sched_getaffinity, int id, size_t size, unsigned long mask_at)
{
	bool own = !id || id == sys_gettid();
	u64 mask =
		own && current->pinned_cpu != ANY_CPU ? cpu_bit(current->pinned_cpu) : online_cpus;

	return size < sizeof(mask) ? -EINVAL : put_user(mask, mask_at) ?: (long)sizeof(mask);
}

/* The scheduler knows one CPU or all of them, and a thread can move only itself. */
SYSCALL(203, sched_setaffinity, int id, size_t size, unsigned long mask_at)
{
	u64 mask = 0;

	if (copy_from_user(&mask, mask_at, min(size, sizeof(mask))))
		return -EFAULT;
	mask &= online_cpus;
	if (!mask)
		return -EINVAL;
	if ((id && id != sys_gettid()) || (mask != online_cpus && mask & (mask - 1)))
		return -ENOSYS;
	thread_pin(mask == online_cpus ? ANY_CPU : __builtin_ctzll(mask));
	return 0;
}

SYSCALL(309, getcpu, unsigned long cpu_at, unsigned long node_at)
{
	u32 cpu = smp_processor_id(), node = 0;

	return (cpu_at ? put_user(cpu, cpu_at) : 0) ?: node_at ? put_user(node, node_at) : 0;
}

SYSCALL(13, rt_sigaction, int signal, unsigned long new_at, unsigned long old_at)
{
	static const u64 default_action[4];

	if (signal < 1 || signal > SIGRTMAX)
		return -EINVAL;
	return old_at ? put_user(default_action, old_at) : 0;
}

SYSCALL(14, rt_sigprocmask, int how, unsigned long new_at, unsigned long old_at)
{
	u64 none_blocked = 0;

	return old_at ? put_user(none_blocked, old_at) : 0;
}

SYSCALL(131, sigaltstack, unsigned long new_at, unsigned long old_at)
{
	static const u64 no_stack[3] = { 0, SS_DISABLE, 0 };

	return old_at ? put_user(no_stack, old_at) : 0;
}

SYSCALL(200, tkill, int id, int signal)
{
	if (signal < 0 || signal > SIGRTMAX)
		return -EINVAL;
	if (id != PROCESS_ID && !user_thread_exists(id))
		return -ESRCH;
	if (signal == SIGABRT)
		process_crash("it aborted");
	else if (signal)
		process_crash("it sent itself signal %d, and no handler ever runs here,", signal);
	return 0;
}

SYSCALL(234, tgkill, int process_id, int id, int signal)
{
	return process_id == PROCESS_ID ? sys_tkill(id, signal) : -ESRCH;
}

SYSCALL(62, kill, int process_id, int signal)
{
	return sys_tgkill(process_id ?: PROCESS_ID, PROCESS_ID, signal);
}
