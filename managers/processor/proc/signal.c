/* Who gets a signal, and what a thread does with it. */
#include <lego/mm.h>

#include "process.h"

#define SYSCALL_LENGTH 2
#define IGNORED_BY_DEFAULT \
	(sigmask(SIGCHLD) | sigmask(SIGCONT) | sigmask(SIGURG) | sigmask(SIGWINCH))
#define FAULT_SIGNALS \
	(sigmask(SIGILL) | sigmask(SIGTRAP) | sigmask(SIGBUS) | sigmask(SIGFPE) | sigmask(SIGSEGV))

struct queued_signal {
	struct list_head node;
	struct siginfo info;
};

static u64 nr_queued;

static bool is_ignored(const struct process *process, int signal)
{
	unsigned long handler = process->actions[signal].handler;

	return handler == SIG_IGN || (handler == SIG_DFL && sigmask(signal) & IGNORED_BY_DEFAULT);
}

static void unqueue(struct queued_signal *queued)
{
	list_del(&queued->node);
	kfree(queued);
	nr_queued--;
}

void signal_discard(struct sigpending *pending, u64 set)
{
	struct queued_signal *queued, *following;

	list_for_each_entry_safe(queued, following, &pending->queue, node)
		if (sigmask(queued->info.signal) & set)
			unqueue(queued);
	pending->set &= ~set;
}

static void discard_everywhere(struct process *process, u64 set)
{
	struct user_thread *user;

	signal_discard(&process->pending, set);
	for_each_thread(user, process)
		signal_discard(&user->pending, set);
}

void signal_set_action(int signal, const struct sigaction *action)
{
	this_process()->actions[signal] = *action;
	if (is_ignored(this_process(), signal))
		discard_everywhere(this_process(), sigmask(signal));
}

static u64 taken_by(const struct user_thread *user)
{
	return user->leaving ? 0 : ~user->blocked | user->awaited;
}

void signal_retarget(struct process *process)
{
	u64 left = process->pending.set;
	struct user_thread *user;

	for_each_thread(user, process) {
		if (!left)
			break;
		if (left & taken_by(user))
			user_thread_interrupt(user);
		left &= ~taken_by(user);
	}
}

void signal_recalculate(void)
{
	struct user_thread *user = this_user_thread();
	const struct process *process = user->process;

	WRITE_ONCE(user->attention,
		   user->killed || process->exiting || process->stopped ||
			   (user->pending.set | process->pending.set) & taken_by(user));
}

static void set_stopped(struct process *process, int signal)
{
	struct user_thread *user;

	WRITE_ONCE(process->stopped, signal);
	for_each_thread(user, process)
		user_thread_interrupt(user);
	process_notify_parent(process, signal ? STATUS_STOPPED(signal) : STATUS_CONTINUED);
}

int signal_send(struct process *process, struct user_thread *user, const struct siginfo *info)
{
	const struct user_thread *judge =
		user ?:
			list_empty(&process->threads) ?
			NULL :
			list_first_entry(&process->threads, struct user_thread, node);
	struct sigpending *pending = user ? &user->pending : &process->pending;
	u64 bit = sigmask(info->signal);
	struct queued_signal *queued;

	if (info->signal == SIGKILL)
		process_begin_exit(process, SIGKILL, "it got signal 9");
	if (process->exiting)
		return 0;
	if (bit & (STOP_SIGNALS | sigmask(SIGCONT)))
		discard_everywhere(process,
				   info->signal == SIGCONT ? STOP_SIGNALS : sigmask(SIGCONT));
	if (info->signal == SIGCONT && process->stopped)
		set_stopped(process, 0);
	if ((is_ignored(process, info->signal) && !(judge && judge->blocked & bit)) ||
	    (info->signal < SIGRTMIN && pending->set & bit))
		return 0;
	queued = info->signal < SIGRTMIN || nr_queued < process->limits[RLIMIT_SIGPENDING].soft ?
			 kmalloc(sizeof(*queued)) :
			 NULL;
	if (!queued && info->signal >= SIGRTMIN && info->code != SI_USER)
		return -EAGAIN;
	if (queued) {
		queued->info = *info;
		list_add_tail(&queued->node, &pending->queue);
		nr_queued++;
	}
	pending->set |= bit;
	if (!user)
		signal_retarget(process);
	else if (bit & taken_by(user))
		user_thread_interrupt(user);
	return 0;
}

struct siginfo *signal_find_timer(struct sigpending *pending, int timer)
{
	struct queued_signal *queued;

	list_for_each_entry(queued, &pending->queue, node)
		if (queued->info.code == SI_TIMER && queued->info.timer == timer)
			return &queued->info;
	return NULL;
}

static bool dequeue_from(struct sigpending *pending, u64 among, struct siginfo *info)
{
	u64 ready = pending->set & among;
	struct queued_signal *queued, *first = NULL;

	if (!ready)
		return false;
	*info = (struct siginfo){ .signal = __builtin_ctzll(ready & FAULT_SIGNALS ?: ready) + 1 };
	pending->set &= ~sigmask(info->signal);
	list_for_each_entry(queued, &pending->queue, node) {
		if (queued->info.signal != info->signal)
			continue;
		if (first) {
			pending->set |= sigmask(info->signal);
			break;
		}
		first = queued;
	}
	if (first) {
		*info = first->info;
		unqueue(first);
	}
	return true;
}

bool signal_dequeue(u64 among, struct siginfo *info)
{
	return dequeue_from(&this_user_thread()->pending, among, info) ||
	       dequeue_from(&this_process()->pending, among, info);
}

