/* Panics at the worst moments for the reports that follow them. */
#include <asm/apic.h>
#include <lego/command.h>
#include <lego/files.h>
#include <lego/lock_probe.h>
#include <lego/panic.h>
#include <lego/printk.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lego/symbols.h>
#include <lib/text.h>

#ifdef CONFIG_PROFILING_LOCK_PROBES

static char lock_pattern[64];

static void panic_if_wanted(void *lock, enum lock_type type)
{
	struct symbol variable;

	if (symbol_lookup((unsigned long)lock, &variable) &&
	    glob_match(lock_pattern, variable.name))
		panic("asked for while %s is held", variable.name);
}
DEFINE_LOCK_OBSERVER(ambush, .releasing = panic_if_wanted);

static int fault_panic_holding(struct output *out, int argc, const char **argv)
{
	format(lock_pattern, sizeof(lock_pattern), "%s", argv[0]);
	lock_observer_switch(&ambush, true);
	return 0;
}
DEFINE_COMMAND_OF(fault, panic_holding, fault_panic_holding, 1, 1, "LOCK",
		  "panic when the lock in this variable is next held");

#endif

static void print_for_ever(void *unused)
{
	for (;;)
		pr_info("%0900d\n", 0);
}

static bool panic_in_printk(struct pt_regs *regs)
{
	if (printk_is_interrupted())
		panic_at(regs, "asked for inside printk");
	return true;
}

/* One CPU prints long lines, and another aims NMIs at it. */
static int fault_panic_printing(struct output *out, int argc, const char **argv)
{
	if (num_node_cpus() < 2)
		return fail(out, "this needs two CPUs");
	thread_pin(0);
	WRITE_ONCE(nmi_handler, panic_in_printk);
	if (!thread_start("printer", 1, print_for_ever, NULL))
		return fail(out, "out of memory");
	for (;;) {
		sleep_ms(3);
		apic_send_ipi(1, APIC_NMI);
	}
}
DEFINE_COMMAND_OF(fault, panic_printing, fault_panic_printing, 0, 0, "",
		  "panic in the middle of a line of the log");

static int fault_hang_printing(struct output *out, int argc, const char **argv)
{
	local_irq_disable();
	print_for_ever(NULL);
	return 0;
}
DEFINE_COMMAND_OF(fault, hang_printing, fault_hang_printing, 0, 0, "",
		  "print for ever, with interrupts off");

static bool report_is_broken;

static int show_broken(struct output *out, const char *unused)
{
	BUG_ON(report_is_broken);
	return 0;
}

static bool is_broken(void)
{
	return report_is_broken;
}
DEFINE_FILE(broken_report, "/sys/broken_report", "empty; after `fault report`, reading it panics",
	    .show = show_broken, .closing_rank = 1, .has_news = is_broken);

static int fault_report(struct output *out, int argc, const char **argv)
{
	report_is_broken = true;
	return 0;
}
DEFINE_COMMAND_OF(fault, report, fault_report, 0, 0, "", "break the first of the closing reports");
