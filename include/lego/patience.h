/*
 * How long to wait for another CPU, node or device before giving it up for dead. A plain deadline
 * will not do: the clock runs on while the host is suspended, and the other had no time to answer.
 * So the waiter looks up now and then, and a long absence counts as a short one.
 */
#ifndef LEGO_PATIENCE_H
#define LEGO_PATIENCE_H

#include <lego/clock.h>

#define PATIENCE_STEPS 8

/* Start with all zeros. The wait begins at the first look. */
struct patience {
	u64 waited, looked_at;
};

static inline u64 patience_step(u64 limit_ms)
{
	return limit_ms * clock_info.khz / PATIENCE_STEPS;
}

static inline bool out_of_patience(struct patience *patience, u64 limit_ms)
{
	u64 now = clock_ticks(), step = patience_step(limit_ms);

	if (patience->looked_at && now > patience->looked_at)
		patience->waited += min(now - patience->looked_at, step);
	patience->looked_at = now;
	return patience->waited >= PATIENCE_STEPS * step;
}

/* When a waiter that sleeps must look again. */
static inline u64 patience_next_look(const struct patience *patience, u64 limit_ms)
{
	return patience->looked_at + patience_step(limit_ms);
}

/* As wait_event_deadline(), for this many milliseconds of patience. */
#define wait_event_patiently(queue, condition, limit_ms)                                         \
	({                                                                                       \
		struct patience patience__ = { 0 };                                              \
		bool came__ = false;                                                             \
                                                                                                 \
		while (!came__ && !out_of_patience(&patience__, limit_ms))                       \
			came__ = wait_event_deadline(queue, condition,                           \
						     patience_next_look(&patience__, limit_ms)); \
		came__;                                                                          \
	})

#endif
