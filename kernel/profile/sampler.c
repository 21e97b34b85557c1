/*
 * The period is jittered, so that it cannot lock step with periodic work. An idle CPU is not woken
 * to be sampled: its timer parks, and the samples that fell due meanwhile are counted afterwards.
 * A CPU that has no NMI timer uses an ordinary one. The timer runs for its fastest consumer, and a
 * slower one gets the share of the samples that its own period asks for.
 */
#include <asm/nmi_timer.h>
#include <lego/kpctl.h>
#include <lego/param.h>
#include <lego/profile.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lego/symbols.h>
#include <lego/timer.h>
#include <lib/text.h>

#include "sampler.h"

#define SHORTEST_PERIOD_US 10
#define LONGEST_PERIOD_US 1000000

/* Own CPU: the sample's handler while the timer runs, and else code with interrupts off. */
struct sampler_cpu {
	struct timer timer;
	u64 due, period, period_ns;
	u64 random;
	u64 interrupts;
	bool running;
	bool has_work; /* runs, or is about to run, a thread that is not the idle one */
};

static DEFINE_PER_CPU(struct sampler_cpu, sampler_cpu);
DEFINE_PER_CPU(bool, sampler_parked);
static u64 use_nmis = 1;
static int nmi_cpus; /* the first ones */

DEFINE_BOOT_PARAM(sampler_nmi, "sampler.nmi", &use_nmis, 0, 1,
		  "take samples in NMIs, which see code that has interrupts off");

#define for_each_open_tap(consumer, open_tap)           \
	for_each_registered(sampler_consumer, consumer) \
		if (((open_tap) = this_cpu_ptr(consumer->tap))->open)

u64 sampler_period_ns(void)
{
	return this_cpu_read(sampler_cpu.period_ns) ?: NSEC_PER_MSEC;
}

cpuset_t sampler_nmi_cpus(void)
{
	return cpuset_below(nmi_cpus);
}

u64 sampler_interrupts(int cpu)
{
	return READ_ONCE(per_cpu(sampler_cpu, cpu).interrupts);
}

static bool has_nmi_timer(void)
{
	return smp_processor_id() < nmi_cpus;
}

static void start_timer(struct sampler_cpu *cpu)
{
	if (has_nmi_timer())
		nmi_timer_start(cpu->due);
	else
		timer_start(&cpu->timer, cpu->due);
}

/* Moves `due` past now, and returns how many samples fell due on the way. */
static u64 advance(struct sampler_cpu *cpu)
{
	u64 period = cpu->period, now = clock_ticks(), count = 0;

	if (now > cpu->due + 4 * period) {
		count = (now - cpu->due) / period - 2;
		cpu->due += count * period;
	}
	/* A step is uniform over one whole period, so each phase is equally likely after it. */
	for (; cpu->due <= now; count++)
		cpu->due += period / 2 + random_next(&cpu->random) % period;
	return count;
}

/* How many of the timer's next samples are this tap's. */
static u64 share_of(const struct sampler_cpu *cpu, struct sample_tap *tap, u64 samples)
{
	u64 waited = tap->waited_ns + samples * cpu->period_ns;

	tap->waited_ns = waited % tap->period_ns;
	return waited / tap->period_ns;
}

static void take_sample(struct pt_regs *regs)
{
	struct sampler_cpu *cpu = this_cpu_ptr(&sampler_cpu);
	const struct sample_consumer *consumer;
	struct sample_tap *tap;
	u64 missed;

	cpu->interrupts++;
	/* An idle CPU's interrupt handlers are work too, but only an NMI can see them. */
	if (!READ_ONCE(cpu->has_work) && preempt_count() < PREEMPT_NMI + PREEMPT_IRQ) {
		this_cpu_write(sampler_parked, true);
		return;
	}
	/* The timer's clock may run a hair ahead of ours. */
	cpu->due = min(cpu->due, clock_ticks());
	missed = advance(cpu) - 1;
	for_each_open_tap(consumer, tap) {
		tap->counts.missed += share_of(cpu, tap, missed);
		if (!share_of(cpu, tap, 1))
			continue;
		consumer->take(regs);
		tap->counts.shortest_ns = min(tap->counts.shortest_ns ?: U64_MAX, tap->period_ns);
		tap->counts.longest_ns = max(tap->counts.longest_ns, tap->period_ns);
	}
	/* One that fell due meanwhile would be taken at once, and the CPU might do nothing else. */
	missed = advance(cpu);
	for_each_open_tap(consumer, tap)
		tap->counts.missed += share_of(cpu, tap, missed);
	start_timer(cpu);
}

static void sampler_tick(struct timer *timer, struct pt_regs *regs)
{
	take_sample(regs);
}

