/*
 * Two CPUs watch all, each with a slow timer that stops while the node is idle. A busy CPU that has
 * not been through its scheduler is first asked to, and then sent NMIs. The verdict is its own, in
 * those NMIs or the sampler's: so time in which the host does not run it counts for next to nothing.
 */
#include <asm/apic.h>
#include <lego/node.h>
#include <lego/panic.h>
#include <lego/printk.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lego/timer.h>
#include <lego/watchdog.h>

#define TICKS_PER_THRESHOLD 8
#define NR_WATCHERS 2
#define MIN_THRESHOLD_MS 100ULL

struct watcher {
	struct timer timer;
	u64 passes[CONFIG_NR_CPUS];
	bool asked[CONFIG_NR_CPUS];
};

struct watched {
	/* Written by whoever probes this CPU; the counts are atomic: */
	u64 last_probe, probes_begun, probes_sent;

	/* Own CPU's NMIs; others read the first two: */
	u64 last_nmi;
	bool printing;
	u64 probes_accounted, sent_at_last_nmi;

	/* Own CPU, while `checking`: */
	bool checking, suspect, reported;
	u64 last_check, passes, stuck_ticks;
};

DEFINE_PER_CPU(u64, scheduler_passes);
u64 watchdog_stopped;

static DEFINE_PER_CPU(struct watched, watched);
static struct watcher watchers[NR_WATCHERS]; /* on the first CPUs */
static u64 threshold_ms = 10000, panics;
static u64 interval; /* 0 if there is no watchdog */
static bool watching;
static int wake_vector;

DEFINE_BOOT_PARAM(watchdog_ms, "watchdog.ms", &threshold_ms, 0, 3600000,
		  "report a CPU that is stuck for this long, at least 100; 0 for never");
DEFINE_PARAM(watchdog_panic, "watchdog.panic", &panics, 0, 1, "make a stuck CPU a panic");

static u64 watcher_cpus(void)
{
	return online_cpus & (cpu_bit(NR_WATCHERS) - 1);
}

static bool had_nmi_around(int cpu, u64 time)
{
	return READ_ONCE(per_cpu(watched, cpu).last_nmi) + interval / 4 >= time;
}

static void probe(int cpu, u64 now)
{
	struct watched *target = per_cpu_ptr(&watched, cpu);

	if (had_nmi_around(cpu, now) || READ_ONCE(target->last_probe) + interval / 4 >= now)
		return;
	WRITE_ONCE(target->last_probe, now);
	__atomic_fetch_add(&target->probes_begun, 1, __ATOMIC_SEQ_CST);
	apic_send_ipi(cpu, APIC_NMI);
	__atomic_fetch_add(&target->probes_sent, 1, __ATOMIC_SEQ_CST);
}

/*
 * An NMI does not say who sent it, and two that wait for a CPU become one. So a probe accounts for
 * one NMI that nobody claims, and is written off once two NMIs have passed since it was sent.
 */
static bool claim_probe_nmi(struct watched *self, bool claimed)
{
	bool ours = !claimed && self->probes_accounted < READ_ONCE(self->probes_begun);

	self->probes_accounted = max(self->probes_accounted + ours, self->sent_at_last_nmi);
	self->sent_at_last_nmi = READ_ONCE(self->probes_sent);
	return ours;
}

/* A CPU that answers no NMI is not being run, and this one may only be waiting for it. */
static bool others_have_run(u64 since, u64 now)
{
	bool all = true;
	int cpu;

	for_each_cpu(cpu, other_cpus()) {
		all &= had_nmi_around(cpu, since) || READ_ONCE(per_cpu(watched, cpu).printing);
		probe(cpu, now);
	}
	return all;
}

static void report(struct watched *self, const struct pt_regs *regs)
{
	u64 ms = self->stuck_ticks / clock_info.khz;
	char text[256];

	format(text, sizeof(text),
	       "watchdog: CPU %d has been stuck for %llu ms with %s off, in %pS",
	       smp_processor_id(), ms, regs->flags & X86_EFLAGS_IF ? "preemption" : "interrupts",
	       (void *)regs->ip);
	/*
	 * Not at once: this CPU may only be waiting for another, which is about to report too. And
	 * from inside printk, only a panic gets a report out.
	 */
	if (self->reported && 2 * ms >= 3 * threshold_ms &&
	    (READ_ONCE(panics) || printk_is_interrupted()))
		panic_at(regs, "%s", text);
	if (self->reported)
		return;
	self->reported = true;
	node_note_failure(-1);
	WRITE_ONCE(self->printing, true);
	pr_err(ERROR_PREFIX "%s\n", text);
	show_cpu(regs);
	WRITE_ONCE(self->printing, false);
}

/* `depth` is the interrupted code's preempt count. */
static bool can_schedule(const struct pt_regs *regs, int depth)
{
	return (regs->flags & X86_EFLAGS_IF && !depth) ||
	       (cpu_runs_idle_thread(smp_processor_id()) && depth < PREEMPT_IRQ);
}

