#include <asm/apic.h>
#include <asm/layout.h>
#include <asm/setup.h>
#include <lego/backtrace.h>
#include <lego/files.h>
#include <lego/node.h>
#include <lego/panic.h>
#include <lego/printk.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lego/symbols.h>
#include <lib/string.h>

#define MAX_FRAMES 32
#define STOP_DEADLINE_MS 1000

int panicking_cpu;	 /* atomic */
static u64 stopped_cpus; /* atomic */

static unsigned long panicking_gdt;
static int reports_begun;

/* While it uses another CPU's variables it has that one's number too, but still its own GDT. */
static bool is_panicking_cpu(void)
{
	if (!READ_ONCE(panicking_gdt))
		return panicking_cpu == smp_processor_id() + 1;
	return panicking_gdt == gdt_address();
}

static void switch_percpu_base(int cpu)
{
	wrmsr(MSR_GS_BASE, per_cpu_offset[cpu]);
	barrier();
}

void panic_stop_if_asked(void)
{
	if (!panic_in_progress() || is_panicking_cpu())
		return;
	local_irq_disable();
	__atomic_fetch_or(&stopped_cpus, cpu_bit(smp_processor_id()), __ATOMIC_SEQ_CST);
	halt_forever();
}

void panic_on_each_cpu(void (*function)(void *argument), void *argument)
{
	int cpu;

	WRITE_ONCE(panicking_gdt, gdt_address());
	for_each_online_cpu(cpu) {
		switch_percpu_base(cpu);
		function(argument);
	}
	switch_percpu_base(panicking_cpu - 1);
}

static void stop_other_cpus(void)
{
	u64 deadline = deadline_in_ms(STOP_DEADLINE_MS);
	int cpu;

	if (simulated()) {
		sim_call(sim_do_stop_others, 0, 0, 0, 0);
		return;
	}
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

/* Prints the lines so far if one more would not fit. */
static void make_room_for_frame(char *text, size_t size, const char *name)
{
	if (strlen(text) + strlen(name) + 80 > size) {
		pr_emerg("%s", text);
		text[0] = 0;
	}
}

static void append_user_frame(char *text, size_t size, unsigned long ip)
{
	unsigned long code = user_code_address(current->code, ip);
	struct symbol function;
	bool named = symbol_lookup(code, &function) && function.size;

	make_room_for_frame(text, size, named ? function.name : "");
	format_append(text, size, " [<%016lx>] ", ip);
	if (named)
		format_append(text, size, "%s+0x%lx/0x%lx ", function.name, code - function.start,
			      function.size);
	format_append(text, size, "in ring 3\n");
}

/* One printk if it fits, so that the backtraces of several CPUs do not mix. */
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
		make_room_for_frame(text, sizeof(text), function.name);
		format_append(text, sizeof(text), " [<%016lx>] %s+0x%lx/0x%lx\n", frames[i],
			      function.name, frames[i] - function.start, function.size);
	}
	if (trace.cut)
		format_append(text, sizeof(text), " [cut]\n");
	if (trace.user.ip)
		append_user_frame(text, sizeof(text), trace.user.ip);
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

static bool is_first_try(int number)
{
	if (number <= reports_begun)
		return false;
	reports_begun = number;
	return true;
}

/* A report that panics comes back here, and the rest are printed all the same. */
static __noreturn void print_reports_and_power_off(void)
{
	const struct panic_report *report;
	const struct kernel_file *file;
	int number = 0;

	for_each_registered(panic_report, report)
		if (is_first_try(++number))
			report->print();
	for (int rank = 1; rank <= LAST_CLOSING_RANK && this_node.started; rank++)
		for_each_registered(file, file)
			if (file->closing_rank == rank && is_first_try(++number))
				show_closing_report(&log_output, file);
	pr_emerg("Power off: status %d\n", EXIT_PANIC);
	machine_power_off(EXIT_PANIC);
}

static void handle_nested_panic(void)
{
	static int failed_report;

	if (failed_report == reports_begun)
		machine_power_off(EXIT_PANIC);
	failed_report = reports_begun;
	switch_percpu_base(panicking_cpu - 1);
}

void panic_at(const struct pt_regs *regs, const char *fmt, ...)
{
	struct pt_regs here;
	char cause[256];
	va_list args;
	int nobody = 0;
	bool first;

	capture_registers(&here);
	local_irq_disable();
	first = __atomic_compare_exchange_n(&panicking_cpu, &nobody, smp_processor_id() + 1, false,
					    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	panic_stop_if_asked();
	if (first)
		stop_other_cpus();
	else
		handle_nested_panic();
	printk_break_lock();

	va_start(args, fmt);
	format_va(cause, sizeof(cause), fmt, args);
	va_end(args);
	if (first) {
		pr_emerg("Kernel panic: %s\n", cause);
		show_registers(regs ?: &here);
		show_cpu(regs ?: &here);
	} else {
		pr_emerg("A report is missing or cut short here: %s\n", cause);
	}
	print_reports_and_power_off();
}
