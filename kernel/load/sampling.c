/* Workloads whose profile is known beforehand, to hold a sampler to. Each runs on the last CPU. */
#include <lego/load.h>
#include <lego/profile.h>
#include <lego/profile/sampler.h>
#include <lego/report.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lego/timer.h>

#define TURNS_PER_PERCENT 300
#define HANDLER_NS (250 * NSEC_PER_USEC)
#define TRACE_ME_CALLS 100

/* The same alignment gives each loop the same speed. */
#define known_function static noinline __aligned(64)

#define DEFINE_KNOWN_WORKLOAD(name, step, help)                                       \
	static int load_##name(struct output *out, int argc, const char **argv)       \
	{                                                                             \
		return load_run(out, argc, argv, cpu_bit(num_node_cpus() - 1), step); \
	}                                                                             \
	DEFINE_WORKLOAD(name, load_##name, help)

#define spin_until(deadline)               \
	while (clock_ticks() < (deadline)) \
	load_burn(50)

known_function void load_irqs_off(void)
{
	load_burn(30 * TURNS_PER_PERCENT);
}

known_function void load_irqs_on(void)
{
	load_burn(70 * TURNS_PER_PERCENT);
}

static int irqoff_step(struct output *out, int cpu, u64 turn)
{
	local_irq_disable();
	load_irqs_off();
	local_irq_enable();
	load_irqs_on();
	return 0;
}
DEFINE_KNOWN_WORKLOAD(irqoff, irqoff_step, "30% load_irqs_off, 70% load_irqs_on");

known_function void load_on_duty(u64 deadline)
{
	spin_until(deadline);
}

known_function void load_off_duty(u64 deadline)
{
	spin_until(deadline);
}

static int duty_step(struct output *out, int cpu, u64 turn)
{
	u64 cycle = ns_to_ticks(sampler_period_ns()), start = clock_ticks() / cycle * cycle;

	load_on_duty(start + cycle / 5);
	load_off_duty(start + cycle);
	return 0;
}
DEFINE_KNOWN_WORKLOAD(duty, duty_step, "load_on_duty for the first 20% of each sampling period");

known_function void load_chain_leaf(void)
{
	load_burn(8);
}

known_function void load_chain_inner(void)
{
	void (*volatile leaf)(void) = load_chain_leaf;

	load_chain_leaf();
	leaf();
}

known_function void load_chain_outer(void)
{
	for (int i = 0; i < 100; i++)
		load_chain_inner();
}

static int chain_step(struct output *out, int cpu, u64 turn)
{
	load_chain_outer();
	return 0;
}
DEFINE_KNOWN_WORKLOAD(chain, chain_step, "short calls: load_chain_outer, _inner and _leaf");

known_function void load_in_handler(struct timer *timer, struct pt_regs *regs)
{
	u64 deadline = clock_ticks() + ns_to_ticks(HANDLER_NS);

	spin_until(deadline);
}

known_function void load_interrupted(const struct timer *timer)
{
	while (READ_ONCE(timer->pending))
		load_burn(50);
}

static int irq_step(struct output *out, int cpu, u64 turn)
{
	struct timer timer = { .function = load_in_handler };

	timer_start(&timer, clock_ticks() + ns_to_ticks(3 * HANDLER_NS));
	load_interrupted(&timer);
	return 0;
}
DEFINE_KNOWN_WORKLOAD(irq, irq_step, "25% load_in_handler, in a timer interrupt");

static int idle_irq_step(struct output *out, int cpu, u64 turn)
{
	struct timer timer = { .function = load_in_handler };

	timer_start(&timer, clock_ticks() + ns_to_ticks(8 * HANDLER_NS));
	sleep_ns(10 * HANDLER_NS);
	timer_cancel(&timer);
	return 0;
}
DEFINE_KNOWN_WORKLOAD(idle_irq, idle_irq_step, "10% load_in_handler, on a CPU that is else idle");

known_function void load_traced_spot(void)
{
	TRACE_ME();
}

static int load_trace_me(struct output *out, int argc, const char **argv)
{
	u64 calls = TRACE_ME_CALLS;

	if (argc && parse_argument(out, "load trace_me: CALLS", argv[0], 1, U32_MAX, &calls))
		return -1;
	while (calls--)
		load_traced_spot();
	return 0;
}
DEFINE_COMMAND_OF(workload, trace_me, load_trace_me, 0, 1, "[CALLS]",
		  "pass a TRACE_ME() in load_traced_spot 100 times, or CALLS");

static int load_work(struct output *out, int argc, const char **argv)
{
	static const struct column columns[] = { { "time(ns)", 0 }, { "run", 0 } };
	static u64 runs; /* tells two equal results from one that was printed twice */
	u64 rounds = 1000, start, ticks;
	struct report report;
	int pinned_before;

	if (argc && parse_argument(out, "load work: ROUNDS", argv[0], 1, U32_MAX, &rounds))
		return -1;
	pinned_before = thread_pin(num_node_cpus() - 1);
	start = clock_ticks();
	while (rounds--)
		load_irqs_on();
	ticks = clock_ticks() - start;
	thread_pin(pinned_before);
	table_begin(&report, out, "work", "a fixed amount of arithmetic", 8, columns);
	table_row(&report, "work", ticks_to_ns(ticks), ++runs);
	table_rule(&report);
	report_end(&report);
	return 0;
}
DEFINE_COMMAND_OF(workload, work, load_work, 0, 1, "[ROUNDS]", "time a fixed amount of arithmetic");
