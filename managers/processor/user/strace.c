/* strace=on: a line for each system call, with the arguments that its definition names. */
#include <lego/param.h>
#include <lego/printk.h>
#include <lib/string.h>
#include <lib/text.h>

#include "syscall.h"

#define LARGEST_DECIMAL 0xffff

u64 strace_is_on;
DEFINE_BOOT_CHOICE(strace, "strace", &strace_is_on, "log each system call of a program", "off",
		   "on");

static void append_number(char *line, long value)
{
	format_append(line, LOG_LINE_MAX,
		      value < -HIGHEST_ERROR || value > LARGEST_DECIMAL ? "%#lx" : "%ld", value);
}

static void append_argument(char *line, const char *declaration, unsigned long value)
{
	char path[128] = "";

	if (glob_match("*path*", declaration) &&
	    copy_string_from_user(path, value, sizeof(path) - 1) != -EFAULT)
		format_append(line, LOG_LINE_MAX, "\"%s\"", path);
	else
		append_number(line, glob_match("*int *", declaration) ? (int)value : (long)value);
}

void strace_log(const struct syscall *syscall, unsigned int number, const struct pt_regs *regs,
		const long *result)
{
	const unsigned long values[] = {
		regs->di, regs->si, regs->dx, regs->r10, regs->r8, regs->r9
	};
	const char *rest = !syscall			       ? "a, b, c" :
			   strcmp(syscall->parameters, "void") ? syscall->parameters :
								 "";
	char line[LOG_LINE_MAX], declaration[64];

	syscall_name(number, line);
	format_append(line, sizeof(line), "(");
	for (int i = 0; *rest; i++) {
		int length = find_or_end(rest, ',') - rest;

		format(declaration, sizeof(declaration), "%.*s", length, rest);
		format_append(line, sizeof(line), i ? ", " : "");
		append_argument(line, declaration, values[i]);
		rest += length + !!rest[length];
	}
	format_append(line, sizeof(line), ") = ");
	if (!result)
		format_append(line, sizeof(line), "?");
	else if (*result < 0 && *result >= -HIGHEST_ERROR)
		format_append(line, sizeof(line), "-1 %s", error_name(*result));
	else
		append_number(line, *result);
	out_line(&log_output, "strace: %d %s", this_user_thread()->id, line);
}
