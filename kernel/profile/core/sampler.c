/*
 * The period is jittered, so that it cannot lock step with periodic work. An idle CPU is not woken
 * to be sampled: its timer parks, and the samples that fell due meanwhile are counted afterwards.
 * The timer runs for its fastest consumer, and a slower one gets the share of the samples that its
 * own period asks for.
 */
#include <lego/kpctl.h>
#include <lego/profile/sampler.h>
#include <lib/text.h>

#define SHORTEST_PERIOD_US 10
#define LONGEST_PERIOD_US 1000000

/* Own CPU: the sample's handler while the timer runs, and else code with interrupts off. */
struct sampler_cpu {
	u64 due, period, period_ns;
	u64 random;
	u64 interrupts;
	bool running;
};

static PORT_DEFINE_PER_CPU(struct sampler_cpu, sampler_cpu);
PORT_DEFINE_PER_CPU(bool, sampler_parked);
static int nmi_cpus = PORT_NO_TIMER; /* the first ones */

#define for_each_open_tap(consumer, open_tap)           \
	for_each_registered(sampler_consumer, consumer) \
		if (((open_tap) = port_this_cpu_ptr(consumer->tap))->open)

u64 sampler_period_ns(void)
{
	return port_this_cpu_read(sampler_cpu.period_ns) ?: NSEC_PER_MSEC;
}

cpuset_t sampler_nmi_cpus(void)
{
	return cpuset_below(max(nmi_cpus, 0));
}

bool sampler_has_timer(void)
{
	return nmi_cpus != PORT_NO_TIMER;
}

u64 sampler_interrupts(int cpu)
{
	return READ_ONCE(port_per_cpu(sampler_cpu, cpu).interrupts);
}

/* Moves `due` past now, and returns how many samples fell due on the way. */
static u64 advance(struct sampler_cpu *cpu)
{
	u64 period = cpu->period, now = port_ticks(), count = 0;

	/* Signed, since a start soon after the clock's own puts `due` before 0. */
	if ((s64)(now - cpu->due) > (s64)(4 * period)) {
		count = (now - cpu->due) / period - 2;
		cpu->due += count * period;
	}
	/* A step is uniform over one whole period, so each phase is equally likely after it. */
	for (; (s64)(now - cpu->due) >= 0; count++)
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

void profile_timer_expired(const port_regs_t *regs)
{
	struct sampler_cpu *cpu = port_this_cpu_ptr(&sampler_cpu);
	const struct sample_consumer *consumer;
	struct sample_tap *tap;
	u64 missed;

	cpu->interrupts++;
	if (port_cpu_is_idle()) {
		port_this_cpu_write(sampler_parked, true);
		if (!PORT_UNPARKS_SAMPLER)
			sampler_unpark();
		return;
	}
	/* The timer's clock may run a hair ahead of ours. */
	cpu->due = min(cpu->due, port_ticks());
	missed = advance(cpu) - 1;
	for_each_open_tap(consumer, tap) {
		tap->counts.missed += share_of(cpu, tap, missed);
		if (!share_of(cpu, tap, 1))
			continue;
		if (port_cpu_is_polling()) {
			tap->counts.idle++;
			continue;
		}
		consumer->take(regs);
		tap->counts.shortest_ns = min(tap->counts.shortest_ns ?: U64_MAX, tap->period_ns);
		tap->counts.longest_ns = max(tap->counts.longest_ns, tap->period_ns);
	}
	/* One that fell due meanwhile would be taken at once, and the CPU might do nothing else. */
	missed = advance(cpu);
	for_each_open_tap(consumer, tap)
		tap->counts.missed += share_of(cpu, tap, missed);
	port_timer_start(cpu->due);
}

static void count_idle_samples(void *unused)
{
	struct sampler_cpu *cpu = port_this_cpu_ptr(&sampler_cpu);
	const struct sample_consumer *consumer;
	struct sample_tap *tap;
	u64 count;

	if (!port_this_cpu_read(sampler_parked))
		return;
	count = advance(cpu);
	for_each_open_tap(consumer, tap)
		tap->counts.idle += share_of(cpu, tap, count);
}

void sampler_settle(void)
{
	port_on_each_cpu(count_idle_samples, NULL);
}

void sampler_unpark(void)
{
	count_idle_samples(NULL);
	port_this_cpu_write(sampler_parked, false);
	port_timer_start(port_this_cpu_read(sampler_cpu.due));
}

static void stop_cpu(struct sampler_cpu *cpu)
{
	port_timer_stop();
	port_this_cpu_write(sampler_parked, false);
	cpu->running = false;
}

static void start_cpu(struct sampler_cpu *cpu, u64 period_ns)
{
	cpu->period_ns = period_ns;
	cpu->period = max(ns_to_ticks(period_ns), 2ULL); /* on a slow clock too, a step moves on */
	cpu->random += port_cpu_id();
	/* Start anywhere in a step, or a span shorter than half a period would never be sampled. */
	cpu->due = port_ticks() - 2 * cpu->period - random_next(&cpu->random) % cpu->period;
	advance(cpu);
	cpu->running = true;
	port_timer_start(cpu->due);
}

/* An NMI may come in between, and must find the tap either closed or whole. */
static void set_tap(const struct sample_consumer *consumer, bool open)
{
	struct sample_tap *tap = port_this_cpu_ptr(consumer->tap);
	u64 period_ns = consumer->period_ns;

	if (tap->period_ns != period_ns) {
		u64 seed = port_ticks();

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
	return consumer->cpus & cpuset_of(port_cpu_id()) && !profile_paused();
}

static void update_cpu(void *unused)
{
	struct sampler_cpu *cpu = port_this_cpu_ptr(&sampler_cpu);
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
	port_on_each_cpu(update_cpu, NULL);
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
	nmi_cpus = port_timer_init();
	return 0;
}
DEFINE_PROFILE_FACILITY(_sampler, .init = sampler_init, .pause_changed = update_cpus);
