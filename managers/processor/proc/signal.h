/* Signals, with Linux's numbers. Their state is guarded by tasks_lock. */
#ifndef MANAGERS_PROCESSOR_PROC_SIGNAL_H
#define MANAGERS_PROCESSOR_PROC_SIGNAL_H

#include <asm/traps.h>
#include <lib/list.h>

enum {
	SIGHUP = 1,
	SIGINT,
	SIGQUIT,
	SIGILL,
	SIGTRAP,
	SIGABRT,
	SIGBUS,
	SIGFPE,
	SIGKILL,
	SIGUSR1,
	SIGSEGV,
	SIGUSR2,
	SIGPIPE,
	SIGALRM,
	SIGTERM,
	SIGSTKFLT,
	SIGCHLD,
	SIGCONT,
	SIGSTOP,
	SIGTSTP,
	SIGTTIN,
	SIGTTOU,
	SIGURG,
	SIGXCPU,
	SIGXFSZ,
	SIGVTALRM,
	SIGPROF,
	SIGWINCH,
	SIGIO,
	SIGPWR,
	SIGSYS,
	SIGRTMIN,
	SIGRTMAX = 64
};
enum {
	SI_TKILL = -6,
	SI_TIMER = -2,
	SI_USER = 0,
	SI_KERNEL = 0x80,
	SEGV_MAPERR = 1,
	SEGV_ACCERR,
	BUS_ADRALN = 1,
	BUS_ADRERR,
	FPE_INTDIV = 1,
	FPE_FLTINV = 7,
	ILL_ILLOPN = 2,
	TRAP_TRACE = 2,
	CLD_EXITED = 1,
	CLD_KILLED,
	CLD_STOPPED = 5,
	CLD_CONTINUED
};

#define SIG_DFL 0
#define SIG_IGN 1
#define SA_NOCLDSTOP 1
#define SA_NOCLDWAIT 2
#define SA_RESTORER 0x04000000
#define SA_ONSTACK 0x08000000
#define SA_RESTART 0x10000000
#define SA_NODEFER 0x40000000
#define SA_RESETHAND 0x80000000
#define SS_ONSTACK 1
#define SS_DISABLE 2

/* Never reach a program. The first restarts the call if the handler asks; both, if none runs. */
#define ERESTARTSYS 512
#define ERESTARTNOHAND 514

#define sigmask(signal) (1ULL << ((signal)-1))
#define UNBLOCKABLE (sigmask(SIGKILL) | sigmask(SIGSTOP))
#define STOP_SIGNALS (sigmask(SIGSTOP) | sigmask(SIGTSTP) | sigmask(SIGTTIN) | sigmask(SIGTTOU))

struct siginfo {
	int signal, error, code;
	union {
		struct {
			int pid;
			u32 user;
			u64 value; /* or a child's status */
		};
		struct {
			int timer, overrun;
		};
		unsigned long address;
		u64 whole[14];
	};
};

struct sigaction {
	unsigned long handler, flags, restorer;
	u64 mask;
};

struct signal_stack {
	unsigned long base;
	int flags;
	size_t size;
};

struct sigpending {
	u64 set;
	struct list_head queue;
};

struct process;
struct user_thread;

static inline bool on_signal_stack(const struct signal_stack *stack, unsigned long sp)
{
	return sp - stack->base - 1 < stack->size;
}

/* These need tasks_lock. A signal goes to one thread, or with NULL to any. */
int signal_send(struct process *process, struct user_thread *user, const struct siginfo *info);
struct siginfo *signal_find_timer(struct sigpending *pending, int timer);
bool signal_dequeue(u64 among, struct siginfo *info);
void signal_discard(struct sigpending *pending, u64 set);
void signal_set_action(int signal, const struct sigaction *action);
/* After a change in who may take the process's signals. */
void signal_retarget(struct process *process);
void signal_recalculate(void);

/* These take it. */
void signal_self(int signal);
void signal_set_blocked(u64 set);
/* The text says what has happened, if that ends the process. */
__printf(4, 5) void signal_fault(int signal, int code, unsigned long address, const char *fmt, ...);
/* The mask at that address, if there is one, until this system call is over. */
int signal_mask_for_call(unsigned long mask_at, size_t size);
void signal_end_call(struct pt_regs *regs, unsigned int number);
/* On the way to ring 3, with interrupts on. */
void signals_deliver(struct pt_regs *regs);

/* sigframe.c. False if the stack cannot take it. */
bool signal_push_frame(struct pt_regs *regs, const struct sigaction *action,
		       const struct siginfo *info, u64 old_mask);

#endif
