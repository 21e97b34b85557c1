/* Clocks and sleeps. */
#include "syscall.h"

#define MAX_SECONDS (1L << 32)
#define CLOCK_OF_A_THREAD 4

u64 boot_time_ns;

void clocks_init(void)
{
	boot_time_ns = rtc_read_seconds() * NSEC_PER_SEC - uptime_ns();
}

u64 real_time_ns(void)
{
	return boot_time_ns + uptime_ns();
}

static int read_cpu_time(int id, bool of_thread, u64 *ns)
{
	const struct user_thread *user;
	const struct process *process;

	mutex_lock(&tasks_lock);
	user = of_thread ? user_thread_find(id) : NULL;
	process = of_thread ? NULL : process_find(id);
	if (user || process)
		*ns = ticks_to_ns(
			(user ? user_thread_usage(user) : process_usage(process)).cpu_ticks);
	mutex_unlock(&tasks_lock);
	return user || process ? 0 : -EINVAL;
}

/* A negative number holds the id of a thread or a process. */
static int read_clock(int clock, u64 *ns)
{
	if (clock < 0)
		return read_cpu_time(~(clock >> 3), clock & CLOCK_OF_A_THREAD, ns);
	if (clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID)
		return read_cpu_time(0, clock == CLOCK_THREAD_CPUTIME_ID, ns);
	*ns = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ? real_time_ns() :
									  uptime_ns();
	return clock > CLOCK_BOOTTIME ? -EINVAL : 0;
}

int get_time(unsigned long time_at, u64 ns_per_fraction, u64 *ns)
{
	struct timespec time;

	if (get_user(time, time_at))
		return -EFAULT;
	*ns = min(time.tv_sec, MAX_SECONDS) * NSEC_PER_SEC + time.tv_nsec * ns_per_fraction;
	return time.tv_sec < 0 || (u64)time.tv_nsec >= NSEC_PER_SEC / ns_per_fraction ? -EINVAL : 0;
}

int put_time(u64 ns, u64 ns_per_fraction, unsigned long time_at)
{
	struct timespec time = { ns / NSEC_PER_SEC, ns % NSEC_PER_SEC / ns_per_fraction };

	return put_user(time, time_at);
}

/* One more, since both conversions round. */
u64 deadline_in_ns(u64 ns)
{
	return clock_ticks() + (ns ? min(ns_to_ticks(ns + 1), 1ULL << 62) : 0);
}

u64 deadline_from_ms(int ms)
{
	return ms < 0 ? NO_DEADLINE : deadline_in_ns(ms * NSEC_PER_MSEC);
}

u64 time_left_ns(u64 deadline)
{
	return ticks_to_ns(deadline - min(deadline, clock_ticks()));
}

int deadline_from_user(unsigned long time_at, u64 ns_per_fraction, u64 *deadline)
{
	u64 ns = 0;
	int error = time_at ? get_time(time_at, ns_per_fraction, &ns) : 0;

	*deadline = time_at ? deadline_in_ns(ns) : NO_DEADLINE;
	return error;
}

int deadline_on_clock(unsigned long time_at, int clock, bool absolute, u64 *deadline)
{
	u64 now, ns;
	int error = get_time(time_at, 1, &ns);

	if (error)
		return error;
	if (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID)
		return unsupported("sleeps in CPU time", -EINVAL);
	if (read_clock(clock, &now))
		return -EINVAL;
	*deadline = deadline_in_ns(absolute ? ns - min(ns, now) : ns);
	return 0;
}

SYSCALL(228, clock_gettime, int clock, unsigned long time_at)
{
	u64 ns;

	return read_clock(clock, &ns) ?: put_time(ns, 1, time_at);
}

SYSCALL(229, clock_getres, int clock, unsigned long time_at)
{
	u64 ns;

	return read_clock(clock, &ns) ?: time_at ? put_time(1, 1, time_at) : 0;
}

SYSCALL(96, gettimeofday, unsigned long time_at, unsigned long zone_at)
{
	u64 utc = 0;

	return (time_at ? put_time(real_time_ns(), NSEC_PER_USEC, time_at) : 0) ?:
		       zone_at ? put_user(utc, zone_at) :
				 0;
}

SYSCALL(201, time, unsigned long seconds_at)
{
	long seconds = real_time_ns() / NSEC_PER_SEC;

	return (seconds_at ? put_user(seconds, seconds_at) : 0) ?: seconds;
}

/* After a stop, the call starts again, and must not sleep its whole time again. */
SYSCALL(230, clock_nanosleep, int clock, int flags, unsigned long time_at, unsigned long left_at)
{
	struct user_thread *user = this_user_thread();
	u64 deadline = user->resumed_deadline;
	int error =
		deadline ? 0 : deadline_on_clock(time_at, clock, flags & TIMER_ABSTIME, &deadline);

	user->resumed_deadline = 0;
	if (error || sleep_interruptible(deadline) == -ETIMEDOUT)
		return error;
	if (left_at && !(flags & TIMER_ABSTIME) && put_time(time_left_ns(deadline), 1, left_at))
		return -EFAULT;
	user->resumed_deadline = deadline;
	return -ERESTARTNOHAND;
}

SYSCALL(35, nanosleep, unsigned long time_at, unsigned long left_at)
{
	return sys_clock_nanosleep(CLOCK_MONOTONIC, 0, time_at, left_at);
}
