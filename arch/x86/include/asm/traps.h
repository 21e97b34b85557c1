/* Exceptions and interrupts: the saved registers, the vectors and their handlers. */
#ifndef ASM_TRAPS_H
#define ASM_TRAPS_H

#include <asm/percpu.h>
#include <lego/registry.h>

struct pt_regs {
	unsigned long r15, r14, r13, r12, r11, r10, r9, r8, bp, di, si, dx, cx, bx, ax;
	unsigned long vector, error;
	unsigned long ip, cs, flags, sp, ss;
};

static inline bool user_mode(const struct pt_regs *regs)
{
	return regs->cs & 3;
}

enum {
	VECTOR_NMI = 2,
	VECTOR_BREAKPOINT = 3, /* the only one that ring 3 may raise */
	VECTOR_DOUBLE_FAULT = 8,
	VECTOR_PAGE_FAULT = 14,
	VECTOR_MACHINE_CHECK = 18,
	FIRST_INTERRUPT_VECTOR = 0x20,
	FIRST_DEVICE_VECTOR = 0x30,
	FIRST_CROSS_CALL_VECTOR = 0xa0, /* one for each calling CPU */
	VECTOR_TIMER = 0xe0,
	VECTOR_RESCHEDULE,
	VECTOR_EXTERNAL_NMI, /* see nmi_hpet.c */
	/* The only class that reaches a CPU that naps with interrupts off; see cpu_nap(). */
	VECTOR_END_NAP = 0xf0,
	VECTOR_SPURIOUS = 0xff,
};

/* Handlers run with interrupts off, after the end-of-interrupt. */
typedef void irq_handler_t(struct pt_regs *regs);

void irq_set_handler(int vector, irq_handler_t *handler);

/* Gives the handler a vector of its own, and returns that. */
int irq_allocate(irq_handler_t *handler);

/* Gets every NMI, and returns true for one that it caused. */
extern bool (*nmi_handler)(struct pt_regs *regs);

/* Gets every exception before it becomes a panic, and returns true if it dealt with it. */
struct exception_hook {
	bool (*handle)(struct pt_regs *regs);
};

#define DEFINE_EXCEPTION_HOOK(function)                                    \
	static const struct exception_hook function##_hook = { function }; \
	REGISTER(exception_hook, function, function##_hook)

/* Runs, with interrupts off, before each return to ring 3. */
extern void (*user_return_handler)(struct pt_regs *regs);

/* Where SYSCALL's entry code keeps it until the registers are saved. */
DECLARE_PER_CPU(unsigned long, user_stack_pointer);

const char *exception_name(unsigned long vector);

/* Called from entry.S. */
void handle_exception(struct pt_regs *regs);
void handle_interrupt(struct pt_regs *regs);
void handle_nmi(struct pt_regs *regs);
void handle_return_to_user(struct pt_regs *regs);

#endif
