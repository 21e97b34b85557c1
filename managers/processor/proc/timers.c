/* Timers that send signals: setitimer's three, timer_create's, and the limit on CPU time. */
#include <lego/mm.h>
#include <lego/smp.h>

#include "../user/syscall.h"

#define MAX_TIMERS 4096
#define SHORTEST_LOOK_NS NSEC_PER_MSEC /* at CPU time, which no interrupt announces */
#define SHORTEST_TURN_NS (20 * NSEC_PER_USEC)
#define ITIMER_VIRTUAL 1
#define ITIMER_ID(which) (-1 - (which))
#define CPU_LIMIT_ID (-4)

enum {
	SIGEV_SIGNAL,
	SIGEV_NONE,
	SIGEV_THREAD_ID = 4
};

struct user_timer {
	struct list_head node;
	struct process *process;
	int id, clock;
	int signal, thread_id, overrun;
	u64 value;
	u64 due, interval; /* in ns on its clock; it is not set if `due` is 0 */
};

/* Guarded by tasks_lock: */
static struct list_head timers = { &timers, &timers };
static int nr_timers;

static bool counts_cpu_time(const struct user_timer *timer)
{
	return timer->clock == CLOCK_PROCESS_CPUTIME_ID;
}

static u64 time_of(const struct user_timer *timer)
{
	if (timer->id == ITIMER_ID(ITIMER_VIRTUAL))
		return ticks_to_ns(process_usage(timer->process).user_ticks);
	return counts_cpu_time(timer) ? ticks_to_ns(process_usage(timer->process).cpu_ticks) :
	       timer->clock == CLOCK_REALTIME ? real_time_ns() :
						uptime_ns();
}

static void expire(struct user_timer *timer, u64 now)
{
	struct process *process = timer->process;
	struct user_thread *user = timer->thread_id ? user_thread_find(timer->thread_id) : NULL;
	u64 missed = timer->interval ? (now - timer->due) / timer->interval : 0;
	struct siginfo info = { timer->signal, .code = SI_KERNEL }, *waiting = NULL;

	timer->due = timer->interval ? timer->due + (missed + 1) * timer->interval : 0;
	if (timer->id == CPU_LIMIT_ID && now / NSEC_PER_SEC >= process->limits[RLIMIT_CPU].hard)
		info.signal = SIGKILL;
	if (timer->id >= 0) {
		waiting = signal_find_timer(user ? &user->pending : &process->pending, timer->id);
		timer->overrun =
			min(missed + (waiting ? waiting->overrun + 1U : 0), (u64)U32_MAX / 2);
		info.code = SI_TIMER;
		info.value = timer->value;
		info.timer = timer->id;
		info.overrun = timer->overrun;
	}
	if (waiting)
		waiting->overrun = timer->overrun;
	else if (info.signal && (user || !timer->thread_id))
		signal_send(process, user, &info);
}

u64 timers_run(void)
{
	struct user_timer *timer;
	u64 soonest = U64_MAX;

	list_for_each_entry(timer, &timers, node) {
		u64 now = timer->due ? time_of(timer) : 0;

		if (timer->due && timer->due <= now)
			expire(timer, now);
		if (timer->due && counts_cpu_time(timer))
			soonest = min(soonest, max((timer->due - now) / num_online_cpus(),
						   SHORTEST_LOOK_NS));
		else if (timer->due)
			soonest = min(soonest, max(timer->due - now, SHORTEST_TURN_NS));
	}
	return soonest == U64_MAX ? NO_DEADLINE : deadline_in_ns(soonest);
}

static struct user_timer *find(const struct process *process, int id)
{
	struct user_timer *timer;

	list_for_each_entry(timer, &timers, node)
		if (timer->process == process && timer->id == id)
			return timer;
	return NULL;
}

static struct user_timer *find_or_add(struct process *process, int id, int clock, int signal)
{
	struct user_timer *timer = find(process, id);

	if (timer || (id >= 0 && nr_timers >= MAX_TIMERS) || !(timer = kmalloc(sizeof(*timer))))
		return timer;
	*timer = (struct user_timer){
		.process = process, .id = id, .clock = clock, .signal = signal
	};
	list_add_tail(&timer->node, &timers);
	nr_timers++;
	return timer;
}

static long timer_free(struct user_timer *timer)
{
	list_del(&timer->node);
	kfree(timer);
	nr_timers--;
	return 0;
}

void timers_delete(struct process *process, bool itimers_too)
{
	struct user_timer *timer, *following;

	list_for_each_entry_safe(timer, following, &timers, node)
		if (timer->process == process && (itimers_too || timer->id >= 0))
			timer_free(timer);
}

void timers_watch_cpu_limit(struct process *process)
{
	u64 seconds = process->limits[RLIMIT_CPU].soft;
	struct user_timer *timer =
		seconds < U32_MAX ?
			find_or_add(process, CPU_LIMIT_ID, CLOCK_PROCESS_CPUTIME_ID, SIGXCPU) :
			find(process, CPU_LIMIT_ID);

	if (!timer)
		return;
	timer->due = seconds < U32_MAX ? seconds * NSEC_PER_SEC + 1 : 0;
	timer->interval = NSEC_PER_SEC;
	job_wake();
}

