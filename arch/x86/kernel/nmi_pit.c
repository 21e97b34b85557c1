/*
 * CPUs without a comparator of the HPET share the PIT. It is always set for the earliest of their
 * deadlines, and the I/O APIC sends its interrupt to that CPU as an NMI. Whoever gets the NMI, or
 * changes a deadline, aims it again.
 */
#include <asm/apic.h>
#include <asm/pit.h>
#include <lego/clock.h>
#include <lego/node.h>
#include <lego/smp.h>

#include "nmi_sources.h"

#define NOBODY (-1)
#define SHORTEST_COUNT 12ULL /* 10 us, for the interrupted code to move on */

struct pit_user {
	u64 deadline;	  /* written by its own CPU; 0 if stopped */
	u64 echoes_until; /* a shot that was called off may have left all the same */
};

static volatile struct pit_user users[CONFIG_NR_CPUS];

static u32 aim_requests; /* atomic; whoever raises it from 0 owns the PIT and the next two */
static volatile int target = NOBODY;
static u64 target_deadline;
static bool shot_is_spent; /* atomic */

static void aim(void)
{
	bool spent = __atomic_exchange_n(&shot_is_spent, false, __ATOMIC_SEQ_CST);
	int cpu, next = NOBODY;
	u64 earliest = U64_MAX, count;

	for_each_cpu(cpu, online_cpus) {
		u64 deadline = users[cpu].deadline;

		if (deadline && deadline < earliest) {
			earliest = deadline;
			next = cpu;
		}
	}
	if (!spent && next == target && earliest == target_deadline)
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

/* Never waits: if somebody is aiming, even the code that this NMI cut into, they aim once more. */
static void request_aim(void)
{
	u32 served = 1;

	if (__atomic_fetch_add(&aim_requests, 1, __ATOMIC_SEQ_CST))
		return;
	do
		aim();
	while ((served = __atomic_sub_fetch(&aim_requests, served, __ATOMIC_SEQ_CST)));
}

void nmi_pit_start(u64 deadline)
{
	users[smp_processor_id()].deadline = deadline;
	request_aim();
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
	WRITE_ONCE(shot_is_spent, true);
	if (self->deadline && clock_passed(self->deadline)) {
		self->deadline = 0;
		nmi_timer_expired(regs);
	}
	if (READ_ONCE(shot_is_spent))
		request_aim();
	return true;
}

bool nmi_pit_reaches(int cpu)
{
	u32 before = pit_read();

	/* CPUs that take turns on the host would each hold up the samples of all the others. */
	if (oversubscribed(num_online_cpus()))
		return false;
	ndelay(5 * NSEC_PER_USEC);
	return pit_read() != before && ioapic_reaches(PIT_IRQ, cpu);
}
