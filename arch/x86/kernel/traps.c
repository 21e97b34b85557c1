/* Sends each exception and interrupt to its handler. */
#include <asm/apic.h>
#include <asm/traps.h>
#include <lego/cpu_time.h>
#include <lego/cut_short.h>
#include <lego/panic.h>
#include <lego/preempt.h>
#include <lego/printk.h>
#include <lego/profile.h>
#include <lego/watchdog.h>

#define OPCODE_HLT 0xf4
#define OPCODE_STI 0xfb

bool (*nmi_handler)(struct pt_regs *regs);
void (*user_return_handler)(struct pt_regs *regs);

static irq_handler_t *handlers[256];
static int next_device_vector = FIRST_DEVICE_VECTOR;

const char *exception_name(unsigned long vector)
{
	static const char *const names[] = {
		[0] = "divide error",
		[1] = "debug trap",
		[3] = "breakpoint",
		[6] = "invalid opcode",
		[7] = "no FPU",
		[8] = "double fault (stack overflow?)",
		[12] = "stack segment fault",
		[13] = "general protection fault",
		[14] = "page fault",
		[16] = "floating-point error",
		[17] = "alignment check",
		[18] = "machine check",
		[19] = "SIMD floating-point error",
	};

	return vector < ARRAY_SIZE(names) && names[vector] ? names[vector] : "unexpected exception";
}

void irq_set_handler(int vector, irq_handler_t *handler)
{
	handlers[vector] = handler;
}

int irq_allocate(irq_handler_t *handler)
{
	int vector = __atomic_fetch_add(&next_device_vector, 1, __ATOMIC_RELAXED);

	BUG_ON(vector >= FIRST_CROSS_CALL_VECTOR);
	irq_set_handler(vector, handler);
	return vector;
}

static __noreturn void die(struct pt_regs *regs)
{
	if (regs->vector == VECTOR_PAGE_FAULT)
		panic_at(regs, "page fault on address %#018lx in %pS", read_cr(2),
			 (void *)regs->ip);
	panic_at(regs, "%s in %pS", exception_name(regs->vector), (void *)regs->ip);
}

void handle_exception(struct pt_regs *regs)
{
	const struct exception_hook *hook;

	if (user_mode(regs))
		profile_enter_kernel();
	sim_charge(regs->vector == VECTOR_PAGE_FAULT ? sim_cost(fault) : 0);
	for_each_registered(exception_hook, hook)
		if (hook->handle(regs))
			return;
	die(regs);
}

void handle_interrupt(struct pt_regs *regs)
{
	enum cpu_mode interrupted;

	/* Below the first device vector lie only the masked 8259's spurious interrupts. */
	if (regs->vector == VECTOR_SPURIOUS || regs->vector < FIRST_DEVICE_VECTOR)
		return;
	apic_eoi();
	if (regs->vector == VECTOR_END_NAP)
		return;

	interrupted = profile_enter_mode(CPU_MODE_IRQ);
	preempt_count_add(PREEMPT_IRQ);
	profile_enter_interrupt();
	sim_charge(sim_cost(ipi_deliver));
	if (handlers[regs->vector])
		handlers[regs->vector](regs);
	else
		pr_warn("interrupt %#lx has no handler\n", regs->vector);
	preempt_count_add(-PREEMPT_IRQ);
	profile_enter_mode(user_mode(regs) ? CPU_MODE_KERNEL : interrupted);
	if (this_cpu_read(need_resched) && !preempt_count())
		preempt_from_interrupt();
}

/*
 * After an NMI between STI and HLT, an interrupt can be taken before the HLT, which then sleeps
 * through the wake-up that it waits for. Every halt is in a loop, so leave this one out.
 */
static void skip_imminent_halt(struct pt_regs *regs)
{
	const u8 *code = (const u8 *)regs->ip;

	if (!user_mode(regs) && code[0] == OPCODE_HLT && code[-1] == OPCODE_STI)
		regs->ip++;
}

void handle_nmi(struct pt_regs *regs)
{
	u64 entered = profile_enter_nmi();

	if (regs->vector != VECTOR_NMI)
		die(regs);
	preempt_count_add(PREEMPT_NMI);
	panic_stop_if_asked();
	skip_imminent_halt(regs);
	/* A panic's own printing is not to be sampled. */
	if (!panic_in_progress() &&
	    !cut_short_take_nmi(regs, watchdog_take_nmi(regs, nmi_handler && nmi_handler(regs))))
		show_cpu(regs);
	preempt_count_add(-PREEMPT_NMI);
	profile_leave_nmi(entered);
}

void handle_return_to_user(struct pt_regs *regs)
{
	user_return_handler(regs);
	profile_leave_kernel();
}
