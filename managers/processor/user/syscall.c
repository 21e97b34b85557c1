/* Dispatches system calls, and remembers those that a program asked for in vain. */
#include <lego/cpu_time.h>
#include <lego/printk.h>
#include <lib/string.h>

#include "syscall.h"

#define MAX_REFUSED 16
#define SYS_RT_SIGRETURN 15
#define SYS_EXECVE 59
#define SYS_EXIT 60
#define SYS_EXIT_GROUP 231
#define SYS_RSEQ 334

typedef long syscall_function_t(unsigned long, unsigned long, unsigned long, unsigned long,
				unsigned long, unsigned long);

static const struct syscall *table[NR_SYSCALLS];
static bool got_enosys[NR_SYSCALLS];
static const char *refused[MAX_REFUSED];

void syscall_init(void)
{
	const struct syscall *syscall;

	for_each_registered(syscall, syscall)
		table[syscall->number] = syscall;
}

void syscall_reset(void)
{
	memset(got_enosys, 0, sizeof(got_enosys));
	memset(refused, 0, sizeof(refused));
}

int unsupported(const char *what, int error)
{
	for (int i = 0; i < MAX_REFUSED; i++) {
		const char *found = NULL;

		if (__atomic_compare_exchange_n(&refused[i], &found, what, false, __ATOMIC_RELAXED,
						__ATOMIC_RELAXED) ||
		    !strcmp(found, what))
			break;
	}
	return error;
}

static __always_inline long call(unsigned int number, const struct pt_regs *regs)
{
	return table[number] ? ((syscall_function_t *)table[number]->function)(regs->di, regs->si,
									       regs->dx, regs->r10,
									       regs->r8, regs->r9) :
			       -ENOSYS;
}

/* A call that may not return is logged before it is made. */
static noinline long call_and_log(unsigned int number, const struct pt_regs *regs)
{
	struct pt_regs before = *regs;
	bool leaves = number == SYS_EXECVE || number == SYS_EXIT || number == SYS_EXIT_GROUP;
	long result;

	if (leaves)
		strace_log(table[number], number, &before, NULL);
	result = call(number, &before);
	if (!leaves || result)
		strace_log(table[number], number, &before, &result);
	return result;
}

void handle_syscall(struct pt_regs *regs)
{
	unsigned int number = min(regs->ax, NR_SYSCALLS - 1UL);
	long result;
	u64 entered;

	profile_enter_kernel();
	entered = syscall_profile_enter(number);
	local_irq_enable();
	regs->ax = result =
		unlikely(strace_is_on) ? call_and_log(number, regs) : call(number, regs);
	if (unlikely(result < 0 || this_user_thread()->has_saved_mask) &&
	    number != SYS_RT_SIGRETURN) {
		if (result == -ENOSYS)
			got_enosys[number] = true;
		signal_end_call(regs, number);
	}
	syscall_profile_leave(number, entered, result);
}

bool syscall_was_unsupported(unsigned int number)
{
	return got_enosys[number];
}

void syscall_report_unsupported(struct output *out, char *for_error, size_t size)
{
	char names[LOG_LINE_MAX / 2] = "", name[SYSCALL_NAME_SIZE];

	for_error[0] = 0;
	for (unsigned int number = 0; number < NR_SYSCALLS; number++) {
		if (!got_enosys[number])
			continue;
		syscall_name(number, name);
		format_append(names, sizeof(names), " %s", name);
		/* glibc always tries that one, and never needs it. */
		if (number != SYS_RSEQ)
			format_append(for_error, size, "%s %s",
				      for_error[0] ? "" : "; it had got ENOSYS from:", name);
	}
	if (names[0])
		out_line(out, "%s got ENOSYS from:%s", job.path, names);
	for (int i = 0; i < MAX_REFUSED && refused[i]; i++) {
		out_line(out, "%s was refused what this kernel does not have: %s", job.path,
			 refused[i]);
		format_append(for_error, size, "%s%s", i ? "; " : "; it had been refused ",
			      refused[i]);
	}
}
