/* A job is what one `run` starts: a first process, and all that come from it. */
#ifndef MANAGERS_PROCESSOR_PROC_PROCESS_H
#define MANAGERS_PROCESSOR_PROC_PROCESS_H

#include <asm/user_mode.h>
#include <lego/cut_short.h>

#include "../fs/fs.h"
#include "../pcache/prefetcher.h"
#include "signal.h"

#define INIT_PID 1
#define FIRST_PID 100
#define MAX_USER_THREADS 512
#define MAX_PROCESSES 2000 /* with those that nobody has waited for */
#define MAX_GROUPS 32
#define PATH_SIZE 256
#define TASK_NAME_SIZE 16
#define CAUSE_SIZE 800
#define NR_LOADS 3
#define LOAD_ONE 65536
#define RLIM_INFINITY U64_MAX

enum {
	RLIMIT_CPU,
	RLIMIT_FSIZE,
	RLIMIT_DATA,
	RLIMIT_STACK,
	RLIMIT_CORE,
	RLIMIT_NPROC = 6,
	RLIMIT_NOFILE,
	RLIMIT_AS = 9,
	RLIMIT_SIGPENDING = 11,
	RLIM_NLIMITS = 16
};
enum {
	REAL_ID,
	EFFECTIVE_ID,
	SAVED_ID,
	NR_IDS
};

struct credentials {
	u32 user[NR_IDS], group[NR_IDS];
	u32 nr_groups, groups[MAX_GROUPS];
};

struct miss_counts {
	u64 all, remote, wait_ticks;
};

struct usage {
	u64 cpu_ticks, user_ticks, active_ticks;
	struct miss_counts misses;
	u64 peak_pages; /* of the largest address space */
};

struct user_thread {
	struct user_context context;
	struct address_space *space; /* its process's, at hand for a fault */
	struct process *process;
	struct pt_regs first_regs;
	int id;
	char name[TASK_NAME_SIZE];   /* byte for byte; its thread's is printable */
	unsigned long set_id_at;     /* in a new thread's memory */
	unsigned long clear_id_at;   /* zeroed and woken as a futex when the thread ends */
	unsigned long robust_list;   /* of the mutexes that it holds */
	u64 activity;		     /* see user_thread_set_active() */
	u64 cpu_ticks, on_cpu_since; /* interrupts off */
	u64 user_ticks;		     /* on a CPU, less that CPU's cpu_user_ticks() */
	struct miss_counts misses;
	unsigned int last_vma; /* of its last fault */
	struct prefetch_history history;

	/* Of a system call that a signal has cut off: */
	int restart, restart_number;
	u64 resumed_deadline;
	bool has_saved_mask;
	u64 saved_mask;
	struct signal_stack signal_stack;

	/* Guarded by tasks_lock: */
	struct list_head node;
	struct thread *thread;
	bool attention; /* it has something to do on its way to ring 3 */
	bool killed;	/* by another thread's exec */
	bool leaving;
	u64 blocked, awaited, allowed_cpus;
	struct sigpending pending;
};

struct process {
	int pid;
	struct descriptors descriptors;
	struct inode *cwd, *program; /* guarded by tree_lock */

	/* Changed under tasks_lock. A fork copies these: */
	char path[PATH_SIZE]; /* printable */
	char name[TASK_NAME_SIZE];
	int group, session;
	u32 umask;
	struct credentials ids;
	struct rlimit {
		u64 soft, hard;
	} limits[RLIM_NLIMITS];
	struct sigaction actions[SIGRTMAX + 1];

	/* And not these: */
	struct list_head node, threads;
	struct process *parent; /* NULL for an orphan */
	struct address_space *space;
	int nr_threads, exit_signal, parent_death_signal;
	struct sigpending pending;
	bool exiting, zombie, stopped, has_run_exec;
	int status;	  /* as wait4 gives it, once it is exiting */
	int news;	  /* a stop or a continuing that its parent has not asked for */
	bool *vfork_done; /* its parent's, while that waits */
	struct usage ended_threads, children;
	u64 started_at;
	unsigned int changes; /* of its children, and of its number of threads */
	struct wait_queue changed;
};

struct job {
	char path[PATH_SIZE];
	u64 started_at;

	/* Guarded by tasks_lock: */
	struct list_head processes, ended_threads;
	int nr_processes, processes_started, last_id;
	int nr_threads, threads_leaving, threads_reaped; /* a thread counts until it is reaped */
	int refusals;					 /* of new threads, in a row */
	int crashes;
	u64 ended_active_ticks;
	u64 loads[NR_LOADS], next_load_at;
	bool has_work; /* for the thread of `run` */
	struct wait_queue work, thread_reaped;

	/* Set once, by job_end(): */
	bool ending;
	int status;
	char cause[CAUSE_SIZE]; /* empty after an exit */
	u64 ended_at;
};

extern struct job job;

/* Taken after tree_lock, and never held while a program's memory is touched. */
extern struct mutex tasks_lock;

#define for_each_process(process) list_for_each_entry(process, &job.processes, node)
#define for_each_thread(user, process) list_for_each_entry(user, &(process)->threads, node)

static __always_inline struct user_thread *this_user_thread(void)
{
	return current->user;
}

static inline struct process *this_process(void)
{
	return this_user_thread()->process;
}

static inline struct address_space *this_address_space(void)
{
	return this_user_thread()->space;
}

/* The registers that the calling thread will return to ring 3 with. */
static inline struct pt_regs *user_regs(void)
{
	return (struct pt_regs *)(current->stack + STACK_SIZE) - 1;
}

