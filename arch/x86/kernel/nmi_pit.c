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

#define NO_CPU (-1)
#define MIN_COUNT 12ULL /* 10 us, for the interrupted code to move on */

struct pit_user {
	u64 deadline;	    /* written by its own CPU; 0 if stopped */
	u64 late_nmi_until; /* a shot that was called off may have left all the same */
};

static volatile struct pit_user users[CONFIG_NR_CPUS];

static u32 reprogram_requests; /* atomic; whoever raises it from 0 owns the PIT and the next two */
static volatile int target = NO_CPU;
static u64 target_deadline;
static bool pit_has_fired; /* atomic */

static void program_pit(void)
{
	bool fired = __atomic_exchange_n(&pit_has_fired, false, __ATOMIC_SEQ_CST);
	int cpu, next = NO_CPU;
	u64 earliest = U64_MAX, count;

	for_each_cpu(cpu, online_cpus) {
		u64 deadline = users[cpu].deadline;

		if (deadline && deadline < earliest) {
			earliest = deadline;
			next = cpu;
		}
	}
	if (!fired && next == target && earliest == target_deadline)
		return;
	target_deadline = earliest;
	if (next != target) {
		if (target != NO_CPU)
			users[target].late_nmi_until = deadline_in_ms(LATE_NMI_MS);
		target = next;
		if (next == NO_CPU)
			ioapic_mask_isa(PIT_IRQ);
		else
			ioapic_route_isa(PIT_IRQ, next, APIC_NMI);
	}
	if (next == NO_CPU)
		return;
	/* A far deadline takes several shots. */
	count = scale(max((s64)(earliest - clock_ticks()), 0LL), PIT_HZ, clock_info.khz * 1000);
	pit_start(clamp(count + count / 1024 + 1, MIN_COUNT, (u64)PIT_MAX_COUNT));
}

/* Never waits: if somebody is aiming, even the code that this NMI cut into, they aim once more. */
static void request_reprogram(void)
{
	u32 served = 1;

	if (__atomic_fetch_add(&reprogram_requests, 1, __ATOMIC_SEQ_CST))
		return;
	do
		program_pit();
	while ((served = __atomic_sub_fetch(&reprogram_requests, served, __ATOMIC_SEQ_CST)));
}

void nmi_pit_start(u64 deadline)
{
	users[smp_processor_id()].deadline = deadline;
	request_reprogram();
}

void nmi_pit_stop(void)
{
	nmi_pit_start(0);
}

bool nmi_pit_handle(struct pt_regs *regs)
{
	volatile struct pit_user *self = &users[smp_processor_id()];

	if (target != smp_processor_id() && clock_passed(self->late_nmi_until))
		return false;
	WRITE_ONCE(pit_has_fired, true);
	if (self->deadline && clock_passed(self->deadline)) {
		self->deadline = 0;
		nmi_timer_expired(regs);
	}
	if (READ_ONCE(pit_has_fired))
		request_reprogram();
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
