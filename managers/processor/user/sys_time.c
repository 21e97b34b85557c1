/* Clocks and sleeps. */
#include "syscall.h"

#define TIMER_ABSTIME 1
#define CLOCK_REALTIME_COARSE 5
#define CLOCK_BOOTTIME 7
#define MAX_SECONDS (1L << 32)

static u64 boot_time_ns; /* since 1970 */

void clocks_init(void)
{
	boot_time_ns = rtc_read_seconds() * NSEC_PER_SEC - uptime_ns();
}

static int read_clock(int clock, u64 *ns)
{
	if (clock < 0 || clock > CLOCK_BOOTTIME)
		return -EINVAL;
	if (clock == CLOCK_PROCESS_CPUTIME_ID)
		*ns = ticks_to_ns(process_cpu_ticks());
	else if (clock == CLOCK_THREAD_CPUTIME_ID)
		*ns = ticks_to_ns(user_thread_cpu_ticks());
	else
		*ns = uptime_ns() + (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ?
					     boot_time_ns :
					     0);
	return 0;
}

static int put_time(u64 ns, u64 ns_per_fraction, unsigned long at)
{
	struct timespec time = { ns / NSEC_PER_SEC, ns % NSEC_PER_SEC / ns_per_fraction };

	return put_user(time, at);
}

int deadline_from_user(unsigned long timespec_at, int clock, bool absolute, u64 *deadline)
{
	struct timespec time;
	u64 now, ns;

	if (get_user(time, timespec_at))
		return -EFAULT;
	if (time.tv_sec < 0 || (u64)time.tv_nsec >= NSEC_PER_SEC ||
	    clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID ||
	    read_clock(clock, &now))
		return -EINVAL;
	ns = min(time.tv_sec, MAX_SECONDS) * NSEC_PER_SEC + time.tv_nsec;
	if (absolute)
		ns -= min(ns, now);
	/* One more, since both conversions round. */
	*deadline = clock_ticks() + min(ns_to_ticks(ns + 1), 1ULL << 62);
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

SYSCALL(96, gettimeofday, unsigned long time_at)
{
	return time_at ? put_time(boot_time_ns + uptime_ns(), NSEC_PER_USEC, time_at) : 0;
}

SYSCALL(201, time, unsigned long seconds_at)
{
	long seconds = (boot_time_ns + uptime_ns()) / NSEC_PER_SEC;

	return (seconds_at ? put_user(seconds, seconds_at) : 0) ?: seconds;
}

SYSCALL(230, clock_nanosleep, int clock, int flags, unsigned long time_at)
{
	u64 deadline;
	int error = deadline_from_user(time_at, clock, flags & TIMER_ABSTIME, &deadline);

	while (!error && !clock_passed(deadline) && !READ_ONCE(process.ending)) {
		prepare_to_sleep();
		user_thread_block(deadline);
	}
	return error;
}

SYSCALL(35, nanosleep, unsigned long time_at)
{
	return sys_clock_nanosleep(CLOCK_MONOTONIC, 0, time_at);
}
