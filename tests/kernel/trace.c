/* `load trace_storm`: interrupts and NMIs that trace fall into a thread that does nothing else. */
#include <asm/apic.h>
#include <asm/traps.h>
#include <lego/load.h>
#include <lego/profile.h>
#include <lego/sched.h>
#include <lego/smp.h>

#define THREAD_EVENTS 150000

DEFINE_TRACE_EVENT(test_storm, "number:u inverse:x", "each context counts from 0");

static u64 from_thread, from_irq, from_nmi;
static bool (*other_nmi_handler)(struct pt_regs *regs);
static bool storm_is_over;

static void emit_next(u64 *count)
{
	trace_event(test_storm, *count, ~*count);
	WRITE_ONCE(*count, *count + 1);
}

static void emit_in_irq(void *unused)
{
	emit_next(&from_irq);
}

static bool emit_in_nmi(struct pt_regs *regs)
{
	if (smp_processor_id() != 0)
		return other_nmi_handler && other_nmi_handler(regs);
	if (other_nmi_handler)
		other_nmi_handler(regs);
	emit_next(&from_nmi);
	return true;
}

static void interrupt_cpu_0(void *unused)
{
	while (!READ_ONCE(storm_is_over)) {
		u64 seen = READ_ONCE(from_nmi), deadline = deadline_in_ms(1000);

		preempt_disable();
		apic_send_ipi(0, APIC_NMI);
		preempt_enable();
		while (READ_ONCE(from_nmi) == seen && !clock_passed(deadline))
			cpu_relax();
		on_each_cpu_mask(cpu_bit(0), emit_in_irq, NULL);
	}
}

static int load_trace_storm(struct output *out, int argc, const char **argv)
{
	u64 deadline = deadline_in_ms(60000);
	struct thread *storm;
	int pinned_before;

	if (num_node_cpus() < 2)
		return fail(out, "load trace_storm needs two CPUs");
	pinned_before = thread_pin(0);
	from_thread = from_irq = from_nmi = storm_is_over = 0;
	other_nmi_handler = nmi_handler;
	nmi_handler = emit_in_nmi;
	storm = thread_start("storm", 1, interrupt_cpu_0, NULL);
	while (storm && !READ_ONCE(from_irq) && !clock_passed(deadline))
		cpu_relax();
	while (from_thread < THREAD_EVENTS)
		emit_next(&from_thread);
	WRITE_ONCE(storm_is_over, true);
	if (storm)
		thread_join(storm);
	nmi_handler = other_nmi_handler;
	thread_pin(pinned_before);
	out_line(out, "trace_storm: thread=%llu irq=%llu nmi=%llu", from_thread, from_irq,
		 from_nmi);
	return 0;
}
DEFINE_WORKLOAD(trace_storm, load_trace_storm, "trace from a thread, interrupts and NMIs at once");
