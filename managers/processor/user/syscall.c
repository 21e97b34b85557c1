/* Dispatches system calls, and remembers those that a program asked for in vain. */
#include <lego/cpu_time.h>
#include <lego/printk.h>
#include <lib/string.h>

#include "syscall.h"

typedef long syscall_function_t(unsigned long, unsigned long, unsigned long, unsigned long,
				unsigned long, unsigned long);

static syscall_function_t *table[NR_SYSCALLS];
static bool unsupported[NR_SYSCALLS];

void syscall_init(void)
{
	const struct syscall *syscall;

	for_each_registered(syscall, syscall)
		table[syscall->number] = (syscall_function_t *)syscall->function;
}

void syscall_reset(void)
{
	memset(unsupported, 0, sizeof(unsupported));
}

void handle_syscall(struct pt_regs *regs)
{
	unsigned int number = min(regs->ax, NR_SYSCALLS - 1UL);
	long result = -ENOSYS;
	u64 entered;

	profile_enter_kernel();
	entered = syscall_profile_enter(number);
	local_irq_enable();
	if (table[number])
		result = table[number](regs->di, regs->si, regs->dx, regs->r10, regs->r8, regs->r9);
	if (unlikely(result == -ENOSYS))
		unsupported[number] = true;
	syscall_profile_leave(number, entered, result);
	regs->ax = result;
}

bool syscall_was_unsupported(unsigned int number)
{
	return unsupported[number];
}

void syscall_report_unsupported(struct output *out)
{
	char names[LOG_LINE_MAX / 2] = "", name[SYSCALL_NAME_SIZE];

	for (unsigned int number = 0; number < NR_SYSCALLS; number++) {
		if (!unsupported[number])
			continue;
		syscall_name(number, name);
		format_append(names, sizeof(names), " %s", name);
	}
	if (names[0])
		out_line(out, "%s got ENOSYS from:%s", process.program->path, names);
}
