/*
 * Each CPU gets one of the HPET's comparators, which sends it an NMI as a message. An NMI does not
 * say who sent it: it is the timer's if the counter has reached the comparator.
 */
#include <asm/apic.h>
#include <asm/hpet.h>
#include <lego/clock.h>
#include <lego/cut_short.h>
#include <lego/node.h>
#include <lego/panic.h>
#include <lego/smp.h>

#include "nmi_sources.h"

#define HPET_TN_ENABLE 0x4
#define HPET_TN_64BIT_CAP 0x20
#define HPET_TN_FSB 0x4000
#define HPET_TN_FSB_CAP 0x8000
#define MSI_ADDRESS(apic_id) (0xfee00000 | (apic_id) << 12)
#define NEVER_HIGH 0x00ffffff
#define MIN_DELTA_NS 2000
#define MAX_POLL_MS 200
#define RECENT_MS 1000

/* Own CPU: its NMI handler, and code with interrupts off. */
struct nmi_timer {
	volatile struct hpet_comparator *comparator;
	u64 expiry; /* in the HPET's ticks; 0 if stopped */
	u32 high;   /* what the comparator's upper half holds */
	bool changing;
	bool may_echo; /* a setting that was replaced may have fired all the same */
	u64 late_nmi_until;
	unsigned long last_ip;
	u64 recent_count, recent_until;
	bool diverted, outside_nmi_shown;
};

static DEFINE_PER_CPU(volatile struct nmi_timer, nmi_timer);
static u64 hpet_khz, shortest_wait;

static u64 read_whole_counter(void)
{
	u32 high, low;

	do {
		high = hpet->counter_high;
		low = hpet->counter_low;
	} while (high != hpet->counter_high);
	return (u64)high << 32 | low;
}

/* Reads are dear, and soon after a whole one the lower half is enough. */
static u64 read_counter(void)
{
	volatile struct nmi_timer *timer = this_cpu_ptr(&nmi_timer);
	u64 good_until = timer->recent_until, recent = timer->recent_count;
	u32 low = hpet->counter_low;

	if (!clock_passed(good_until))
		return recent + (s32)(low - (u32)recent);
	good_until = deadline_in_ms(RECENT_MS);
	timer->recent_count = recent = read_whole_counter();
	timer->recent_until = good_until;
	return recent;
}

/* Half a new value must never lie in the past, or QEMU fires. */
static void set_comparator(volatile struct nmi_timer *timer, u64 value)
{
	bool same_high = timer->high == value >> 32;

	if (!same_high)
		timer->comparator->high = NEVER_HIGH;
	timer->comparator->low = value;
	if (!same_high)
		timer->comparator->high = timer->high = value >> 32;
}

/*
 * Two NMIs that wait for a CPU become one, and a busy host keeps an emulated CPU waiting most of
 * the time. So while the timer runs, an NMI from outside is turned into an ordinary interrupt,
 * which stays visible while it is pending. Only TCG can deliver it that way.
 */
static void divert_external_nmis(volatile struct nmi_timer *timer, bool divert)
{
	divert &= this_node.accelerator == ACCELERATOR_TCG && !timer->outside_nmi_shown;
	if (divert != timer->diverted)
		apic_set_nmi_pin(divert ? VECTOR_EXTERNAL_NMI : APIC_NMI);
	timer->diverted = divert;
}

static bool external_nmi_is_pending(volatile struct nmi_timer *timer, const struct pt_regs *regs)
{
	if (!timer->diverted || (regs->flags & X86_EFLAGS_IF && !read_cr(8)) ||
	    !apic_vector_is_pending(VECTOR_EXTERNAL_NMI))
		return false;
	timer->outside_nmi_shown = true;
	return true;
}

static void external_nmi_interrupt(struct pt_regs *regs)
{
	volatile struct nmi_timer *timer = this_cpu_ptr(&nmi_timer);

	if (!cut_short_take_nmi(regs, timer->outside_nmi_shown))
		show_cpu(regs);
	timer->outside_nmi_shown = false;
}

