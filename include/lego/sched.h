/* Preemptive kernel threads: round robin on each CPU, and idle CPUs take up waiting work. */
#ifndef LEGO_SCHED_H
#define LEGO_SCHED_H

#include <asm/pgtable.h>
#include <lego/clock.h>
#include <lego/registry.h>
#include <lego/spinlock.h>
#include <lib/list.h>

#define ANY_CPU (-1)
#define MAX_THREADS 1024
#define THREAD_NAME_SIZE 24

/* Kept free at the top of every stack, for the registers of ring 3. */
#define STACK_TOP_RESERVE 176

/* For kernel/profile/steal.c. */
struct thread_steal {
	u64 ticks;     /* taken from this miss so far */
	u64 handovers; /* when it began */
	u64 usual;     /* the length of a miss, lately */
};

struct code_map;

struct thread {
	/* Fixed once it runs: */
	int id;
	char name[THREAD_NAME_SIZE];
	u64 name_hash;	     /* of a program's thread; 0 for the kernel's own */
	unsigned long stack; /* its lowest address */
	void (*function)(void *argument);
	void *argument;
	int home_cpu; /* where it started; only a pin takes it off that CPU's node */

	/* Changed by the thread itself: */
	int pinned_cpu;
	u64 allowed_cpus; /* of the processor's; 0 for all. Others may set this one too */
	struct mm *mm;
	void *user;		     /* the processor manager's state, in a thread of a program */
	const struct code_map *code; /* never NULL: where its process has which file */
	int pid;
	bool exiting;
	bool polling; /* on a simulated machine: it looks for work, and has none */
#ifdef CONFIG_PROFILING
	struct thread_steal steal;
#endif
#ifdef CONFIG_PROFILING_POINTS
	u64 covered_ticks; /* while it is off its CPU */
#endif
#ifdef CONFIG_PROFILING_LOCKS
	u64 rpcs_sent;
#endif

	/* Guarded by the run queue lock of `cpu`; a move changes that under the old one: */
	int cpu;
	bool sleeping;	      /* has asked to sleep, and has not been woken since */
	bool parked;	      /* has left its CPU to sleep */
	unsigned int resumes; /* by wake_up_in_turn() */
	struct list_head queue_node;
	unsigned long saved_stack_pointer;

	bool dead; /* guarded by the exit queue: off its stack for good */
};

DECLARE_PER_CPU(struct thread *, current_thread);
#define current this_cpu_read(current_thread)

/* Starts a thread on a CPU, or on ANY_CPU. NULL if out of memory or at MAX_THREADS. */
struct thread *thread_start(const char *name, int cpu, void (*function)(void *), void *argument);

/* Waits for the thread to end, and frees it. Every thread that ends must be joined once. */
void thread_join(struct thread *thread);
__noreturn void thread_exit(void);
int thread_count(void);

/* Moves the calling thread and keeps it there, or frees it with ANY_CPU. Returns the old value. */
int thread_pin(int cpu);
void thread_use_mm(struct mm *mm);

extern const struct code_map no_user_code;

/*
 * To sleep: prepare_to_sleep(), test the condition, then schedule() or cancel_sleep(). A wake-up
 * in between is not lost. Wake-ups can be spurious. <lego/wait.h> wraps all this.
 */
static inline void prepare_to_sleep(void)
{
	(void)__atomic_exchange_n(&current->sleeping, true, __ATOMIC_SEQ_CST);
}

static inline void cancel_sleep(void)
{
	WRITE_ONCE(current->sleeping, false);
}

/* Without prepare_to_sleep() this only lets others on this CPU run. */
void schedule(void);
void schedule_until(u64 deadline);
void wake_up_thread(struct thread *thread);

/* The same in two steps, for a caller that holds a lock that the thread will want at once. */
u64 wake_up_quietly(struct thread *thread);
void send_reschedule(u64 cpus);

/* As wake_up_quietly(), for a thread that passes on what it is done with: it keeps its CPU.
 * The woken thread runs next, unless its turn is over. */
u64 wake_up_in_turn(struct thread *thread);

void sleep_ns(u64 ns);

static inline void sleep_ms(u64 ms)
{
	sleep_ns(ms * NSEC_PER_MSEC);
}

/* Whether another thread waits for this CPU. */
bool cpu_has_waiting_thread(void);

/* For another CPU, as it was a moment ago. */
bool cpu_runs_idle_thread(int cpu);

/* Called at every switch, on the old thread's stack, with interrupts off and the queue locked. */
struct switch_hook {
	void (*before_switch)(struct thread *previous, struct thread *next);
};

#define DEFINE_SWITCH_HOOK(function)                                    \
	static const struct switch_hook function##_hook = { function }; \
	REGISTER(switch_hook, function, function##_hook)

void thread_init(void);

/* Makes the CPU's idle thread, and returns the top of its stack. */
unsigned long sched_init_cpu(int cpu);
__noreturn void cpu_idle(void);

#endif
