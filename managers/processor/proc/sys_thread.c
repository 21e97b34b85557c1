/* System calls on a thread's own state, and on where it runs. */
#include <lego/smp.h>

#include "../user/syscall.h"

#define ARCH_SET_FS 0x1002
#define ARCH_GET_FS 0x1003
#define ROBUST_HEAD_SIZE 24
#define SCHED_OTHER 0
#define MEMBARRIER_COMMANDS 0x1f /* global and private, and the registering for them */

enum {
	PR_SET_PDEATHSIG = 1,
	PR_GET_PDEATHSIG,
	PR_SET_NAME = 15,
	PR_GET_NAME
};

#define WITH_THREAD(name, id, expression)                                     \
	WITH_PROCESS(caller, 0, ({                                            \
			     struct user_thread *name = user_thread_find(id); \
			     name ? (long)(expression) : -ESRCH;              \
		     }))

SYSCALL(186, gettid, void)
{
	return this_user_thread()->id;
}

SYSCALL(218, set_tid_address, unsigned long id_at)
{
	this_user_thread()->clear_id_at = id_at;
	return sys_gettid();
}

SYSCALL(273, set_robust_list, unsigned long head_at, size_t size)
{
	if (size != ROBUST_HEAD_SIZE)
		return -EINVAL;
	this_user_thread()->robust_list = head_at;
	return 0;
}

SYSCALL(274, get_robust_list, int id, unsigned long head_at, unsigned long size_at)
{
	unsigned long head = 0, size = ROBUST_HEAD_SIZE;

	return WITH_THREAD(user, id, (head = user->robust_list, 0)) ?:
		       put_user(head, head_at)			    ?:
								      put_user(size, size_at);
}

static void do_nothing(void *unused)
{
}

/* An interrupt orders a CPU's accesses, and one for every CPU serves each of the commands. */
SYSCALL(324, membarrier, unsigned int command, unsigned int flags)
{
	if (flags || command & ~MEMBARRIER_COMMANDS || command & (command - 1))
		return -EINVAL;
	if (command)
		on_each_cpu(do_nothing, NULL);
	return command ? 0 : MEMBARRIER_COMMANDS;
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

/* A thread's name is what the profilers call it. */
SYSCALL(157, prctl, int command, unsigned long argument)
{
	char name[TASK_NAME_SIZE] = "";

	switch (command) {
	case PR_GET_NAME:
		format(name, sizeof(name), "%s", this_user_thread()->name);
		return put_user(name, argument);
	case PR_SET_NAME:
		if (copy_string_from_user(name, argument, sizeof(name) - 1) == -EFAULT)
			return -EFAULT;
		user_thread_set_name(name);
		return 0;
	case PR_GET_PDEATHSIG:
		return put_user(this_process()->parent_death_signal, argument);
	case PR_SET_PDEATHSIG:
		return argument > SIGRTMAX ?
			       -EINVAL :
			       WITH_PROCESS(process, 0,
					    (process->parent_death_signal = argument, 0));
	}
	return -ENOSYS;
}

SYSCALL(24, sched_yield, void)
{
	schedule();
	return 0;
}

SYSCALL(145, sched_getscheduler, int id)
{
	return id < 0 ? -EINVAL : WITH_THREAD(user, id, SCHED_OTHER);
}

SYSCALL(143, sched_getparam, int id, unsigned long priority_at)
{
	int priority = 0;

	return sys_sched_getscheduler(id) ?: put_user(priority, priority_at);
}

SYSCALL(204, sched_getaffinity, int id, size_t size, unsigned long mask_at)
{
	u64 mask = 0;

	if (size < sizeof(mask) || size % sizeof(mask))
		return -EINVAL;
	return WITH_THREAD(user, id, (mask = user->allowed_cpus ?: online_cpus, 0)) ?:
		       put_user(mask, mask_at)					    ?:
		       (long)sizeof(mask);
}

void user_thread_obey_affinity(void)
{
	u64 mask = READ_ONCE(this_user_thread()->allowed_cpus);

	WRITE_ONCE(current->allowed_cpus, mask);
	if (mask && !(mask & cpu_bit(READ_ONCE(current->cpu))))
		thread_pin(thread_pin(__builtin_ctzll(mask)));
}

/* Another thread moves itself, on its way to ring 3. */
static long set_affinity(struct user_thread *user, u64 mask)
{
	WRITE_ONCE(user->allowed_cpus, mask == online_cpus ? 0 : mask);
	user_thread_interrupt(user);
	return 0;
}

SYSCALL(203, sched_setaffinity, int id, size_t size, unsigned long mask_at)
{
	u64 mask = 0;

	if (copy_from_user(&mask, mask_at, min(size, sizeof(mask))))
		return -EFAULT;
	return mask & online_cpus ? WITH_THREAD(user, id, set_affinity(user, mask & online_cpus)) :
				    -EINVAL;
}

SYSCALL(309, getcpu, unsigned long cpu_at, unsigned long node_at)
{
	u32 cpu = smp_processor_id(), node = 0;

	return (cpu_at ? put_user(cpu, cpu_at) : 0) ?: node_at ? put_user(node, node_at) : 0;
}