static void expect_late_nmi(volatile struct nmi_timer *timer)
{
	if (this_node.accelerator != ACCELERATOR_TCG)
		timer->late_nmi_until = deadline_in_ms(LATE_NMI_MS);
}

void nmi_hpet_start(u64 deadline)
{
	volatile struct nmi_timer *timer = this_cpu_ptr(&nmi_timer);

	for (u64 shortest = shortest_wait;; shortest = min(2 * shortest, hpet_khz)) {
		u64 ticks = max((s64)(deadline - clock_ticks()), 0LL), expiry;

		timer->changing = true;
		divert_external_nmis(timer, ticks < MAX_POLL_MS * clock_info.khz);
		expiry = max(scale(ticks, hpet_khz, clock_info.khz) + 1, shortest) + read_counter();
		set_comparator(timer, expiry);
		timer->expiry = expiry;
		timer->changing = false;
		/* An emulator is busy with the setting just now, and would keep a read waiting. */
		if (!clock_passed(deadline - ticks / 2))
			return;
		/* Hardware fires only when the two are equal, so a late setting is made again. */
		if (read_counter() < expiry || timer->expiry != expiry)
			return;
		timer->may_echo = true;
		expect_late_nmi(timer);
	}
}

void nmi_hpet_stop(void)
{
	volatile struct nmi_timer *timer = this_cpu_ptr(&nmi_timer);

	timer->changing = true;
	timer->comparator->high = timer->high = NEVER_HIGH;
	/* A message that is on its way arrives before the answer to a read, give or take. */
	read_counter();
	ndelay(MIN_DELTA_NS);
	expect_late_nmi(timer);
	timer->expiry = 0;
	timer->changing = timer->may_echo = false;
	divert_external_nmis(timer, false);
}

bool nmi_hpet_handle(struct pt_regs *regs)
{
	volatile struct nmi_timer *timer = this_cpu_ptr(&nmi_timer);
	bool echo = timer->may_echo, also_from_outside;

	if (timer->changing)
		return true;
	timer->may_echo = false;
	if (!timer->expiry || read_counter() < timer->expiry)
		return echo || !clock_passed(timer->late_nmi_until);
	also_from_outside = external_nmi_is_pending(timer, regs);
	/* Right behind the last NMI, this may be the echo, with the real one still to come. */
	timer->may_echo = echo && regs->ip == timer->last_ip;
	timer->last_ip = regs->ip;
	timer->expiry = 0;
	nmi_timer_expired(regs);
	if (!timer->expiry)
		divert_external_nmis(timer, false);
	return !also_from_outside;
}

static bool claim_comparator(int cpu, volatile struct hpet_comparator *comparator)
{
	const u32 needed = HPET_TN_64BIT_CAP | HPET_TN_FSB_CAP;

	if ((comparator->config & needed) != needed || cpu_apic_id[cpu] > LAST_XAPIC_ID)
		return false;
	comparator->config = 0;
	comparator->high = per_cpu(nmi_timer, cpu).high = NEVER_HIGH;
	comparator->message = APIC_NMI;
	comparator->address = MSI_ADDRESS(cpu_apic_id[cpu]);
	comparator->config = HPET_TN_FSB | HPET_TN_ENABLE;
	per_cpu(nmi_timer, cpu).comparator = comparator;
	return true;
}

int nmi_hpet_init(void)
{
	u32 comparators;
	int cpus = 0;

	if (!hpet)
		return 0;
	hpet_khz = scale(hpet_hz, 1, 1000);
	shortest_wait = scale(MIN_DELTA_NS, hpet_khz, NSEC_PER_MSEC);
	irq_set_handler(VECTOR_EXTERNAL_NMI, external_nmi_interrupt);
	comparators = min((hpet->capabilities >> 8 & 0x1f) + 1, HPET_MAX_COMPARATORS);
	for (u32 i = 0; i < comparators && cpus < num_online_cpus(); i++)
		cpus += claim_comparator(cpus, &hpet->comparators[i]);
	return cpus;
}
