/*
 * How long to wait for another CPU, node or device before giving it up for dead. A plain deadline
 * will not do: the clock runs on while the host is suspended, and the other had no time to answer.
 * So the waiter looks up now and then, and a long absence counts as a short one.
 */
#ifndef LEGO_TIMEOUT_H
#define LEGO_TIMEOUT_H

#include <lego/clock.h>

#define TIMEOUT_STEPS 8

/* Start with all zeros. The wait begins at the first look. */
struct timeout {
	u64 waited, checked_at;
};

static inline u64 timeout_step(u64 limit_ms)
{
	return limit_ms * clock_info.khz / TIMEOUT_STEPS;
}

static inline bool timeout_expired(struct timeout *timeout, u64 limit_ms)
{
	u64 now = clock_ticks(), step = timeout_step(limit_ms);

	if (timeout->checked_at && now > timeout->checked_at)
		timeout->waited += min(now - timeout->checked_at, step);
	timeout->checked_at = now;
	return timeout->waited >= TIMEOUT_STEPS * step;
}

/* When a waiter that sleeps must look again. */
static inline u64 timeout_next_check(const struct timeout *timeout, u64 limit_ms)
{
	return timeout->checked_at + timeout_step(limit_ms);
}

/* As wait_event_deadline(), for this many milliseconds. */
#define wait_event_timeout(queue, condition, limit_ms)                                          \
	({                                                                                      \
		struct timeout timeout__ = { 0 };                                               \
		bool done__ = false;                                                            \
                                                                                                \
		while (!done__ && !timeout_expired(&timeout__, limit_ms))                       \
			done__ = wait_event_deadline(queue, condition,                          \
						     timeout_next_check(&timeout__, limit_ms)); \
		done__;                                                                         \
	})

#endif
