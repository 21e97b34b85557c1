/* The frame that a handler runs on, as x86-64 Linux lays it out, and the way back from it. */
#include <lib/string.h>

#include "../user/syscall.h"

#define RED_ZONE 128
#define MINSIGSTKSZ 2048
#define ARITHMETIC_FLAGS 0x8d5
#define X86_EFLAGS_DF 0x400

#define SAVED_REGISTERS(each)                                                                  \
	each(r8) each(r9) each(r10) each(r11) each(r12) each(r13) each(r14) each(r15) each(di) \
		each(si) each(bp) each(bx) each(dx) each(ax) each(cx) each(sp) each(ip)        \
			each(flags)
#define DECLARE(name) unsigned long name;
#define SAVE(name) frame.context.name = regs->name;
#define RESTORE(name) regs->name = context.name;

struct ucontext {
	unsigned long kind, link;
	struct signal_stack stack;
	SAVED_REGISTERS(DECLARE)
	u16 cs, gs, fs, ss;
	unsigned long error, vector, first_mask, address, fpu_at, reserved[8];
	u64 mask;
};

struct signal_frame {
	unsigned long restorer;
	struct ucontext context;
	struct siginfo info;
};

static struct signal_stack stack_seen_from(unsigned long sp)
{
	const struct signal_stack *stack = &this_user_thread()->signal_stack;

	return (struct signal_stack){ stack->base,
				      !stack->size		 ? SS_DISABLE :
				      on_signal_stack(stack, sp) ? SS_ONSTACK :
								   0,
				      stack->size };
}

static int signal_stack_set(const struct signal_stack *stack)
{
	if (stack_seen_from(user_regs()->sp).flags == SS_ONSTACK)
		return -EPERM;
	if ((unsigned int)stack->flags > SS_DISABLE)
		return -EINVAL;
	if (stack->flags != SS_DISABLE && stack->size < MINSIGSTKSZ)
		return -ENOMEM;
	this_user_thread()->signal_stack =
		stack->flags == SS_DISABLE ? (struct signal_stack){ 0 } : *stack;
	return 0;
}

SYSCALL(131, sigaltstack, unsigned long new_at, unsigned long old_at)
{
	struct signal_stack new, old = stack_seen_from(user_regs()->sp);

	return (new_at ? get_user(new, new_at) ?: signal_stack_set(&new) : 0) ?:
		       old_at ? put_user(old, old_at) :
				0;
}

bool signal_push_frame(struct pt_regs *regs, const struct sigaction *action,
		       const struct siginfo *info, u64 old_mask)
{
	struct user_context *context = &this_user_thread()->context;
	struct signal_stack stack = stack_seen_from(regs->sp);
	bool switches = action->flags & SA_ONSTACK && !stack.flags;
	unsigned long fpu_at = ALIGN_DOWN(
		(switches ? stack.base + stack.size : regs->sp - RED_ZONE) - fpu_state_size(), 64);
	unsigned long at = ALIGN_DOWN(fpu_at - sizeof(struct signal_frame), 16) - sizeof(long);
	struct signal_frame frame;

	memset(&frame, 0, sizeof(frame));
	frame.restorer = action->restorer;
	frame.info = *info;
	frame.context.stack.base = stack.base;
	frame.context.stack.flags = stack.flags;
	frame.context.stack.size = stack.size;
	SAVED_REGISTERS(SAVE)
	frame.context.cs = regs->cs;
	frame.context.ss = regs->ss;
	frame.context.error = regs->error;
	frame.context.vector = regs->vector < FIRST_INTERRUPT_VECTOR ? regs->vector : 0;
	frame.context.address = regs->vector == VECTOR_PAGE_FAULT ? info->address : 0;
	frame.context.fpu_at = fpu_at;
	frame.context.mask = frame.context.first_mask = old_mask;
	local_irq_disable();
	user_context_save(context);
	local_irq_enable();
	if (!(action->flags & SA_RESTORER) || action->handler >= USER_END ||
	    ((switches || stack.flags == SS_ONSTACK) && !on_signal_stack(&stack, at)) ||
	    copy_to_user(fpu_at, context->fpu, fpu_state_size()) || put_user(frame, at))
		return false;
	user_context_replace_fpu(context, NULL);
	regs->di = info->signal;
	regs->si = at + offsetof(struct signal_frame, info);
	regs->dx = at + offsetof(struct signal_frame, context);
	regs->ax = 0;
	regs->sp = at;
	regs->ip = action->handler;
	regs->flags = X86_EFLAGS_IF | (regs->flags & ARITHMETIC_FLAGS);
	return true;
}

/* All of the frame is the program's to change, so none of it may reach the CPU unchecked. */
SYSCALL(15, rt_sigreturn, void)
{
	struct pt_regs *regs = user_regs();
	struct ucontext context;
	u8 fpu[FPU_STATE_SIZE];

	if (get_user(context, regs->sp) || context.ip >= USER_END ||
	    (context.fpu_at && copy_from_user(fpu, context.fpu_at, fpu_state_size()))) {
		signal_fault(SIGSEGV, SI_KERNEL, 0,
			     "it returned from a handler with a damaged frame,");
		return 0;
	}
	user_context_replace_fpu(&this_user_thread()->context, context.fpu_at ? fpu : NULL);
	context.flags = X86_EFLAGS_IF | (context.flags & (ARITHMETIC_FLAGS | X86_EFLAGS_DF));
	SAVED_REGISTERS(RESTORE)
	signal_set_blocked(context.mask);
	signal_stack_set(&context.stack);
	return regs->ax;
}
