/*
 * CPUs without a comparator of the HPET share the PIT. It is always set for the earliest of their
 * deadlines, and the I/O APIC sends its interrupt to that CPU as an NMI. Whoever gets the NMI, or
 * changes a deadline, aims it again.
 */
#include <asm/apic.h>
#include <asm/pit.h>
#include <lego/clock.h>
#include <lego/panic.h>
#include <lego/smp.h>

#include "nmi_sources.h"

#define NOBODY (-1)
#define SHORTEST_COUNT 12ULL /* 10 us, for the interrupted code to move on */

struct pit_user {
	u64 deadline;	  /* written by its own CPU; 0 if stopped */
	u64 echoes_until; /* a shot that was called off may have left all the same */
	bool aiming;	  /* own CPU: it holds the lock or waits for it, so its NMI must not */
	bool shot;	  /* own CPU: an NMI has come since it last aimed */
};

static volatile struct pit_user users[CONFIG_NR_CPUS];

/* Not a spinlock, which has probes and may nap. It guards the PIT, its route and the next two. */
static bool pit_locked;
static volatile int target = NOBODY;
static u64 target_deadline;

static void aim(bool force)
{
	int cpu, next = NOBODY;
	u64 earliest = U64_MAX, count;

	for_each_cpu(cpu, online_cpus) {
		u64 deadline = users[cpu].deadline;

		if (deadline && deadline < earliest) {
			earliest = deadline;
			next = cpu;
		}
	}
	if (!force && next == target && earliest == target_deadline)
		return;
	target_deadline = earliest;
	if (next != target) {
		if (target != NOBODY)
			users[target].echoes_until = deadline_in_ms(LATEST_ECHO_MS);
		target = next;
		if (next == NOBODY)
			ioapic_mask_isa(PIT_IRQ);
		else
			ioapic_route_isa(PIT_IRQ, next, APIC_NMI);
	}
	if (next == NOBODY)
		return;
	/* A far deadline takes several shots. */
	count = scale(max((s64)(earliest - clock_ticks()), 0LL), PIT_HZ, clock_info.khz * 1000);
	pit_start(clamp(count + count / 1024 + 1, SHORTEST_COUNT, (u64)PIT_MAX_COUNT));
}

static void lock_and_aim(volatile struct pit_user *self)
{
	do {
		bool shot;

		self->aiming = true;
		while (__atomic_exchange_n(&pit_locked, true, __ATOMIC_ACQUIRE)) {
			/* A panic may have stopped the holder. */
			if (panic_in_progress())
				return;
			cpu_relax();
		}
		shot = __atomic_exchange_n(&self->shot, false, __ATOMIC_RELAXED);
		aim(shot && target == smp_processor_id());
		__atomic_store_n(&pit_locked, false, __ATOMIC_RELEASE);
		self->aiming = false;
	} while (self->shot);
}

void nmi_pit_start(u64 deadline)
{
	volatile struct pit_user *self = &users[smp_processor_id()];

	self->deadline = deadline;
	lock_and_aim(self);
}

void nmi_pit_stop(void)
{
	nmi_pit_start(0);
}

bool nmi_pit_handle(struct pt_regs *regs)
{
	volatile struct pit_user *self = &users[smp_processor_id()];

	if (target != smp_processor_id() && clock_passed(self->echoes_until))
		return false;
	self->shot = true;
	if (self->aiming)
		return true;
	if (self->deadline && clock_passed(self->deadline)) {
		self->deadline = 0;
		nmi_timer_expired(regs);
	}
	if (self->shot)
		lock_and_aim(self);
	return true;
}

bool nmi_pit_reaches(int cpu)
{
	u32 before = pit_read();

	ndelay(5 * NSEC_PER_USEC);
	return pit_read() != before && ioapic_reaches(PIT_IRQ, cpu);
}
