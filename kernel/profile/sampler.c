/*
 * The period is jittered, so that it cannot lock step with periodic work. An idle CPU is not woken
 * to be sampled: its timer parks, and the samples that fell due meanwhile are counted afterwards.
 */
#include <lego/kpctl.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lego/symbols.h>
#include <lego/timer.h>

#include "sampler.h"

/* Own CPU, interrupts off. */
struct sampler_cpu {
	struct timer timer;
	u64 due;
	u64 random;
	bool running, parked;
};

static DEFINE_PER_CPU(struct sampler_cpu, sampler_cpu);
static u64 period_ns = NSEC_PER_MSEC;

#define for_each_consumer_here(consumer)                \
	for_each_registered(sampler_consumer, consumer) \
		if (consumer->cpus & cpu_bit(smp_processor_id()))

u64 sampler_period_ns(void)
{
	return period_ns;
}

unsigned long sampler_address(const struct pt_regs *regs)
{
	return user_mode(regs) ? user_code_address(current->program, regs->ip) : regs->ip;
}

/* Moves `due` past now, and returns how many samples fell due on the way. */
static u64 advance(struct sampler_cpu *cpu)
{
	u64 period = ns_to_ticks(period_ns), now = clock_ticks(), count = 0;

	if (now > cpu->due + 4 * period) {
		count = (now - cpu->due) / period - 2;
		cpu->due += count * period;
	}
	/* A step is uniform over one whole period, so each phase is equally likely after it. */
	for (; cpu->due <= now; count++)
		cpu->due += period / 2 + random_next(&cpu->random) % period;
	return count;
}

static void count_idle_samples(struct sampler_cpu *cpu)
{
	const struct sample_consumer *consumer;
	u64 count = advance(cpu);

	for_each_consumer_here(consumer)
		consumer->idle(count);
}

static void sampler_tick(struct timer *timer, struct pt_regs *regs)
{
	struct sampler_cpu *cpu = container_of(timer, struct sampler_cpu, timer);
	const struct sample_consumer *consumer;
	u64 missed;

	if (cpu_is_idle()) {
		cpu->parked = true;
		return;
	}
	missed = max(advance(cpu), 1ULL) - 1;
	for_each_consumer_here(consumer) {
		consumer->busy(regs);
		consumer->missed(missed);
	}
	timer_start(timer, cpu->due);
}

static void sampler_leave_idle(struct thread *previous, struct thread *next)
{
	struct sampler_cpu *cpu = this_cpu_ptr(&sampler_cpu);

	if (!cpu->parked)
		return;
	count_idle_samples(cpu);
	cpu->parked = false;
	timer_start(&cpu->timer, cpu->due);
}
DEFINE_SWITCH_HOOK(sampler_leave_idle);

static void settle_cpu(void *unused)
{
	struct sampler_cpu *cpu = this_cpu_ptr(&sampler_cpu);

	if (cpu->parked)
		count_idle_samples(cpu);
}

void sampler_settle(void)
{
	on_each_cpu(settle_cpu, NULL);
}

static void start_or_stop_cpu(void *unused)
{
	struct sampler_cpu *cpu = this_cpu_ptr(&sampler_cpu);
	const struct sample_consumer *consumer;
	bool wanted = false;

	for_each_consumer_here(consumer)
		wanted = !profile_paused();
	if (wanted == cpu->running)
		return;
	cpu->running = wanted;
	if (!wanted) {
		settle_cpu(NULL);
		cpu->parked = false;
		timer_cancel(&cpu->timer);
		return;
	}
	cpu->timer.function = sampler_tick;
	cpu->random += smp_processor_id();
	cpu->due = clock_ticks();
	advance(cpu);
	timer_start(&cpu->timer, cpu->due);
}

static void start_or_stop(void)
{
	on_each_cpu(start_or_stop_cpu, NULL);
}
DEFINE_PROFILE_FACILITY(sampler, .pause_changed = start_or_stop);

void sampler_select(struct sample_consumer *consumer, u64 cpus)
{
	sampler_settle();
	WRITE_ONCE(consumer->cpus, cpus);
	start_or_stop();
}
