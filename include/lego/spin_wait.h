/*
 * Waiting for another CPU without sleeping. A virtual CPU that spins may occupy the very host core
 * that the other one needs, so spin only briefly, then halt in short naps.
 */
#ifndef LEGO_SPIN_WAIT_H
#define LEGO_SPIN_WAIT_H

#include <asm/percpu.h>
#include <lego/timeout.h>

/* No CPU keeps another waiting this long unless the kernel is broken. */
#define SPIN_DEADLINE_MS 20000

/* A virtual CPU that stands still for this long has lost its core to something else. */
#define HOST_SLICE_NS (500 * NSEC_PER_USEC)

/* Start with all zeros. */
struct spin_wait {
	u64 spins;
	u64 since;
	u64 checked_at;
	bool expired;
	bool lingers;	/* for spin_for_peer(): more work is likely to come */
	bool keeps_cpu; /* for the same: it does not give way to other threads */
	bool skips;	/* see spin_skip() */
	struct timeout timeout;
};

/* A spin looks at the clock when these bits of its count are zero. */
extern u64 spin_clock_mask;

/* Waits that outlasted their spin. */
DECLARE_PER_CPU(u64, spins_given_up);

bool spin_wait_check_clock(struct spin_wait *wait);

/* One turn of a spin. False once it is better to halt or sleep. */
static __always_inline bool spin_briefly(struct spin_wait *wait)
{
	cpu_relax();
	return ++wait->spins & spin_clock_mask ? !wait->expired : spin_wait_check_clock(wait);
}

bool spin_for_peer_check(struct spin_wait *wait);

/* The same for a thread that can sleep until another node answers. It gives way to other threads. */
static __always_inline bool spin_for_peer(struct spin_wait *wait)
{
	cpu_relax();
	return ++wait->spins & spin_clock_mask || spin_for_peer_check(wait);
}

/* A wait has seen a virtual CPU stand still for so many ticks. */
void host_note_stall(u64 ticks);

/* Whether one has lost its core lately. */
bool host_is_busy(void);

/* When the peer has answered: perhaps it could only because the host gave it our core. */
static __always_inline void spin_for_peer_end(const struct spin_wait *wait)
{
	if (wait->checked_at)
		host_note_stall(clock_ticks() - wait->checked_at);
}

/* Gives the host core away for a moment. False once SPIN_DEADLINE_MS has passed. */
bool spin_wait_nap(struct spin_wait *wait);

/* One turn of a wait, in any context. False once SPIN_DEADLINE_MS has passed. */
static __always_inline bool spin_or_nap(struct spin_wait *wait)
{
	return spin_briefly(wait) || spin_wait_nap(wait);
}

u64 spin_skip_limit(struct spin_wait *wait);

/*
 * For the end of a turn. On a simulated machine, leaves out the turns in which the condition would
 * stay false, as they are dear on the host; see sim_wait(). Their time passes all the same.
 */
static __always_inline void spin_skip(struct spin_wait *wait, struct sim_watchers *watchers,
				      sim_condition_t *condition, const void *argument)
{
	if (simulated())
		sim_wait(watchers, condition, argument, spin_skip_limit(wait));
}

bool spin_until_equal(const u64 *word, u64 value);
bool nap_until_equal(const u64 *word, u64 value, bool *napping);

/*
 * A wait that ends the moment the word has the value, provided that the writer, after a full
 * barrier, sends VECTOR_END_NAP if it sees *napping. Needs interrupts on. False at the deadline.
 */
static __always_inline bool wait_until_equal(const u64 *word, u64 value, bool *napping)
{
	struct spin_wait wait = { 0 };

	if (simulated())
		return spin_until_equal(word, value);
	while (READ_ONCE(*word) != value)
		if (!spin_briefly(&wait))
			return nap_until_equal(word, value, napping);
	return true;
}

void spin_wait_init(void);

#endif
