/* Faults that keep a CPU from its scheduler, for the watchdog. */
#include <asm/apic.h>
#include <lego/command.h>
#include <lego/printk.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lego/timer.h>
#include <lib/string.h>

#define LONGEST_STALL_MS 600000
#define LONGEST_COUNTED_GAP_MS 500

static u64 stall_ms, longest_gap;
static bool stall_over;

/* A long gap does not count: the machine was stopped, and the stall is to go on afterwards. */
static __always_inline void spin(void)
{
	for (u64 spun = 0, last = clock_ticks(), now; spun < stall_ms * clock_info.khz;
	     last = now) {
		now = clock_ticks();
		longest_gap = max(longest_gap, now - last);
		if (now - last < LONGEST_COUNTED_GAP_MS * clock_info.khz)
			spun += now - last;
	}
	WRITE_ONCE(stall_over, true);
}

static noinline void stall_irqs_off(void)
{
	local_irq_disable();
	spin();
	local_irq_enable();
}

/* Tells a test when to stop the machine, and then whether it did so in time. */
static noinline void stall_announced(void)
{
	local_irq_disable();
	spin();
	longest_gap = 0;
	pr_info("stall: half way\n");
	spin();
	local_irq_enable();
	pr_info("stall: stopped for %llu ms\n", longest_gap / clock_info.khz);
}

static noinline void stall_preempt_off(void)
{
	preempt_disable();
	spin();
	preempt_enable();
}

static noinline void stall_preemptible(void)
{
	spin();
}

static void spin_in_timer(struct timer *timer, struct pt_regs *regs)
{
	spin();
}

static void stall_handler(void)
{
	struct timer timer = { .function = spin_in_timer };

	timer_start(&timer, deadline_in_ms(5));
	while (!READ_ONCE(stall_over))
		sleep_ms(10);
	timer_cancel(&timer);
}

static bool (*usual_nmi_handler)(struct pt_regs *regs);
static int absent_cpu;

static bool be_absent(struct pt_regs *regs)
{
	bool claimed = usual_nmi_handler && usual_nmi_handler(regs);

	if (smp_processor_id() != absent_cpu || READ_ONCE(stall_over))
		return claimed;
	spin();
	return true;
}

static void do_nothing(void *unused)
{
}

/* Inside an NMI a CPU answers nothing, as when the host does not run it. This one waits for it. */
static void stall_absent_peer(void)
{
	absent_cpu = (smp_processor_id() + 1) % num_node_cpus();
	usual_nmi_handler = nmi_handler;
	WRITE_ONCE(nmi_handler, be_absent);
	apic_send_ipi(absent_cpu, APIC_NMI);
	while (!READ_ONCE(stall_over))
		on_each_cpu(do_nothing, NULL);
	WRITE_ONCE(nmi_handler, usual_nmi_handler);
}

static int fault_stall(struct output *out, int argc, const char **argv)
{
	static const struct {
		const char *name;
		void (*stall)(void);
	} ways[] = { { "irqs_off", stall_irqs_off },	   { "announced", stall_announced },
		     { "preempt_off", stall_preempt_off }, { "preemptible", stall_preemptible },
		     { "handler", stall_handler },	   { "absent_peer", stall_absent_peer } };
	int pinned_before;
	u64 cpu;

	if (parse_argument(out, "fault stall: CPU", argv[1], 0, num_node_cpus() - 1, &cpu) ||
	    parse_argument(out, "fault stall: MS", argv[2], 1, LONGEST_STALL_MS, &stall_ms))
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		if (strcmp(argv[0], ways[i].name))
			continue;
		stall_over = false;
		pinned_before = thread_pin(cpu);
		ways[i].stall();
		thread_pin(pinned_before);
		return 0;
	}
	return fail(out,
		    "HOW is irqs_off, announced, preempt_off, preemptible, handler or absent_peer");
}
DEFINE_COMMAND_OF(fault, stall, fault_stall, 3, 3, "HOW CPU MS", "keep a CPU spinning");