/* Both are an interval and a time, in ns. `new` may be NULL. */
static long exchange(struct user_timer *timer, const u64 *new, bool absolute, u64 *old)
{
	u64 now;

	if (!timer)
		return -EINVAL;
	now = time_of(timer);
	old[0] = timer->interval;
	old[1] = timer->due ? max((s64)(timer->due - now), (s64)NSEC_PER_USEC) : 0;
	if (new) {
		timer->interval = new[1] ? new[0] : 0;
		timer->due = new[1] && !absolute ? now + new[1] : new[1];
		job_wake();
	}
	return 0;
}

static int get_setting(unsigned long at, u64 ns_per_fraction, u64 *setting)
{
	return get_time(at, ns_per_fraction, &setting[0]) ?:
		       get_time(at + sizeof(struct timespec), ns_per_fraction, &setting[1]);
}

static int put_setting(const u64 *setting, u64 ns_per_fraction, unsigned long at)
{
	return at ? put_time(setting[0], ns_per_fraction, at) ?:
		    put_time(setting[1], ns_per_fraction, at + sizeof(struct timespec)) :
		    0;
}

static long exchange_itimer(unsigned int which, const u64 *new, u64 *old)
{
	static const int signals[] = { SIGALRM, SIGVTALRM, SIGPROF };

	if (which >= ARRAY_SIZE(signals))
		return -EINVAL;
	return WITH_PROCESS(process, 0,
			    exchange(find_or_add(process, ITIMER_ID((int)which),
						 which ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_MONOTONIC,
						 signals[which]),
				     new, false, old));
}

SYSCALL(38, setitimer, int which, unsigned long new_at, unsigned long old_at)
{
	u64 new[2] = { 0 }, old[2] = { 0 };

	return (new_at ? get_setting(new_at, NSEC_PER_USEC, new) : 0) ?:
		       exchange_itimer(which, new, old)		      ?:
		       put_setting(old, NSEC_PER_USEC, old_at);
}

SYSCALL(36, getitimer, int which, unsigned long old_at)
{
	u64 old[2] = { 0 };

	return exchange_itimer(which, NULL, old) ?: put_setting(old, NSEC_PER_USEC, old_at);
}

SYSCALL(37, alarm, unsigned int seconds)
{
	u64 new[2] = { 0, seconds * NSEC_PER_SEC }, old[2] = { 0 };

	exchange_itimer(0, new, old);
	return (old[1] + NSEC_PER_SEC / 2) / NSEC_PER_SEC ?: !!old[1];
}

struct sigevent {
	u64 value;
	int signal, notify, thread_id;
};

static long create(struct process *process, int clock, const struct sigevent *event,
		   bool value_is_id)
{
	const struct user_thread *user = event->notify == SIGEV_THREAD_ID ?
						 user_thread_find(event->thread_id ?: -1) :
						 this_user_thread();
	struct user_timer *timer;
	int id = 0;

	if (!user || user->process != process ||
	    (event->notify != SIGEV_NONE && (event->signal < 1 || event->signal > SIGRTMAX)))
		return -EINVAL;
	list_for_each_entry(timer, &timers, node)
		id = timer->process == process ? max(id, timer->id + 1) : id;
	timer = find_or_add(process, id, clock, event->notify == SIGEV_NONE ? 0 : event->signal);
	if (!timer)
		return -EAGAIN;
	timer->value = value_is_id ? (u64)id : event->value;
	timer->thread_id = event->notify == SIGEV_THREAD_ID ? user->id : 0;
	return id;
}

SYSCALL(222, timer_create, int clock, unsigned long event_at, unsigned long id_at)
{
	struct sigevent event = { .signal = SIGALRM };
	int id;

	clock = clock == OWN_PROCESS_CLOCK ? CLOCK_PROCESS_CPUTIME_ID :
		clock == CLOCK_BOOTTIME	   ? CLOCK_MONOTONIC :
					     clock;
	if (clock < 0 || clock > CLOCK_PROCESS_CPUTIME_ID)
		return unsupported("timers on this clock", -EINVAL);
	if (event_at && get_user(event, event_at))
		return -EFAULT;
	id = WITH_PROCESS(process, 0, create(process, clock, &event, !event_at));
	return id < 0 ? id : put_user(id, id_at);
}

#define WITH_TIMER(name, id, expression)                                                    \
	WITH_PROCESS(process, 0, ({                                                         \
			     struct user_timer *name = (id) < 0 ? NULL : find(process, id); \
			     name ? (long)(expression) : -EINVAL;                           \
		     }))

SYSCALL(223, timer_settime, int id, int flags, unsigned long new_at, unsigned long old_at)
{
	u64 new[2], old[2] = { 0 };

	return get_setting(new_at, 1, new)						       ?:
		       WITH_TIMER(timer, id, exchange(timer, new, flags & TIMER_ABSTIME, old)) ?:
		       put_setting(old, 1, old_at);
}

SYSCALL(224, timer_gettime, int id, unsigned long old_at)
{
	u64 old[2] = { 0 };

	return WITH_TIMER(timer, id, exchange(timer, NULL, false, old)) ?:
									  put_setting(old, 1, old_at);
}

SYSCALL(225, timer_getoverrun, int id)
{
	return WITH_TIMER(timer, id, timer->overrun);
}

SYSCALL(226, timer_delete, int id)
{
	return WITH_TIMER(timer, id, timer_free(timer));
}
