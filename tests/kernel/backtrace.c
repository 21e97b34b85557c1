/* The stack walker: at every instruction of real code, and on stacks that are wrong. */
#include <lego/backtrace.h>
#include <lego/mm.h>
#include <lego/sched.h>
#include <lego/symbols.h>
#include <lib/sort.h>
#include <lib/string.h>

#include "ktest.h"

#define FLAGS_TRAP 0x100
#define VECTOR_DEBUG 1
#define MAX_FRAMES 48

/* What is true, from watching each step: a call pushes the address of the next instruction. */
static struct {
	bool on;
	unsigned long last_ip, last_sp;
	struct {
		unsigned long address, slot;
	} calls[MAX_FRAMES];
	int depth;
	u64 steps, wrong;
	unsigned long first_wrong;
	struct backtrace outside; /* the callers of the function that is being stepped */
} shadow;

static void follow_step(const struct pt_regs *regs)
{
	unsigned long top = *(unsigned long *)regs->sp;

	while (shadow.depth && shadow.calls[shadow.depth - 1].slot < regs->sp)
		shadow.depth--;
	if (regs->sp == shadow.last_sp - 8 && top - shadow.last_ip - 2 <= 6 && regs->ip != top) {
		shadow.calls[shadow.depth].address = top;
		shadow.calls[shadow.depth++].slot = regs->sp;
	}
	shadow.last_ip = regs->ip;
	shadow.last_sp = regs->sp;
}

static bool agrees_with_shadow(const struct backtrace *trace, int first, unsigned long ip)
{
	const unsigned long *frame = trace->frames + first;

	if (trace->cut || trace->depth - first != shadow.depth + shadow.outside.depth ||
	    *frame++ != ip)
		return false;
	for (int i = shadow.depth; i--;)
		if (*frame++ != shadow.calls[i].address)
			return false;
	return !memcmp(frame, shadow.outside.frames + 1,
		       (shadow.outside.depth - 1) * sizeof(*frame));
}

static bool check_step(struct pt_regs *regs)
{
	unsigned long frames[MAX_FRAMES];
	struct backtrace trace = { .frames = frames, .capacity = MAX_FRAMES };
	bool right;

	if (regs->vector != VECTOR_DEBUG || !shadow.on)
		return false;
	follow_step(regs);
	backtrace_from_regs(&trace, regs);
	right = agrees_with_shadow(&trace, 0, regs->ip) && trace.exact == 1;
	/* The same again, through this function, handle_exception and exception_entry. */
	backtrace_here(&trace);
	right &= agrees_with_shadow(&trace, 3, regs->ip) && trace.exact == 1 << 3;
	shadow.steps++;
	if (!right && !shadow.wrong++)
		shadow.first_wrong = regs->ip;
	return true;
}
DEFINE_EXCEPTION_HOOK(check_step);

static __always_inline void set_trap_flag(bool on)
{
	asm volatile("pushfq; andq %0, (%%rsp); orq %1, (%%rsp); popfq; nop"
		     :
		     : "i"(~FLAGS_TRAP), "r"(on ? (u64)FLAGS_TRAP : 0)
		     : "memory", "cc");
}

static int compare_bytes(const void *left, const void *right)
{
	return COMPARE(*(const char *)left, *(const char *)right);
}

/* Leaves with and without frames, indirect calls, variable arguments and early returns. */
static noinline void do_varied_work(void)
{
	char text[96];

	format(text, sizeof(text), "%pS %08llx %-9s %d", do_varied_work, 77ULL, "word", -5);
	sort(text, strlen(text), 1, compare_bytes);
	kfree(kzalloc(scale(100, 7, 3)));
	kfree(NULL);
}

KTEST(backtrace_is_exact_at_every_instruction)
{
	unsigned long frames[MAX_FRAMES];

	shadow = (typeof(shadow)){ .on = true };
	shadow.outside = (struct backtrace){ .frames = frames, .capacity = MAX_FRAMES };
	backtrace_here(&shadow.outside);
	local_irq_disable();
	set_trap_flag(true);
	do_varied_work();
	set_trap_flag(false);
	local_irq_enable();
	shadow.on = false;
	EXPECT_BETWEEN(shadow.steps, 3000, 1000000);
	if (!EXPECT_EQ(shadow.wrong, 0))
		out_line(test->out, "# first at %pS", (void *)shadow.first_wrong);
}

/* Entry code runs with the trap flag clear, so these frames are made by hand. */
KTEST(backtrace_sees_through_entry_code)
{
	extern const char vector_stubs[], interrupt_entry[];
	const struct {
		const char *ip;
		int pushed;
	} places[] = {
		{ vector_stubs + 16 * VECTOR_TIMER, 0 },
		{ vector_stubs + 16 * VECTOR_TIMER + 2, 1 },
		{ vector_stubs + 16 * VECTOR_PAGE_FAULT, 1 },
		{ vector_stubs + 16 * VECTOR_PAGE_FAULT + 2, 2 },
		{ interrupt_entry, 2 },
		{ interrupt_entry + 7, 9 },
	};
	unsigned long frames[4];
	struct backtrace trace = { .frames = frames, .capacity = ARRAY_SIZE(frames) };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		unsigned long stack[16] = {
			[10] = 0x401234, USER_CS, X86_EFLAGS_IF, 0x7000, USER_DS
		};
		struct pt_regs regs = { .ip = (unsigned long)places[i].ip,
					.cs = KERNEL_CS,
					.sp = (unsigned long)&stack[10 - places[i].pushed],
					.bp = 0x7010 };

		backtrace_from_regs(&trace, &regs);
		EXPECT(trace.depth == 1 && !trace.cut);
		EXPECT(trace.user.ip == 0x401234 && trace.user.sp == 0x7000 &&
		       trace.user.bp == 0x7010);
	}
}

static unsigned long hostile_word(u64 *random, const unsigned long *stack, int words)
{
	u64 pick = random_next(random), small = random_next(random) % 64;
	const unsigned long choices[] = {
		pick,
		small,
		(unsigned long)&stack[pick / 16 % words],
		(unsigned long)&stack[pick / 16 % words] + 1,
		(unsigned long)_text + pick / 16 % (_etext - _text),
		KERNEL_CS,
		current->stack + STACK_SIZE - small,
		current->stack - small,
		STACK_AREA + pick / 16 % (4 * MAX_THREADS * STACK_SIZE),
		-small,
	};

	return choices[pick % ARRAY_SIZE(choices)];
}

/* A fault would panic. */
KTEST(backtrace_survives_any_stack)
{
	unsigned long stack[64], frames[8 + 1] = { [8] = 42 };
	struct backtrace trace = { .frames = frames, .capacity = 8 };
	u64 random = 1, cut = 0, deep = 0;

	for (int round = 0; round < 20000; round++) {
		struct pt_regs regs = { .cs = KERNEL_CS };

		for (size_t i = 0; i < (round ? 8 : ARRAY_SIZE(stack)); i++)
			stack[(round * 8 + i) % ARRAY_SIZE(stack)] =
				hostile_word(&random, stack, ARRAY_SIZE(stack));
		regs.ip = hostile_word(&random, stack, ARRAY_SIZE(stack));
		regs.sp = hostile_word(&random, stack, ARRAY_SIZE(stack));
		regs.bp = hostile_word(&random, stack, ARRAY_SIZE(stack));
		backtrace_from_regs(&trace, &regs);
		cut += trace.cut;
		deep += trace.depth > 2;
	}
	EXPECT_EQ(frames[8], 42);
	EXPECT_BETWEEN(cut, 10000, 20000);
	EXPECT_BETWEEN(deep, 1, 2000);
}
