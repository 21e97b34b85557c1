/* The program that runs, and its threads. There is at most one at a time. */
#ifndef MANAGERS_PROCESSOR_PROC_PROCESS_H
#define MANAGERS_PROCESSOR_PROC_PROCESS_H

#include <asm/user_mode.h>
#include <lego/mutex.h>
#include <lego/output.h>
#include <lib/elf.h>
#include <lib/errno.h>

#define PROCESS_ID 100
#define MAX_USER_THREADS 512
#define USER_STACK_SIZE (8UL << 20)
#define PATH_SIZE 256

struct user_thread {
	struct user_context context;
	struct pt_regs first_regs;
	int id;
	char name[16];		     /* byte for byte; its thread's is printable */
	unsigned long clear_id_at;   /* zeroed and woken as a futex when the thread ends */
	unsigned long stream;	     /* for the pcache's prefetch */
	u64 activity;		     /* see user_thread_set_active() */
	u64 cpu_ticks, on_cpu_since; /* interrupts off */

	/* Guarded by the process's threads_lock: */
	struct list_head node;
	struct thread *thread;
	bool leaving, ended;
};

/* A file that has been run. It stays known, since profiles keep its addresses. */
struct program {
	unsigned int number;
	char path[PATH_SIZE];
	struct elf_program elf;
	struct symbol *functions;
	size_t nr_functions;
};

struct process {
	/* Fixed while it runs: */
	const struct program *program;
	u64 started_at;

	struct mutex threads_lock;
	struct list_head threads;
	int nr_threads, threads_started, threads_to_reap, threads_reaped;
	int threads_leaving;	 /* of nr_threads: from their exit until they are reaped */
	int first_thread_status; /* the outcome, if the threads all end one by one */
	u64 ended_cpu_ticks, ended_active_ticks;
	struct wait_queue thread_ended, thread_reaped;

	/* Set once, by process_end(): */
	bool ending;
	int status;
	char cause[950]; /* empty after an exit */
	u64 ended_at;
};

extern struct process process;

static inline struct user_thread *this_user_thread(void)
{
	return current->user;
}

/* The registers that the calling thread will return to ring 3 with. */
static inline struct pt_regs *user_regs(void)
{
	return (struct pt_regs *)(current->stack + STACK_SIZE) - 1;
}

void process_init(void);

/* The first call decides the outcome. Every thread then ends on its way back to ring 3. */
void process_exit(int status);
__printf(1, 2) void process_kill(const char *fmt, ...);

/* process_kill for a run that is cut short. Each thread then prints where it was. */
void process_cut_short(void);
void user_thread_show_backtrace(void);

/* As process_kill, and adds where the calling thread is. */
__printf(1, 2) void process_crash(const char *fmt, ...);

/* Loads a file once. Prints the error and returns NULL if it cannot be run. */
const struct program *program_load(struct output *out, const char *path);

/* Maps the program and its stack, and fills in its first registers. Or the result of fail(). */
int exec_program(struct output *out, int argc, const char **argv, struct pt_regs *regs);

/* user_thread_start() takes over a new thread, even if it fails with a negative error number. */
struct user_thread *user_thread_new(void);
int user_thread_start(struct user_thread *user);
__noreturn void user_thread_exit(void);
bool user_thread_exists(int id);

/* Sleeps until woken, the deadline or the end of the process; as schedule_until() otherwise. */
void user_thread_block(u64 deadline);
void user_threads_interrupt(void);

/* Joins threads as they end, until none is left. */
void user_threads_reap(void);
u64 user_thread_cpu_ticks(void);
u64 process_cpu_ticks(void);

/* The threads' lifetimes so far, less their sleeps, futex waits and waits for input. */
u64 process_active_ticks(void);

/* One word, for readers on other CPUs: twice the active ticks; if odd, twice the clock is to add. */
static inline void user_thread_set_active(struct user_thread *user, bool active)
{
	u64 change = 2 * clock_ticks() - 1;

	WRITE_ONCE(user->activity, active ? user->activity - change : user->activity + change);
}

/* Returns how many it woke. */
long futex_wake(unsigned long address, int count, u32 bits);

/* The program's memory. These fault pages in, so no spinlock or address space lock may be held. */
int copy_from_user(void *to, unsigned long from, size_t size);
int copy_to_user(unsigned long to, const void *from, size_t size);
int copy_string_from_user(char *to, unsigned long from, size_t size);

#define get_user(variable, from) copy_from_user(&(variable), from, sizeof(variable))
#define put_user(variable, to) copy_to_user(to, &(variable), sizeof(variable))

/* Not for secrets: the generator is seeded from the clock. */
void fill_random(void *bytes, size_t size);

#ifdef CONFIG_PROFILING
void summary_profile_running(bool running);
#else
#define summary_profile_running(running) ((void)0)
#endif

#endif
