/* System calls register themselves under their Linux numbers. They return a value or -errno. */
#ifndef MANAGERS_PROCESSOR_USER_SYSCALL_H
#define MANAGERS_PROCESSOR_USER_SYSCALL_H

#include "../proc/process.h"

#define KERNEL_RELEASE "6.1.0-legoprof"
#define TIMER_ABSTIME 1

#define NR_SYSCALLS 512 /* the last entry stands for all higher numbers too */
#define SYSCALL_NAME_SIZE 32
#define HIGHEST_ERROR 4095

struct syscall {
	int number;
	const void *function; /* takes up to six integers */
#ifdef CONFIG_STRACE
	const char *parameters;
#endif
};

#ifdef CONFIG_STRACE
#define SYSCALL_PARAMETERS(...) #__VA_ARGS__
void strace_log(const struct syscall *syscall, unsigned int number, const struct pt_regs *regs,
		const long *result);
extern u64 strace_is_on;
#else
#define SYSCALL_PARAMETERS(...)
#define strace_log(syscall, number, regs, result) ((void)0)
#define strace_is_on false
#endif

#define SYSCALL(number, name, ...)                                                        \
	static long sys_##name(__VA_ARGS__);                                              \
	static const struct syscall syscall_##name = { number, sys_##name,                \
						       SYSCALL_PARAMETERS(__VA_ARGS__) }; \
	REGISTER(syscall, name, syscall_##name);                                          \
	static long sys_##name(__VA_ARGS__)

/* Under tasks_lock. A pid of 0 is the caller's. */
#define WITH_PROCESS(name, pid, expression)                   \
	({                                                    \
		struct process *name;                         \
		long found__;                                 \
                                                              \
		mutex_lock(&tasks_lock);                      \
		name = process_find(pid);                     \
		found__ = name ? (long)(expression) : -ESRCH; \
		mutex_unlock(&tasks_lock);                    \
		found__;                                      \
	})

struct timespec {
	long tv_sec, tv_nsec;
};

struct rusage {
	struct timespec user, system; /* in microseconds */
	long resident_kib, unused[3], minor_faults, major_faults, more_unused[8];
};

void rusage_fill(struct rusage *rusage, const struct usage *usage);
/* User and system time, in clock ticks. */
void times_fill(u64 times[4], const struct usage *own, const struct usage *children);

/* Of all memory nodes together, in bytes. */
struct memory_sizes {
	u64 total, free;
};

struct memory_sizes memory_sizes(void);

void syscall_init(void);
void syscall_reset(void);
void syscall_name(unsigned long number, char name[SYSCALL_NAME_SIZE]);

const char *error_name(int negative_error);

/* Names all that the job has asked for in vain. `for_error` gets what should follow its error. */
void syscall_report_unsupported(struct output *out, char *for_error, size_t size);
bool syscall_was_unsupported(unsigned int number);

#define NS_PER_CLOCK_TICK (NSEC_PER_SEC / 100)
#define OWN_PROCESS_CLOCK (-6) /* as C libraries write CLOCK_PROCESS_CPUTIME_ID for a timer */

enum {
	CLOCK_REALTIME,
	CLOCK_MONOTONIC,
	CLOCK_PROCESS_CPUTIME_ID,
	CLOCK_THREAD_CPUTIME_ID,
	CLOCK_REALTIME_COARSE = 5,
	CLOCK_BOOTTIME = 7
};

extern u64 boot_time_ns; /* since 1970 */

void clocks_init(void);

/* A struct timespec or, with NSEC_PER_USEC for a fraction, a struct timeval. All give 0 or -errno. */
int get_time(unsigned long time_at, u64 ns_per_fraction, u64 *ns);
int put_time(u64 ns, u64 ns_per_fraction, unsigned long time_at);
int deadline_on_clock(unsigned long time_at, int clock, bool absolute, u64 *deadline);
/* No address, or a negative count, is no deadline. */
int deadline_from_user(unsigned long time_at, u64 ns_per_fraction, u64 *deadline);
u64 deadline_from_ms(int ms);
u64 deadline_in_ns(u64 ns);
u64 time_left_ns(u64 deadline);

#ifdef CONFIG_PROFILING_SYSCALLS
u64 syscall_profile_enter(unsigned int number);
void syscall_profile_leave(unsigned int number, u64 entered, long result);
#else
#define syscall_profile_enter(number) 0
#define syscall_profile_leave(number, entered, result) ((void)(entered))
#endif

#endif