void signal_self(int signal)
{
	struct process *process = this_process();

	mutex_lock(&tasks_lock);
	signal_send(process, this_user_thread(),
		    &(struct siginfo){ signal, .pid = process->pid,
				       .user = process->ids.user[REAL_ID] });
	mutex_unlock(&tasks_lock);
}

static void block(u64 set)
{
	this_user_thread()->blocked = set & ~UNBLOCKABLE;
	signal_recalculate();
	signal_retarget(this_process());
}

void signal_set_blocked(u64 set)
{
	mutex_lock(&tasks_lock);
	block(set);
	mutex_unlock(&tasks_lock);
}

void signal_fault(int signal, int code, unsigned long address, const char *fmt, ...)
{
	struct user_thread *user = this_user_thread();
	char cause[128];
	va_list args;
	bool handled;

	mutex_lock(&tasks_lock);
	handled = user->process->actions[signal].handler > SIG_IGN &&
		  !(user->blocked & sigmask(signal));
	if (handled)
		signal_send(user->process, user,
			    &(struct siginfo){ signal, .code = code, .address = address });
	mutex_unlock(&tasks_lock);
	if (handled)
		return;
	va_start(args, fmt);
	format_va(cause, sizeof(cause), fmt, args);
	va_end(args);
	process_die_of(signal, cause);
}

int signal_mask_for_call(unsigned long mask_at, size_t size)
{
	struct user_thread *user = this_user_thread();
	u64 mask;

	if (!mask_at)
		return 0;
	if (size != sizeof(mask) || get_user(mask, mask_at))
		return size == sizeof(mask) ? -EFAULT : -EINVAL;
	user->saved_mask = user->blocked;
	user->has_saved_mask = true;
	signal_set_blocked(mask);
	return 0;
}

static void restore_mask(struct user_thread *user)
{
	if (user->has_saved_mask)
		signal_set_blocked(user->saved_mask);
	user->has_saved_mask = false;
}

void signal_end_call(struct pt_regs *regs, unsigned int number)
{
	struct user_thread *user = this_user_thread();
	long error = -regs->ax;

	if (error != EINTR && error != ERESTARTSYS && error != ERESTARTNOHAND) {
		restore_mask(user);
		return;
	}
	user->restart = error == EINTR ? 0 : error;
	user->restart_number = number;
	regs->ax = -EINTR;
	WRITE_ONCE(user->attention, true);
}

static void settle_call(struct pt_regs *regs, bool restarts)
{
	struct user_thread *user = this_user_thread();

	if (user->restart && restarts) {
		regs->ax = user->restart_number;
		regs->ip -= SYSCALL_LENGTH;
	}
	user->restart = 0;
}

static void run_handler(struct pt_regs *regs, const struct sigaction *action,
			const struct siginfo *info)
{
	struct user_thread *user = this_user_thread();
	u64 old_mask = user->has_saved_mask ? user->saved_mask : user->blocked;

	settle_call(regs, user->restart == ERESTARTSYS && action->flags & SA_RESTART);
	user->has_saved_mask = false;
	user->resumed_deadline = 0;
	if (signal_push_frame(regs, action, info, old_mask))
		signal_set_blocked(user->blocked | action->mask |
				   (action->flags & SA_NODEFER ? 0 : sigmask(info->signal)));
	else if (info->signal == SIGSEGV)
		process_die_of(SIGSEGV, "segmentation fault, with no stack for its handler,");
	else
		signal_fault(SIGSEGV, SI_KERNEL, 0, "it has no stack for the handler of signal %d,",
			     info->signal);
}

static __noreturn void die_by_default(int signal)
{
	char cause[32];

	format(cause, sizeof(cause), signal == SIGABRT ? "it aborted" : "it got signal %d", signal);
	process_die_of(signal, cause);
}

/* The next signal that has a handler or is fatal. */
static bool next_signal(struct siginfo *info, struct sigaction *action)
{
	struct user_thread *user = this_user_thread();
	struct process *process = user->process;
	bool found = false;

	mutex_lock(&tasks_lock);
	while (!found && !process->exiting && !user->killed) {
		if (process->stopped) {
			mutex_unlock(&tasks_lock);
			user_thread_set_active(user, false);
			wait_event(&process->changed, !READ_ONCE(process->stopped) ||
							      READ_ONCE(process->exiting) ||
							      READ_ONCE(user->killed));
			user_thread_set_active(user, true);
			mutex_lock(&tasks_lock);
		} else if (!signal_dequeue(~user->blocked, info)) {
			break;
		} else if (process->actions[info->signal].handler == SIG_DFL &&
			   sigmask(info->signal) & STOP_SIGNALS) {
			set_stopped(process, info->signal);
		} else {
			found = !is_ignored(process, info->signal);
		}
	}
	if (found) {
		*action = process->actions[info->signal];
		if (action->flags & SA_RESETHAND)
			process->actions[info->signal].handler = SIG_DFL;
	}
	signal_recalculate();
	mutex_unlock(&tasks_lock);
	if (READ_ONCE(process->exiting) || READ_ONCE(user->killed))
		user_thread_exit();
	return found;
}

void signals_deliver(struct pt_regs *regs)
{
	struct sigaction action;
	struct siginfo info;

	while (next_signal(&info, &action)) {
		if (action.handler == SIG_DFL)
			die_by_default(info.signal);
		run_handler(regs, &action, &info);
	}
	settle_call(regs, true);
	restore_mask(this_user_thread());
}
