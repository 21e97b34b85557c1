/*
 * What the simulator's parts share.
 *
 * A CPU runs from one gate to the next, and only then lets that much simulated time elapse, while
 * all that is due earlier happens. An interrupt that fell into those instructions is taken at its
 * own time, and they count as having run after it. So within a node, no clock is read and no atomic
 * operation done out of order.
 *
 * Nodes meet only on the link. One that does not listen to it need not wait for the others, and
 * runs up to MAX_LEAD ahead, which saves most changes of turn.
 */
#ifndef ARCH_SIM_SIM_H
#define ARCH_SIM_SIM_H

#include <asm/exact.h>
#include <asm/percpu.h>
#include <asm/processor.h>
#include <asm/user_mode.h>

#define NEVER (1ULL << 62)
/* Code that passes no gate is stopped after so many instructions. */
#define MAX_RUN 1000000
#define MAX_LEAD 50000
/* More than it takes to leave the simulator, so that no alarm is lost on the way out. */
#define ALARM_MARGIN 96

struct sim_cpu {
	struct sim_event turn; /* queued while it waits for a time; has no `fire` */
	int number, node;
	u64 waits_since;
	bool interruptible; /* while it waits */

	u64 timer_due, nmi_timer_due;
	u64 vectors[4]; /* pending */
	bool nmi_pending, in_nmi, nmi_is_timers;
	u64 irq_due, nmi_due; /* what those add up to; see sim_update_due() */

	struct sim_cpu *next_watcher;
	sim_condition_t *condition;
	const void *argument;

	unsigned long stack_pointer;
	unsigned long page_tables; /* 0 for the kernel's */
};

extern struct sim_cpu sim_cpus[MAX_CPU_IDS], *sim_running;
extern int sim_nr_cpus;

/* Shared with gates.S. */
extern bool sim_inside;	     /* the clock stands still */
extern bool sim_in_user;     /* from the gate before ring 3 to the one after it */
extern bool sim_must_sync;   /* or else nothing can come between this CPU and its alarm */
extern u64 sim_offset;	     /* the clock, less the real counter */
extern u64 sim_horizon;	     /* a gate that is reached earlier has nothing to do */
extern u64 sim_last_horizon; /* while inside, where sim_horizon is 0 */
extern u64 sim_user_horizon; /* the same for a return to ring 3 */
extern u64 sim_clock;	     /* where the clock stopped, or is to start */
extern u64 sim_alarm_at;     /* by the real counter; 0 if it is not set */

/* What the real machine has asked for, and no simulated CPU has been told. */
extern u64 sim_device_vectors[4];
extern bool sim_outside_nmi, sim_external_pending;

/* The simulator's own use of the interrupt flag passes no gate. */
static __always_inline void real_irq_disable(void)
{
	asm volatile("cli" ::: "memory");
}

/* turns.c */
extern struct sim_event *sim_queue, sim_queue_end;
void sim_catch_up(struct pt_regs *regs);
void sim_elapse(struct pt_regs *regs, u64 ticks);
/* From sim_clock on. A program may pass another CPU of its node by the quantum. */
void sim_prepare_to_run(u64 quantum);
void sim_set_alarm(u64 instructions);
void sim_load_page_tables(unsigned long tables);
void sim_wake_cpu(struct sim_cpu *cpu);

/* interrupts.c */
void sim_update_due(struct sim_cpu *cpu);
void sim_raise_nmi(struct sim_cpu *cpu);
void sim_deliver_external(void);
u64 sim_take_interrupt(struct pt_regs *regs);

/* user.c */
extern struct sim_cpu *sim_user_registers_owner;
void sim_note_preemption(const struct pt_regs *regs);
void sim_resume_user(void);
unsigned long sim_kernel_stack_top(void);

/* machine.c */
int sim_machine_init(struct output *out);

/* Called from gates.S. */
void sim_handle_call(struct pt_regs *regs);
void sim_handle_user_entry(struct pt_regs *caller);
void sim_handle_user_return(struct pt_regs *caller);
struct pt_regs *sim_trap_arrives(struct pt_regs *regs, u64 counter);
void sim_handle_trap(struct pt_regs *regs);
void sim_cpu_first_run(void);

/* In entry.S. Runs handler(regs) with the clock going. */
void deliver_interrupt(struct pt_regs *regs, void (*handler)(struct pt_regs *regs));

/* In gates.S. */
__noreturn void sim_return_from_trap(struct pt_regs *regs);
void sim_cpu_entry(void);
extern const char sim_vector_stubs[], sim_gates_start[], sim_gates_end[];

#endif
