/* Walks the kernel's frame pointers, through interrupt frames too. It can never fault. */
#ifndef LEGO_BACKTRACE_H
#define LEGO_BACKTRACE_H

#include <asm/traps.h>
#include <lib/user_stack.h>

struct backtrace {
	unsigned long *frames; /* innermost first */
	int capacity;
	int depth;
	u64 exact; /* bit n: frames[n] is where code was stopped, not a return address */
	bool cut;  /* the stack goes on beyond the last frame */

	/* Where the walk reached ring 3, or zeros. While a CPU enters or leaves, it has no regs. */
	struct code_place user;
	const struct pt_regs *user_regs;
};

/* From interrupted code, or from the caller of this function. Only for this CPU's stacks. */
void backtrace_from_regs(struct backtrace *trace, const struct pt_regs *regs);
void backtrace_here(struct backtrace *trace);

#endif
