#include <asm/copy_page.h>
#include <lego/node.h>
#include <lego/param.h>
#include <lego/sched.h>
#include <lego/spin_wait.h>
#include <lego/timer.h>

#define FIRST_NAP_NS (50 * NSEC_PER_USEC)
#define MAX_NAP_NS NSEC_PER_MSEC
#define FAILED_SPIN_WINDOW 16
#define SPINS_PER_FULL_TRY 64
#define FULL_TRIES 4
#define SKIPS_PER_NAP 64
#define LINGER_MS 1000
#define SHARED_CORE_LINGER_MS 20
#define BUSY_PER_STALL 20
#define MAX_BUSY_MS 200
#define DEBT_PER_STALL 3
#define MAX_DEBT_MS 30
#define BACKOFF_MS 400

u64 spin_clock_mask = 63;

DEFINE_PER_CPU(u64, spins_given_up);
static DEFINE_PER_CPU(u64, failed_spins);
static DEFINE_PER_CPU(u64, last_failed_spin);
static u64 linger_ticks, host_slice_ticks = U64_MAX, host_busy_until;
static u64 debt_paid_at, backoff_until; /* hints, which any CPU may write */
static u64 spin_ns = 60 * NSEC_PER_USEC;
static u64 spin_ticks = U64_MAX; /* until there is a timer to end a nap */

DEFINE_BOOT_PARAM(spin_ns, "spin_ns", &spin_ns, 0, NSEC_PER_SEC,
		  "how long a waiting CPU spins before it halts");

void spin_wait_init(void)
{
	spin_ticks = ns_to_ticks(spin_ns);
	linger_ticks = (host_shares_cores() ? SHARED_CORE_LINGER_MS : LINGER_MS) * clock_info.khz;
	if (host_shares_cores())
		host_slice_ticks = ns_to_ticks(HOST_SLICE_NS);
	/* One turn can stand for many; see spin_skip(). */
	if (simulated())
		spin_clock_mask = 0;
	relax_with_pause = this_node.accelerator != ACCELERATOR_TCG;
	copy_page_unrolled = !relax_with_pause && !simulated();
}

bool spin_wait_check_clock(struct spin_wait *wait)
{
	u64 now = clock_ticks();

	if (!wait->since)
		wait->since = now;
	if (!wait->expired && now - wait->since >= spin_ticks) {
		wait->expired = true;
		this_cpu_inc(spins_given_up);
	}
	return !wait->expired;
}

/*
 * Each absence adds to a debt that time pays off. So it mounts only on a CPU that loses over a third
 * of its time: that one shares a core with another busy thread, and must not linger in its way.
 */
void host_note_stall(u64 ticks)
{
	u64 now, until;

	if ((s64)ticks < 0 || ticks < host_slice_ticks)
		return;
	now = clock_ticks();
	until = min(now + BUSY_PER_STALL * ticks, deadline_in_ms(MAX_BUSY_MS));
	WRITE_ONCE(host_busy_until, max(until, READ_ONCE(host_busy_until)));
	until = max(now - ticks, READ_ONCE(debt_paid_at)) + DEBT_PER_STALL * ticks;
	if (until > deadline_in_ms(MAX_DEBT_MS)) {
		WRITE_ONCE(backoff_until, deadline_in_ms(BACKOFF_MS));
		until = 0;
	}
	WRITE_ONCE(debt_paid_at, until);
}

bool host_is_busy(void)
{
	return !clock_passed(READ_ONCE(host_busy_until));
}

/*
 * Waking another node is dear, so this spin is long enough to outlast a timer interrupt there.
 * When spin after spin ends in vain, the peer probably needs this host core, so spin much less.
 * Now and then a full spin finds out whether the two can run side by side again.
 */
bool spin_for_peer_check(struct spin_wait *wait)
{
	u64 now = clock_ticks(), failed = this_cpu_read(failed_spins);
	bool recent = now - this_cpu_read(last_failed_spin) < FAILED_SPIN_WINDOW * spin_ticks;
	bool full_spin = !recent || failed % SPINS_PER_FULL_TRY < FULL_TRIES;

	if (cpu_has_waiting_thread() && !wait->keeps_cpu) {
		wait->checked_at = 0;
		return false;
	}
	wait->since = wait->since ?: now;
	if (!simulated()) {
		host_note_stall(now - (wait->checked_at ?: now));
		wait->checked_at = now;
	}
	if (wait->lingers && now - wait->since < linger_ticks && now >= READ_ONCE(backoff_until))
		return true;
	if (now - wait->since < (full_spin ? 3 * spin_ticks : spin_ticks / 8))
		return true;
	wait->checked_at = 0;
	this_cpu_write(failed_spins, recent ? failed + 1 : 1);
	this_cpu_write(last_failed_spin, now);
	this_cpu_inc(spins_given_up);
	return false;
}

#ifdef CONFIG_SIMULATION
/* Soon enough for the spin to end about when it would have. */
u64 spin_skip_limit(struct spin_wait *wait)
{
	u64 now = READ_ONCE(sim_now);

	wait->skips = true;
	return now + max(spin_ticks, (now - (wait->since ?: now)) / 4);
}

struct wanted_value {
	const u64 *word;
	u64 value;
};

static bool has_value(const void *argument)
{
	const struct wanted_value *wanted = argument;

	return *wanted->word == wanted->value;
}

bool spin_until_equal(const u64 *word, u64 value)
{
	struct wanted_value wanted = { word, value };
	u64 deadline = deadline_in_ms(SPIN_DEADLINE_MS);

	while (READ_ONCE(*word) != value) {
		if (clock_passed(deadline))
			return false;
		sim_wait(NULL, has_value, &wanted, deadline);
	}
	return true;
}
#endif

/* Naps grow with the wait. 0 means that the deadline has passed. */
static u64 nap_ticks(struct spin_wait *wait)
{
	s64 waited = clock_ticks() - wait->since;

	if (timeout_expired(&wait->timeout, SPIN_DEADLINE_MS))
		return 0;
	return clamp(waited / 4, (s64)ns_to_ticks(FIRST_NAP_NS), (s64)ns_to_ticks(MAX_NAP_NS));
}

bool spin_wait_nap(struct spin_wait *wait)
{
	u64 ticks = nap_ticks(wait);
	unsigned long flags;

	/* With no condition to watch, a long simulated spin looks less and less often. */
	if (simulated() && !wait->skips)
		sim_wait(NULL, NULL, NULL, clock_ticks() + ticks / SKIPS_PER_NAP);
	local_irq_save(flags);
	cpu_nap(ticks, flags);
	local_irq_restore(flags);
	return ticks;
}

bool nap_until_equal(const u64 *word, u64 value, bool *napping)
{
	struct timeout timeout = { 0 };

	local_irq_disable();
	WRITE_ONCE(*napping, true);
	smp_mb();
	while (READ_ONCE(*word) != value && !timeout_expired(&timeout, SPIN_DEADLINE_MS)) {
		cpu_nap(100 * clock_info.khz, true);
		/* Where a nap does nothing, interrupts must still get through. */
		asm volatile("sti; nop" ::: "memory");
		/* The writer may be waiting for a thread that wants this CPU. */
		preempt_if_possible();
		asm volatile("cli" ::: "memory");
	}
	WRITE_ONCE(*napping, false);
	local_irq_enable();
	return READ_ONCE(*word) == value;
}
