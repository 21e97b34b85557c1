/*
 * Return addresses come from the chain of frame pointers. But code can be stopped where it has no
 * frame; a table that the build makes from the compiler's own records says where to look then.
 */
#include <asm/setup.h>
#include <lego/backtrace.h>
#include <lego/sched.h>
#include <lego/symbols.h>
#include <lib/search.h>

/* As in scripts/kbuild/unwind.py. */
enum unwind_kind {
	UNWIND_FRAME,
	UNWIND_RETURN,	      /* the slot holds the return address */
	UNWIND_RETURN_AND_BP, /* and the one below it the caller's frame pointer */
	UNWIND_INTERRUPT,     /* the slot begins what the CPU pushed */
	UNWIND_SYSCALL,	      /* the program's address is in %rcx */
	UNWIND_UNKNOWN,
};

struct unwind_rule {
	u32 offset; /* from _text; the table is sorted by this */
	u16 kind;
	u16 slot; /* in words above the stack pointer */
};

struct interrupt_frame {
	unsigned long ip, cs, flags, sp;
};

struct walk {
	struct backtrace *trace;
	unsigned long thread_stack;
};

extern const u32 ksym_unwind_count;
extern const struct unwind_rule ksym_unwind[];

static struct unwind_rule rule_at(unsigned long ip)
{
	u32 low;

	/* A call through a bad pointer has left its return address. */
	if (!is_kernel_text(ip))
		return (struct unwind_rule){ .kind = UNWIND_RETURN };
	low = count_at_or_below(ksym_unwind, ksym_unwind_count, offset, ip - (unsigned long)_text);
	return low ? ksym_unwind[low - 1] : (struct unwind_rule){ .kind = UNWIND_FRAME };
}

static __always_inline bool on_stack(const struct walk *walk, unsigned long address,
				     unsigned long size)
{
	unsigned long low = walk->thread_stack, high = low + STACK_SIZE;

	if ((address < low || address >= high) && !cpu_exception_stack(address, &low, &high))
		return false;
	return address % 8 == 0 && size <= high - address;
}

/* These return whether the walk goes on. */
static bool give_up(struct backtrace *trace)
{
	trace->cut = true;
	return false;
}

static __always_inline bool add_frame(struct backtrace *trace, unsigned long address)
{
	if (trace->depth == trace->capacity)
		return give_up(trace);
	trace->frames[trace->depth++] = address;
	return true;
}

/* A null return address ends every thread's stack. */
static __always_inline bool add_caller(struct backtrace *trace, unsigned long address)
{
	return is_kernel_text(address) ? add_frame(trace, address) : address && give_up(trace);
}

static bool reach_program(struct backtrace *trace, struct code_place place)
{
	trace->user = place;
	return false;
}

/* Adds code that was stopped, and the callers that its frame pointer skips. Leaves that in *bp. */
static bool add_stopped(const struct walk *walk, const struct pt_regs *regs, unsigned long *bp)
{
	struct code_place place = { regs->ip, regs->sp, regs->bp };
	struct backtrace *trace = walk->trace;
	unsigned long cs = regs->cs;

	if (cs == USER_CS)
		trace->user_regs = regs;
	while (cs == KERNEL_CS) {
		struct unwind_rule rule = rule_at(place.ip);
		const unsigned long *slot = (const unsigned long *)place.sp + rule.slot;
		const struct interrupt_frame *pushed = (const void *)slot;

		if (!add_frame(trace, place.ip))
			return false;
		if (trace->depth <= 64)
			trace->exact |= 1ULL << (trace->depth - 1);
		*bp = place.bp;
		switch (rule.kind) {
		case UNWIND_FRAME:
			return true;
		case UNWIND_RETURN_AND_BP:
			if (!on_stack(walk, (unsigned long)(slot - 1), 16))
				return give_up(trace);
			*bp = slot[-1];
			return add_caller(trace, *slot);
		case UNWIND_RETURN:
			return on_stack(walk, (unsigned long)slot, 8) ? add_caller(trace, *slot) :
									give_up(trace);
		case UNWIND_INTERRUPT:
			if (!on_stack(walk, (unsigned long)pushed, sizeof(*pushed)))
				return give_up(trace);
			place = (struct code_place){ pushed->ip, pushed->sp, place.bp };
			cs = pushed->cs;
			break;
		case UNWIND_SYSCALL:
			place.ip = regs->cx;
			if (place.sp >= USER_END)
				place.sp = this_cpu_read(user_stack_pointer);
			cs = USER_CS;
			break;
		default:
			return give_up(trace);
		}
	}
	return cs == USER_CS ? reach_program(trace, place) : give_up(trace);
}

static void follow_frames(const struct walk *walk, unsigned long bp)
{
	bool more = true;

	while (more && bp) {
		const unsigned long *frame = (const unsigned long *)bp;

		/* Bit 0 marks saved registers; see entry.inc. */
		if (bp & 1 && on_stack(walk, bp - 1, sizeof(struct pt_regs))) {
			more = add_stopped(walk, (const struct pt_regs *)(bp - 1), &bp);
		} else if (on_stack(walk, bp, 16) && (!frame[0] || frame[0] > bp)) {
			more = add_caller(walk->trace, frame[1]);
			bp = frame[0];
		} else {
			more = give_up(walk->trace);
		}
	}
}

static __always_inline struct walk begin(struct backtrace *trace)
{
	*trace = (struct backtrace){ .frames = trace->frames, .capacity = trace->capacity };
	return (struct walk){ trace, current ? current->stack : (unsigned long)boot_stack };
}

/* In the middle of a switch, the CPU is still on the stack of the thread that was `current`. */
static void find_stack_in_use(struct walk *walk, const struct pt_regs *regs)
{
	const pte_t *entry;

	/* A program chooses the stack pointer that SYSCALL arrives with. */
	if (user_mode(regs) || on_stack(walk, regs->sp, 0) ||
	    rule_at(regs->ip).kind >= UNWIND_SYSCALL)
		return;
	if (regs->sp - (unsigned long)boot_stack < STACK_SIZE)
		walk->thread_stack = (unsigned long)boot_stack;
	else if (regs->sp - STACK_AREA < MAX_THREADS * 2 * STACK_SIZE &&
		 (entry = pte_lookup(&kernel_mm, regs->sp, false)) && *entry & PTE_PRESENT)
		walk->thread_stack = ALIGN_DOWN(regs->sp, STACK_SIZE);
}

void backtrace_from_regs(struct backtrace *trace, const struct pt_regs *regs)
{
	struct walk walk = begin(trace);
	unsigned long bp;

	find_stack_in_use(&walk, regs);
	if (add_stopped(&walk, regs, &bp))
		follow_frames(&walk, bp);
}

noinline void backtrace_here(struct backtrace *trace)
{
	struct walk walk = begin(trace);

	follow_frames(&walk, (unsigned long)__builtin_frame_address(0));
	barrier();
}
