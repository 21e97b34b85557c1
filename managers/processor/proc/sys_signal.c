/* System calls that send, block and await signals. */
#include "../user/syscall.h"

enum {
	SIG_BLOCK,
	SIG_UNBLOCK,
	SIG_SETMASK
};

SYSCALL(13, rt_sigaction, int signal, unsigned long new_at, unsigned long old_at, size_t mask_size)
{
	struct sigaction new, old;

	if (signal < 1 || signal > SIGRTMAX || mask_size != sizeof(u64) ||
	    (new_at && sigmask(signal) & UNBLOCKABLE))
		return -EINVAL;
	if (new_at && get_user(new, new_at))
		return -EFAULT;
	mutex_lock(&tasks_lock);
	old = this_process()->actions[signal];
	if (new_at) {
		new.mask &= ~UNBLOCKABLE;
		new.flags = (u32) new.flags;
		signal_set_action(signal, &new);
	}
	mutex_unlock(&tasks_lock);
	return old_at ? put_user(old, old_at) : 0;
}

SYSCALL(14, rt_sigprocmask, int how, unsigned long new_at, unsigned long old_at, size_t mask_size)
{
	u64 set, old = this_user_thread()->blocked;

	if (mask_size != sizeof(set) || (new_at && (unsigned int)how > SIG_SETMASK))
		return -EINVAL;
	if (new_at && get_user(set, new_at))
		return -EFAULT;
	if (new_at)
		signal_set_blocked(how == SIG_BLOCK   ? old | set :
				   how == SIG_UNBLOCK ? old & ~set :
							set);
	return old_at ? put_user(old, old_at) : 0;
}

SYSCALL(127, rt_sigpending, unsigned long set_at, size_t mask_size)
{
	u64 set = (READ_ONCE(this_user_thread()->pending.set) |
		   READ_ONCE(this_process()->pending.set)) &
		  this_user_thread()->blocked;

	return mask_size > sizeof(set) ? -EINVAL : copy_to_user(set_at, &set, mask_size);
}

SYSCALL(34, pause, void)
{
	sleep_interruptible(NO_DEADLINE);
	return -ERESTARTNOHAND;
}

SYSCALL(130, rt_sigsuspend, unsigned long mask_at, size_t mask_size)
{
	return mask_at ? signal_mask_for_call(mask_at, mask_size) ?: sys_pause() : -EFAULT;
}

SYSCALL(128, rt_sigtimedwait, unsigned long set_at, unsigned long info_at, unsigned long time_at,
	size_t mask_size)
{
	struct user_thread *user = this_user_thread();
	struct siginfo info;
	u64 set, deadline;
	int error = mask_size != sizeof(set) ? -EINVAL :
		    get_user(set, set_at)    ?:
					       deadline_from_user(time_at, 1, &deadline);

	if (error)
		return error;
	mutex_lock(&tasks_lock);
	user->awaited = set & ~UNBLOCKABLE;
	while (!signal_dequeue(user->awaited, &info)) {
		signal_recalculate();
		error = signal_pending() ? -EINTR : clock_passed(deadline) ? -EAGAIN : 0;
		if (error)
			break;
		mutex_unlock(&tasks_lock);
		sleep_interruptible(deadline);
		mutex_lock(&tasks_lock);
	}
	user->awaited = 0;
	signal_recalculate();
	signal_retarget(user->process);
	mutex_unlock(&tasks_lock);
	return error ?: (info_at ? put_user(info, info_at) : 0) ?: info.signal;
}

static int send_if_allowed(struct process *process, struct user_thread *user,
			   const struct siginfo *info)
{
	const u32 *ours = this_process()->ids.user, *theirs = process->ids.user;
	bool allowed = process_is_root() ||
		       (info->signal == SIGCONT && process->session == this_process()->session);

	for (int i = REAL_ID; i <= EFFECTIVE_ID; i++)
		allowed |= ours[i] == theirs[REAL_ID] || ours[i] == theirs[SAVED_ID];
	if (info->signal < 0 || info->signal > SIGRTMAX)
		return -EINVAL;
	return !allowed ? -EPERM : info->signal ? signal_send(process, user, info) : 0;
}

static struct siginfo from_caller(int signal, int code)
{
	return (struct siginfo){ signal, .code = code, .pid = this_process()->pid,
				 .user = this_process()->ids.user[REAL_ID] };
}

static long send_to_processes(int pid, const struct siginfo *info)
{
	struct process *process;
	long result = -ESRCH;

	mutex_lock(&tasks_lock);
	for_each_process(process) {
		if (pid > 0   ? process->pid == pid :
		    pid == -1 ? process != this_process() :
				process->group == (-(long)pid ?: this_process()->group)) {
			int error = send_if_allowed(process, NULL, info);

			result = result ? error : 0;
		}
	}
	mutex_unlock(&tasks_lock);
	return result;
}

/* With a process of 0, the thread may be in any. */
static long send_to_thread(int pid, int id, const struct siginfo *info)
{
	struct user_thread *user;
	long result;

	if (id <= 0)
		return -EINVAL;
	mutex_lock(&tasks_lock);
	user = user_thread_find(id);
	result = user && (!pid || user->process->pid == pid) ?
			 send_if_allowed(user->process, user, info) :
			 -ESRCH;
	mutex_unlock(&tasks_lock);
	return result;
}

SYSCALL(62, kill, int pid, int signal)
{
	struct siginfo info = from_caller(signal, SI_USER);

	return send_to_processes(pid, &info);
}

SYSCALL(234, tgkill, int pid, int id, int signal)
{
	struct siginfo info = from_caller(signal, SI_TKILL);

	return pid > 0 ? send_to_thread(pid, id, &info) : -EINVAL;
}

SYSCALL(200, tkill, int id, int signal)
{
	struct siginfo info = from_caller(signal, SI_TKILL);

	return send_to_thread(0, id, &info);
}

/* Only to itself may a process pose as the kernel. */
static int get_info(struct siginfo *info, int pid, int signal, unsigned long info_at)
{
	if (get_user(*info, info_at))
		return -EFAULT;
	info->signal = signal;
	return pid <= 0									 ? -ESRCH :
	       (info->code >= 0 || info->code == SI_TKILL) && pid != this_process()->pid ? -EPERM :
											   0;
}

SYSCALL(129, rt_sigqueueinfo, int pid, int signal, unsigned long info_at)
{
	struct siginfo info;

	return get_info(&info, pid, signal, info_at) ?: send_to_processes(pid, &info);
}

SYSCALL(297, rt_tgsigqueueinfo, int pid, int id, int signal, unsigned long info_at)
{
	struct siginfo info;

	return get_info(&info, pid, signal, info_at) ?: send_to_thread(pid, id, &info);
}
