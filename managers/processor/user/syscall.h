/* System calls register themselves under their Linux numbers. They return a value or -errno. */
#ifndef MANAGERS_PROCESSOR_USER_SYSCALL_H
#define MANAGERS_PROCESSOR_USER_SYSCALL_H

#include "../proc/process.h"

#define NR_SYSCALLS 512 /* the last entry stands for all higher numbers too */
#define SYSCALL_NAME_SIZE 32

struct syscall {
	int number;
	const void *function; /* takes up to six integers */
};

#define SYSCALL(number, name, ...)                                           \
	static long sys_##name(__VA_ARGS__);                                 \
	static const struct syscall syscall_##name = { number, sys_##name }; \
	REGISTER(syscall, name, syscall_##name);                             \
	static long sys_##name(__VA_ARGS__)

struct timespec {
	long tv_sec, tv_nsec;
};

void syscall_init(void);
void syscall_reset(void);
void syscall_name(unsigned long number, char name[SYSCALL_NAME_SIZE]);

/* The calls that got ENOSYS since the reset, in one line; nothing if there were none. */
void syscall_report_unsupported(struct output *out);
bool syscall_was_unsupported(unsigned int number);

void clocks_init(void);

/* Turns a program's timeout on a clock into a deadline. Returns 0 or -errno. */
int deadline_from_user(unsigned long timespec_at, int clock, bool absolute, u64 *deadline);

enum {
	CLOCK_REALTIME,
	CLOCK_MONOTONIC,
	CLOCK_PROCESS_CPUTIME_ID,
	CLOCK_THREAD_CPUTIME_ID
};

#ifdef CONFIG_PROFILING_SYSCALLS
u64 syscall_profile_enter(unsigned int number);
void syscall_profile_leave(unsigned int number, u64 entered, long result);
#else
#define syscall_profile_enter(number) 0
#define syscall_profile_leave(number, entered, result) ((void)(entered))
#endif

#endif
