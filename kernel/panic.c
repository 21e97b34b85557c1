#include <asm/apic.h>
#include <asm/setup.h>
#include <lego/backtrace.h>
#include <lego/panic.h>
#include <lego/printk.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lego/symbols.h>

#define MAX_FRAMES 32
#define STOP_DEADLINE_MS 1000

static int panicking;	 /* atomic: a CPU's number + 1 */
static u64 stopped_cpus; /* atomic */

bool panic_in_progress(void)
{
	return READ_ONCE(panicking);
}

void panic_stop_if_asked(void)
{
	if (!panic_in_progress() || panicking == smp_processor_id() + 1)
		return;
	__atomic_fetch_or(&stopped_cpus, cpu_bit(smp_processor_id()), __ATOMIC_SEQ_CST);
	halt_forever();
}

static void stop_other_cpus(void)
{
	u64 deadline = deadline_in_ms(STOP_DEADLINE_MS);
	int cpu;

	for_each_cpu(cpu, other_cpus())
		apic_send_ipi(cpu, APIC_NMI);
	while (READ_ONCE(stopped_cpus) != other_cpus() && !clock_passed(deadline))
		cpu_relax();
}

static void show_registers(const struct pt_regs *regs)
{
	pr_emerg("RIP: %04lx:%016lx %pS\nRSP: %016lx RFLAGS: %08lx error code: %lx\n"
		 "RAX: %016lx RBX: %016lx RCX: %016lx\nRDX: %016lx RSI: %016lx RDI: %016lx\n"
		 "RBP: %016lx R08: %016lx R09: %016lx\nR10: %016lx R11: %016lx R12: %016lx\n"
		 "R13: %016lx R14: %016lx R15: %016lx\nCR2: %016lx CR3: %016lx\n",
		 regs->cs, regs->ip, (void *)regs->ip, regs->sp, regs->flags, regs->error, regs->ax,
		 regs->bx, regs->cx, regs->dx, regs->si, regs->di, regs->bp, regs->r8, regs->r9,
		 regs->r10, regs->r11, regs->r12, regs->r13, regs->r14, regs->r15, read_cr(2),
		 read_cr(3));
}

/* One printk, so that the backtraces of several CPUs do not mix. */
void show_cpu(const struct pt_regs *regs)
{
	unsigned long frames[MAX_FRAMES];
	struct backtrace trace = { .frames = frames, .capacity = MAX_FRAMES };
	char text[LOG_LINE_MAX];

	if (regs)
		backtrace_from_regs(&trace, regs);
	else
		backtrace_here(&trace);
	format(text, sizeof(text), "CPU %d, thread %s. Call trace:\n", smp_processor_id(),
	       current ? current->name : "boot");
	for (int i = 0; i < trace.depth; i++) {
		/* A call can be a function's last instruction, so name the byte before its return. */
		unsigned long inside = frames[i] - !(trace.exact >> i & 1);
		struct symbol function = { "?", frames[i], 0 };

		symbol_lookup(inside, &function);
		format_append(text, sizeof(text), " [<%016lx>] %s+0x%lx/0x%lx\n", frames[i],
			      function.name, frames[i] - function.start, function.size);
	}
	if (trace.user.ip)
		format_append(text, sizeof(text), " [<%016lx>] in ring 3\n", trace.user.ip);
	pr_emerg("%s", text);
}

/* As they were in the caller of the function that this is inlined in, where they are known. */
static __always_inline void capture_registers(struct pt_regs *regs)
{
	const unsigned long *frame = __builtin_frame_address(0);

	*regs = (struct pt_regs){
		.cs = KERNEL_CS, .bp = frame[0], .ip = frame[1] - 1, .sp = (unsigned long)&frame[2]
	};
	asm volatile("mov %%rbx, %0; mov %%r12, %1; mov %%r13, %2; mov %%r14, %3; mov %%r15, %4\n"
		     "pushfq; popq %5"
		     : "=m"(regs->bx), "=m"(regs->r12), "=m"(regs->r13), "=m"(regs->r14),
		       "=m"(regs->r15), "=r"(regs->flags));
}

void panic_at(const struct pt_regs *regs, const char *fmt, ...)
{
	const struct panic_report *report;
	struct pt_regs here;
	char cause[256];
	va_list args;
	int first = 0;

	capture_registers(&here);
	local_irq_disable();
	if (!__atomic_compare_exchange_n(&panicking, &first, smp_processor_id() + 1, false,
					 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
		panic_stop_if_asked();
		machine_power_off(EXIT_PANIC);
	}
	stop_other_cpus();
	printk_break_lock();

	va_start(args, fmt);
	format_va(cause, sizeof(cause), fmt, args);
	va_end(args);
	pr_emerg("Kernel panic: %s\n", cause);
	show_registers(regs ?: &here);
	show_cpu(regs ?: &here);
	for_each_registered(panic_report, report)
		report->print();
	pr_emerg("Power off: status %d\n", EXIT_PANIC);
	machine_power_off(EXIT_PANIC);
}
