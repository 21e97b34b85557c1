/*
 * Tells observers what every spinlock, rwlock and mutex does. While none listens, a probe is one
 * flag test; without CONFIG_PROFILING_LOCK_PROBES it is nothing. To observe locks:
 *
 *	1. `select PROFILING_LOCK_PROBES` in the option's Kconfig entry;
 *	2. DEFINE_LOCK_OBSERVER(my_observer, .acquired = ..., .releasing = ...);
 *	3. lock_observer_switch(&my_observer, true) to start, and false to stop or pause.
 *
 * A lock's life is `acquired`, or `waiting` then `waited`; and later `releasing`. All but `waiting`
 * and `try_failed` run with the lock held, so in time order the holds of a lock never overlap,
 * except those of readers. Things that an observer must expect:
 *
 *  - It runs with preemption off, in a thread or an interrupt handler, and an interrupt can run it
 *    again in the middle. It must not take a lock, sleep, wake a thread or print.
 *  - Spinlocks and rwlocks are released on the CPU that took them, but a run queue's lock by the
 *    next thread. A mutex is released by the thread that took it, on any CPU.
 *  - Observers are called in the order of their names.
 *  - Around a switch on or off, it sees parts of sequences, and a last call can still be running.
 */
#ifndef LEGO_LOCK_PROBE_H
#define LEGO_LOCK_PROBE_H

#include <asm/percpu.h>
#include <lego/registry.h>
#include <lego/spin_wait.h>

enum lock_type {
	LOCK_SPIN,
	LOCK_MUTEX,
	LOCK_READ,
	LOCK_WRITE,
	NR_LOCK_TYPES
};

/* Start with all zeros. */
struct lock_wait {
	struct spin_wait spin; /* spin.spins counts the turns, a mutex's too */
	u64 sleeps;
	u64 since, until; /* ticks; `since` stays 0 if nobody listened when the wait began */
};

/* The stack frame of the lock function. Only good during the call. */
struct lock_frame {
	const struct lock_frame *outer;
	unsigned long return_address;
};

/* Each is optional. An observer with only `waiting` and `waited` costs free locks nothing. */
struct lock_calls {
	/* Took the lock at the first attempt; a try-lock too. */
	void (*acquired)(void *lock, enum lock_type type, const struct lock_frame *frame);
	/* Found it taken, and starts to wait. */
	void (*waiting)(void *lock, enum lock_type type, const struct lock_frame *frame);
	/* Took it after that wait. `acquired` is not called as well. */
	void (*waited)(void *lock, enum lock_type type, const struct lock_frame *frame,
		       const struct lock_wait *wait);
	void (*try_failed)(void *lock, enum lock_type type, const struct lock_frame *frame);
	void (*releasing)(void *lock, enum lock_type type);
};

#ifdef CONFIG_PROFILING_LOCK_PROBES

struct lock_observer {
	struct lock_calls calls;
	bool on;
};

#define DEFINE_LOCK_OBSERVER(name, ...)                                  \
	static struct lock_observer name = { .calls = { __VA_ARGS__ } }; \
	REGISTER(lock_observer, name, name)

/* Only from a kpctl verb or a profiler's callback: they run one at a time. */
void lock_observer_switch(struct lock_observer *observer, bool on);

/*
 * The return address in the code that asked for the lock: the innermost one outside
 * in_lock_text(). 0 if the whole stack is the scheduler's.
 */
unsigned long lock_probe_caller(const struct lock_frame *frame);

/* The rest is for the locks themselves. */

extern struct lock_calls profile_lock_calls;

#define lock_probe_of(event) READ_ONCE(profile_lock_calls.event)

#else

#define lock_probe_of(event) ((__typeof__(((struct lock_calls *)0)->event))NULL)

#endif

#define lock_probe(event, ...)                              \
	do {                                                \
		__auto_type probe__ = lock_probe_of(event); \
                                                            \
		if (unlikely(probe__))                      \
			probe__(__VA_ARGS__);               \
	} while (0)

/*
 * With lock statistics, each lock starts with a word from which a holder can tell how long others
 * have waited. Its low bits count the waiters; the rest is the sum of the times when waits ended,
 * less the sum of those when they began.
 */
#ifdef CONFIG_PROFILING_LOCKS
#define LOCK_WAITERS_FIELD u64 profile_waiters;
#else
#define LOCK_WAITERS_FIELD
#endif
#define LOCK_WAITER_BITS 12

static __always_inline u64 *lock_waiters(void *lock)
{
	return lock;
}

/* All waiting so far, in ticks << LOCK_WAITER_BITS. It wraps, so only differences mean anything. */
static __always_inline u64 lock_waited_until(u64 word, u64 now)
{
	u64 waiters = word & ((1 << LOCK_WAITER_BITS) - 1);

	return word - waiters + (waiters * now << LOCK_WAITER_BITS);
}

/* What the lock profiler remembers from an acquisition until the release. */
struct lock_hold {
	void *lock;
	struct lockstat_row *row;
	u64 key; /* the row's, until it is evicted */
	u64 since, waiters;
	u64 rpc_mark; /* a mutex's: the RPCs that its thread had sent; else `since`, once it sent one */
};

/* Marks the locks that are held across this RPC. */
#ifdef CONFIG_PROFILING_LOCKS
void lockstat_rpc_sent(void);

#define lock_probe_rpc()                                \
	do {                                            \
		if (unlikely(lock_probe_of(releasing))) \
			lockstat_rpc_sent();            \
	} while (0)
#else
#define lock_probe_rpc() ((void)0)
#endif

#define this_lock_frame() ((const struct lock_frame *)__builtin_frame_address(0))

static __always_inline void lock_probe_wait_begin(void *lock, enum lock_type type,
						  const struct lock_frame *frame,
						  struct lock_wait *wait)
{
	if (!lock_probe_of(waiting) && !lock_probe_of(waited))
		return;
	wait->since = clock_ticks();
	if (IS_ENABLED(CONFIG_PROFILING_LOCKS))
		__atomic_fetch_add(lock_waiters(lock), 1 - (wait->since << LOCK_WAITER_BITS),
				   __ATOMIC_RELAXED);
	lock_probe(waiting, lock, type, frame);
}

static __always_inline void lock_probe_wait_end(void *lock, enum lock_type type,
						const struct lock_frame *frame,
						struct lock_wait *wait)
{
	if (!IS_ENABLED(CONFIG_PROFILING_LOCK_PROBES) || !wait->since)
		return;
	/* A sleeper may wake on a CPU whose clock is behind. */
	wait->until = max(clock_ticks(), wait->since);
	if (IS_ENABLED(CONFIG_PROFILING_LOCKS))
		__atomic_fetch_add(lock_waiters(lock), (wait->until << LOCK_WAITER_BITS) - 1,
				   __ATOMIC_RELAXED);
	lock_probe(waited, lock, type, frame, wait);
}

#endif
