#include <asm/setup.h>
#include <lego/backtrace.h>
#include <lego/sched.h>
#include <lego/symbols.h>

#define OPCODE_RET 0xc3
#define OPCODE_CALL 0xe8
#define MAX_PROLOGUE 64

static bool on_stack(unsigned long address, unsigned long size)
{
	unsigned long low = current ? current->stack : (unsigned long)boot_stack;
	unsigned long high = low + STACK_SIZE;

	if ((address < low || address >= high) && !cpu_exception_stack(address, &low, &high))
		return false;
	return address % 8 == 0 && size <= high - address;
}

static bool add_frame(struct backtrace *trace, unsigned long address, bool exact)
{
	if (trace->depth == trace->capacity) {
		trace->cut = true;
		return false;
	}
	if (exact && trace->depth < 64)
		trace->exact |= 1ULL << trace->depth;
	trace->frames[trace->depth++] = address;
	return true;
}

/* "mov %rsp, %rbp" */
static bool sets_frame_pointer(const u8 *code)
{
	return code[0] == 0x48 && code[1] == 0x89 && code[2] == 0xe5;
}

/*
 * While a function has no frame of its own, the frame pointer skips its caller. Returns the stack
 * slot that holds the return address then, or -1 if the frame is in place. The compiler may put
 * other instructions before and between the two that make the frame, and after the one that ends it.
 */
static int frameless_return_slot(const struct pt_regs *regs)
{
	const u8 *code, *ip = (const u8 *)regs->ip;
	const unsigned long *stack = (const unsigned long *)regs->sp;
	struct symbol function;

	if (!is_kernel_text(regs->ip) || !symbol_lookup(regs->ip, &function) ||
	    !on_stack(regs->sp, 8))
		return -1;
	if (*ip == OPCODE_RET || regs->ip == function.start)
		return 0;
	for (code = (const u8 *)function.start; !sets_frame_pointer(code); code++)
		if ((unsigned long)code - function.start >=
		    min(function.size, (unsigned long)MAX_PROLOGUE))
			return 0;
	if (ip <= code)
		return stack[0] == regs->bp && on_stack(regs->sp, 16);
	/* Past "pop %rbp", the top of the stack is the return address of a call to this function. */
	code = (const u8 *)stack[0] - 5;
	if (regs->sp != regs->bp && is_kernel_text((unsigned long)code) && *code == OPCODE_CALL &&
	    stack[0] + *(const s32 *)(code + 1) == function.start &&
	    !(on_stack(regs->bp, 16) && ((const unsigned long *)regs->bp)[1] == stack[0]))
		return 0;
	return -1;
}

static bool add_interrupted(struct backtrace *trace, const struct pt_regs *regs)
{
	unsigned long caller;
	int slot;

	if (user_mode(regs)) {
		trace->user_regs = regs;
		return false;
	}
	if (!add_frame(trace, regs->ip, true))
		return false;
	slot = frameless_return_slot(regs);
	caller = slot < 0 ? 0 : ((const unsigned long *)regs->sp)[slot];
	return !is_kernel_text(caller) || add_frame(trace, caller, false);
}

static void walk(struct backtrace *trace, unsigned long bp)
{
	while (bp) {
		const struct pt_regs *regs = (const struct pt_regs *)(bp - 1);
		const unsigned long *frame = (const unsigned long *)bp;

		if (on_stack(bp - 1, sizeof(*regs))) {
			if (!add_interrupted(trace, regs))
				return;
			bp = regs->bp;
		} else if (on_stack(bp, 16) && !frame[0] && !frame[1]) {
			return;
		} else if (on_stack(bp, 16) && is_kernel_text(frame[1])) {
			if (!add_frame(trace, frame[1], false))
				return;
			bp = frame[0];
		} else {
			trace->cut = true;
			return;
		}
	}
}

static void reset(struct backtrace *trace)
{
	*trace = (struct backtrace){ .frames = trace->frames, .capacity = trace->capacity };
}

void backtrace_from_regs(struct backtrace *trace, const struct pt_regs *regs)
{
	reset(trace);
	if (add_interrupted(trace, regs))
		walk(trace, regs->bp);
}

noinline void backtrace_here(struct backtrace *trace)
{
	reset(trace);
	walk(trace, (unsigned long)__builtin_frame_address(0));
	barrier();
}
