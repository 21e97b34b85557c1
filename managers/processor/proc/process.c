/* The life of a process, and the command `run`, which sees it through. */
#include <lego/command.h>
#include <lego/cut_short.h>
#include <lego/node.h>
#include <lego/smp.h>
#include <lego/symbols.h>
#include <lib/string.h>

#include "../fs/files.h"
#include "../mm/vma.h"
#include "../pcache/pcache.h"
#include "../user/syscall.h"
#include "process.h"

#define CALLERS_SHOWN 4

struct process process;

static DEFINE_MUTEX(run_mutex);

void process_init(void)
{
	on_each_cpu(user_mode_init_cpu, NULL);
	syscall_init();
	clocks_init();
}

static void process_end(int status, const char *cause)
{
	if (__atomic_exchange_n(&process.ending, true, __ATOMIC_SEQ_CST))
		return;
	process.ended_at = clock_ticks();
	process.status = status;
	format(process.cause, sizeof(process.cause), "%s", cause);
	user_threads_interrupt();
}

void process_exit(int status)
{
	process_end(status & 0xff, "");
}

void process_kill(const char *fmt, ...)
{
	char cause[sizeof(process.cause)];
	va_list args;

	va_start(args, fmt);
	format_va(cause, sizeof(cause), fmt, args);
	va_end(args);
	process_end(-1, cause);
}

void process_cut_short(void)
{
	process_kill("the run was cut short (%s)", cut_short_reason());
}

/* Callers are shown as far as frame pointers lead to known functions. */
static void append_place(char *text, size_t size)
{
	const struct pt_regs *regs = user_regs();
	unsigned long frame[2] = { regs->bp, 0 },
		      code = user_code_address(current->program, regs->ip);
	struct symbol function;

	if (symbol_lookup(code, &function))
		format_append(text, size, " in %pS", (void *)code);
	format_append(text, size, " at ip %#lx, thread %d", regs->ip, this_user_thread()->id);
	for (int shown = 0;
	     shown < CALLERS_SHOWN && frame[0] >= regs->sp && !get_user(frame, frame[0]); shown++) {
		/* A name that is cut off cannot be demangled. */
		if (!symbol_lookup(user_code_address(current->program, frame[1] - 1), &function) ||
		    strlen(text) + strlen(function.name) + sizeof("; callers: ") > size)
			break;
		format_append(text, size, "%s %s", shown ? " <" : "; callers:", function.name);
	}
}

void process_crash(const char *fmt, ...)
{
	char cause[sizeof(process.cause)];
	va_list args;

	va_start(args, fmt);
	format_va(cause, sizeof(cause), fmt, args);
	va_end(args);
	append_place(cause, sizeof(cause));
	process_end(-1, cause);
}

static int run_to_the_end(struct output *out, int argc, const char **argv)
{
	struct user_thread *first;
	struct pt_regs regs;
	bool started;

	if (exec_program(out, argc, argv, &regs))
		return -1;
	first = user_thread_new();
	if (first)
		first->first_regs = regs;
	process.started_at = clock_ticks();
	summary_profile_running(true);
	started = first && !user_thread_start(first);
	if (started) {
		user_threads_reap();
		process_exit(process.first_thread_status);
	}
	summary_profile_running(false);
	return started ? 0 : fail(out, "the processor is out of memory");
}

static int report_outcome(struct output *out)
{
	u64 us = ticks_to_ns(process.ended_at - process.started_at) / NSEC_PER_USEC;

	syscall_report_unsupported(out);
	if (process.cause[0])
		return fail(out, "%s was ended: %s", process.program->path, process.cause);
	if (process.status)
		return fail(out, "%s exited with status %d", process.program->path, process.status);
	out_line(out, "%s exited with status 0 after %llu.%06llu %s", process.program->path,
		 us / 1000000, us % 1000000,
		 clock_counts_instructions() ? "billion instructions" : "s");
	return 0;
}

static int run_program(struct output *out, int argc, const char **argv)
{
	const struct program *program = program_load(out, argv[0]);
	int status;

	if (!program || pcache_open(out))
		return -1;
	process = (struct process){ .program = program };
	list_init(&process.threads);
	syscall_reset();
	exact_program(program->path, program->functions, program->nr_functions, program->elf.bias);
	exact_phase(program->path);
	if (vma_open() && files_open())
		status = run_to_the_end(out, argc, argv) ?: report_outcome(out);
	else
		status = fail(out, "the processor is out of memory");
	files_close();
	vma_close();
	if (!pcache_close() && !status)
		status = fail(out, "%s", pcache_failure());
	exact_phase(NULL);
	return status;
}

static int run_command_entry(struct output *out, int argc, const char **argv)
{
	int status;

	if (!node_has_role(ROLE_PROCESSOR) || !this_node.memory_nodes)
		return fail(out, "programs run on the processor, and need a memory node");
	if (is_cut_short())
		return fail(out, "the run is being cut short");
	if (!mutex_trylock(&run_mutex))
		return fail(out, "a program is running already, and only one can at a time");
	status = run_program(out, argc, argv);
	mutex_unlock(&run_mutex);
	return status;
}
DEFINE_COMMAND(run, run_command_entry, 1, MAX_WORDS, "PROGRAM [ARG]...",
	       "run a static Linux program");

/* A program that has no thread yet ends by itself, at its first step into ring 3. */
static void interrupt_program(void)
{
	if (READ_ONCE(process.nr_threads))
		process_cut_short();
}

static void end_program(void)
{
	cut_short_take_over(&run_mutex, interrupt_program);
}
DEFINE_UNFINISHED_WORK(end_program);