/* job.c */
void process_init(void);
/* With tasks_lock. The first call decides the outcome, and ends every process. */
void job_end(int status, const char *cause);
void job_wake(void);
/* These take the lock. The first ends the job if the pcache has failed. */
void job_check_pcache(void);
void job_cut_short(void);
/* Whether a program may have more of the processor's memory. The rest is kept for faults. */
bool processor_has_memory(void);

/* process.c; with tasks_lock. A new process is a copy of its parent, and has no thread. */
struct process *process_new(struct process *parent);
void process_free(struct process *process);
/* By its id, or 0 for the caller's. NULL if there is none. */
struct process *process_find(int pid);
struct user_thread *user_thread_find(int id);
struct usage process_usage(const struct process *process);
void usage_add(struct usage *sum, const struct usage *more);
void process_announce(struct process *process);

/* exit.c. With tasks_lock: every thread then ends on its way back to ring 3. */
void process_begin_exit(struct process *process, int status, const char *cause);
#define STATUS_STOPPED(signal) ((signal) << 8 | 0x7f)
#define STATUS_CONTINUED 0xffff
void process_notify_parent(struct process *process, int status);
void process_release_vfork(struct process *process);
/* Without it. The first adds where the calling thread is. */
__noreturn void process_die_of(int signal, const char *cause);
__noreturn void user_thread_exit(void);
void process_drop_resources(struct process *process);
/* Lets go of what the thread holds in its memory, before it leaves that. */
void user_thread_release_futexes(void);

/* threads.c. The start needs tasks_lock, may drop it for a while, and frees a thread that fails. */
struct user_thread *user_thread_new(struct process *process);
int user_thread_start(struct user_thread *user, void (*prepare)(void));
/* With the lock too: gives the error, and ends a job that will not take no for an answer. */
int user_thread_refuse(void);
void user_thread_obey_affinity(void);
void user_thread_use_space(struct address_space *space);
void user_thread_set_name(const char *name);
void user_thread_interrupt(struct user_thread *user);
void user_threads_reap(void);
struct usage user_thread_usage(const struct user_thread *user);
/* The threads' lifetimes so far, less their sleeps and their waits for each other or for input. */
u64 job_active_ticks(void);

static inline bool signal_pending(void)
{
	return READ_ONCE(this_user_thread()->attention) || is_cut_short();
}

/* One word, for readers on other CPUs: twice the active ticks; if odd, twice the clock is to add. */
static inline void user_thread_set_active(struct user_thread *user, bool active)
{
	u64 change = 2 * clock_ticks() - 1;

	WRITE_ONCE(user->activity, active ? user->activity - change : user->activity + change);
}

/* As schedule_until(), for a time in which the thread is not active. */
void user_thread_block(u64 deadline);

/* Gives 0 once the condition holds, or else -ERESTARTSYS or -ETIMEDOUT. */
#define wait_interruptible(queue, condition, deadline)                                  \
	wait_for_outcome(queue,                                                         \
			 (condition)				       ? 0 :            \
			 signal_pending() && !clock_passed(deadline__) ? -ERESTARTSYS : \
									 1,             \
			 deadline, user_thread_block)

int sleep_interruptible(u64 deadline);

/* backtrace.c */
void user_thread_show_backtrace(void);
void user_thread_append_place(char *text, size_t size);

/* exec.c. The strings are the arguments and then the environment, each with its NUL. */
struct exec_request {
	struct text strings;
	int argc, envc;
	const char *problem; /* what follows the file's name in an error; or NULL */
};

/* Puts "#!"'s program, its one argument and `path` in place of the first argument, and sets `path`. */
int follow_script(struct exec_request *request, char *line, char *path);
int do_execve(int dirfd, const char *path, struct exec_request *request);
/* These name a row of /prof/pcache after the calling process too. The second adds the range. */
void process_name_area(struct address_space *space, unsigned long start, unsigned long end,
		       const char *name);
void process_name_mapping(struct address_space *space, unsigned long start, unsigned long end,
			  const char *name);

/* futex.c. Returns how many it woke. */
long futex_wake(unsigned long address, int count);
void futex_release_robust_list(unsigned long head_at);

/* timers.c; with tasks_lock. The first sends what is due, and says when to call it again. */
u64 timers_run(void);
void timers_delete(struct process *process, bool itimers_too);
void timers_watch_cpu_limit(struct process *process);

/* loadavg.c; with tasks_lock. Says when to call it again. */
u64 loadavg_run(void);

/* credentials.c */
bool process_is_root(void);
bool process_is_in_group(u32 group);

/* The program's memory. These fault pages in, so no spinlock or address space lock may be held. */
int copy_from_user(void *to, unsigned long from, size_t size);
int copy_to_user(unsigned long to, const void *from, size_t size);
int copy_string_from_user(char *to, unsigned long from, size_t size);

/* From within one page of any process's anonymous memory. */
int copy_from_space(struct address_space *space, void *to, unsigned long from, size_t size);

#define get_user(variable, from) copy_from_user(&(variable), from, sizeof(variable))
#define put_user(variable, to) copy_to_user(to, &(variable), sizeof(variable))

/* Returns the error, and has the job's closing lines name what was asked for. */
int unsupported(const char *what, int error);

/* Since 1970. */
u64 real_time_ns(void);

/* Not for secrets: the generator is seeded from the clock. */
void fill_random(void *bytes, size_t size);

#ifdef CONFIG_PROFILING
void summary_profile_running(bool running);
/* With tasks_lock, when a process has ended. */
void process_profile_add(const struct process *process);
void process_profile_reset(void);
#else
#define summary_profile_running(running) ((void)0)
#define process_profile_add(process) ((void)0)
#endif

#endif