static void count_idle_samples(void *unused)
{
	struct sampler_cpu *cpu = this_cpu_ptr(&sampler_cpu);
	const struct sample_consumer *consumer;
	struct sample_tap *tap;
	u64 count;

	if (!this_cpu_read(sampler_parked))
		return;
	count = advance(cpu);
	for_each_open_tap(consumer, tap)
		tap->counts.idle += share_of(cpu, tap, count);
}

void sampler_settle(void)
{
	on_each_cpu(count_idle_samples, NULL);
}

static void unpark(void)
{
	count_idle_samples(NULL);
	this_cpu_write(sampler_parked, false);
	start_timer(this_cpu_ptr(&sampler_cpu));
}

void sampler_interrupt_ends_idle(void)
{
	if (has_nmi_timer())
		unpark();
}

static void sampler_switch(struct thread *previous, struct thread *next)
{
	this_cpu_write(sampler_cpu.has_work, !!next->function);
	if (this_cpu_read(sampler_parked) && next->function)
		unpark();
}
DEFINE_SWITCH_HOOK(sampler_switch);

static void stop_cpu(struct sampler_cpu *cpu)
{
	if (has_nmi_timer())
		nmi_timer_stop();
	else
		timer_cancel(&cpu->timer);
	this_cpu_write(sampler_parked, false);
	cpu->running = false;
}

static void start_cpu(struct sampler_cpu *cpu, u64 period_ns)
{
	cpu->timer.function = sampler_tick;
	cpu->period_ns = period_ns;
	cpu->period = ns_to_ticks(period_ns);
	cpu->random += smp_processor_id();
	/* Start anywhere in a step, or a span shorter than half a period would never be sampled. */
	cpu->due = clock_ticks() - 2 * cpu->period - random_next(&cpu->random) % cpu->period;
	advance(cpu);
	cpu->running = true;
	start_timer(cpu);
}

/* An NMI may come in between, and must find the tap either closed or whole. */
static void set_tap(const struct sample_consumer *consumer, bool open)
{
	struct sample_tap *tap = this_cpu_ptr(consumer->tap);
	u64 period_ns = consumer->period_ns;

	if (tap->period_ns != period_ns) {
		u64 seed = clock_ticks();

		WRITE_ONCE(tap->open, false);
		barrier();
		tap->period_ns = period_ns;
		tap->waited_ns = random_next(&seed) % period_ns;
		barrier();
	}
	if (open && tap->counted_ns != period_ns) {
		if (consumer->forget && (tap->counts.longest_ns || tap->counts.idle)) {
			consumer->forget(NULL);
			tap->counts.restarted = true;
		}
		tap->counted_ns = period_ns;
		barrier();
	}
	WRITE_ONCE(tap->open, open);
}

static bool wants_this_cpu(const struct sample_consumer *consumer)
{
	return consumer->cpus & cpuset_of(smp_processor_id()) && !profile_paused();
}

static void update_cpu(void *unused)
{
	struct sampler_cpu *cpu = this_cpu_ptr(&sampler_cpu);
	const struct sample_consumer *consumer;
	u64 shortest_ns = U64_MAX;

	count_idle_samples(NULL);
	for_each_registered(sampler_consumer, consumer)
		if (wants_this_cpu(consumer))
			shortest_ns = min(shortest_ns, consumer->period_ns);
	if (cpu->running && cpu->period_ns != shortest_ns)
		stop_cpu(cpu);
	for_each_registered(sampler_consumer, consumer)
		set_tap(consumer, wants_this_cpu(consumer));
	if (!cpu->running && shortest_ns != U64_MAX)
		start_cpu(cpu, shortest_ns);
}

static void update_cpus(void)
{
	on_each_cpu(update_cpu, NULL);
}

void sampler_select(struct sample_consumer *consumer, cpuset_t cpus)
{
	consumer->cpus = cpus;
	update_cpus();
}

int sampler_set_period(struct output *out, struct sample_consumer *chosen, const char *microseconds,
		       const char *usage)
{
	struct sample_consumer *consumer;
	u64 us;

	if (!parse_number(microseconds, &us) || us < SHORTEST_PERIOD_US || us > LONGEST_PERIOD_US)
		return fail(out, "the period is %d to %d microseconds, not '%.200s'%s",
			    SHORTEST_PERIOD_US, LONGEST_PERIOD_US, microseconds, usage);
	for_each_registered(sampler_consumer, consumer)
		if (!chosen || consumer == chosen)
			consumer->period_ns = us * NSEC_PER_USEC;
	update_cpus();
	return 0;
}

/* Facilities start in the order of their names, and the consumers need this one first. */
static int sampler_init(struct output *out)
{
	if (use_nmis)
		nmi_cpus = nmi_timers_init(take_sample);
	return 0;
}
DEFINE_PROFILE_FACILITY(_sampler, .init = sampler_init, .pause_changed = update_cpus);