static void check_lockup(struct watched *self, const struct pt_regs *regs, int depth, u64 now)
{
	u64 passes = this_cpu_read(scheduler_passes), since = self->last_check;

	self->last_check = now;
	if (passes != self->passes || can_schedule(regs, depth)) {
		self->passes = passes;
		self->stuck_ticks = self->suspect = self->reported = 0;
		return;
	}
	if (others_have_run(since, now) && self->suspect)
		self->stuck_ticks += min(now - since, 2 * interval);
	self->suspect = true;
	this_cpu_write(need_resched, 1);
	if (self->stuck_ticks >= TICKS_PER_THRESHOLD * interval)
		report(self, regs);
}

static void check_this_cpu(const struct pt_regs *regs, int depth, u64 now)
{
	struct watched *self = this_cpu_ptr(&watched);

	if (READ_ONCE(self->checking) || now < self->last_check + interval / 2)
		return;
	WRITE_ONCE(self->checking, true);
	barrier();
	if (now > self->last_check)
		check_lockup(self, regs, depth, now);
	barrier();
	WRITE_ONCE(self->checking, false);
}

bool watchdog_take_nmi(const struct pt_regs *regs, bool claimed)
{
	struct watched *self = this_cpu_ptr(&watched);
	bool ours = claim_probe_nmi(self, claimed);

	if (READ_ONCE(watching)) {
		WRITE_ONCE(self->last_nmi, clock_ticks());
		check_this_cpu(regs, preempt_count() - PREEMPT_NMI, self->last_nmi);
	}
	return claimed || ours;
}

/* Returns whether the CPU has done anything since the last tick. */
static bool watch(struct watcher *watcher, int cpu, const struct pt_regs *regs)
{
	bool own = cpu == smp_processor_id(), asked = watcher->asked[cpu];
	int depth = READ_ONCE(per_cpu(preempt_depth, cpu)) - (own ? PREEMPT_IRQ : 0);
	u64 passes = READ_ONCE(per_cpu(scheduler_passes, cpu)), before = watcher->passes[cpu];

	watcher->passes[cpu] = passes;
	watcher->asked[cpu] = false;
	if (passes != before || (cpu_runs_idle_thread(cpu) && depth < PREEMPT_IRQ))
		return passes != before;
	watcher->asked[cpu] = true;
	WRITE_ONCE(per_cpu(need_resched, cpu), 1);
	if (!asked)
		send_reschedule(cpu_bit(cpu) & other_cpus());
	else if (own)
		check_this_cpu(regs, depth, clock_ticks());
	else
		probe(cpu, clock_ticks());
	return true;
}

static void start_ticking(struct timer *timer)
{
	if (READ_ONCE(watching) && !timer->pending)
		timer_start(timer, clock_ticks() + interval);
}

static void watchdog_tick(struct timer *timer, struct pt_regs *regs)
{
	u64 self = cpu_bit(smp_processor_id());
	bool active = false;
	int cpu;

	/* First, so that a CPU that gets work after we have looked at it wakes us again. */
	__atomic_fetch_or(&watchdog_stopped, self, __ATOMIC_SEQ_CST);
	for_each_online_cpu(cpu)
		active |= watch(container_of(timer, struct watcher, timer), cpu, regs);
	if (active) {
		__atomic_fetch_and(&watchdog_stopped, ~self, __ATOMIC_SEQ_CST);
		start_ticking(timer);
	}
}

static void wake_interrupt(struct pt_regs *regs)
{
	start_ticking(&watchers[smp_processor_id()].timer);
}

void watchdog_wake(void)
{
	u64 resting = __atomic_exchange_n(&watchdog_stopped, 0, __ATOMIC_SEQ_CST);
	int cpu;

	for_each_cpu(cpu, resting)
		apic_send_ipi(cpu, wake_vector);
}

static void stop_ticking(void *unused)
{
	timer_cancel(&watchers[smp_processor_id()].timer);
}

void watchdog_silence(void)
{
	WRITE_ONCE(watching, false);
}

void watchdog_pause(void)
{
	watchdog_silence();
	if (interval)
		on_each_cpu_mask(watcher_cpus(), stop_ticking, NULL);
}

void watchdog_resume(void)
{
	if (!interval)
		return;
	WRITE_ONCE(watching, true);
	__atomic_store_n(&watchdog_stopped, watcher_cpus(), __ATOMIC_SEQ_CST);
	watchdog_wake();
}

/* Its interrupts would be in a deterministic run's counts. */
void watchdog_start(void)
{
	if (!threshold_ms || simulated())
		return;
	for (int cpu = 0; cpu < NR_WATCHERS; cpu++)
		watchers[cpu].timer = (struct timer){ .function = watchdog_tick, .cpu = cpu };
	wake_vector = irq_allocate(wake_interrupt);
	threshold_ms = max(threshold_ms, MIN_THRESHOLD_MS);
	interval = threshold_ms * clock_info.khz / TICKS_PER_THRESHOLD;
	watchdog_resume();
}
