/*
 * Bends the line of clock.h where no straight one keeps within all bounds. Each message limits how
 * far the true time lies from the line there, and the limit loosens with distance, at the rate at
 * which the clock can wander. The bend is the middle of what is left.
 */
#ifndef TRACE_BEND_H
#define TRACE_BEND_H

#include "clock.h"

struct bend_knot {
	double low, high; /* what may be added to the line's time */
};

/* Times are those that the line gives. With no knots, nothing is bent. */
struct clock_bend {
	double first, step;
	size_t count;
	struct bend_knot *knots;
};

void bend_begin(struct clock_bend *bend, double first, double last);

/* At this time of the line, the true one is from `earliest` to `latest`. */
void bend_limit(struct clock_bend *bend, double time, double earliest, double latest);

/* Sets the fit's errors and room; or, if no bend keeps within the limits either, drops the knots. */
void bend_finish(struct clock_bend *bend, struct clock_fit *fit);

/* The knot before this time, and how far it is on the way to the next. */
static inline struct bend_knot *bend_find(const struct clock_bend *bend, double time, double *part)
{
	double place = clamp((time - bend->first) / bend->step, 0.0, bend->count - 1.0);
	size_t index = min((size_t)place, bend->count - 2);

	*part = place - index;
	return &bend->knots[index];
}

/* What to add to the line's time. */
static inline double bend_at(const struct clock_bend *bend, double time)
{
	const struct bend_knot *knot;
	double part;

	if (likely(!bend->knots))
		return 0;
	knot = bend_find(bend, time, &part);
	return ((knot[0].low + knot[0].high) * (1 - part) + (knot[1].low + knot[1].high) * part) /
	       2;
}

#endif
