/*
 * Fits one clock to another from messages alone. No message arrives before it was sent, so each one
 * bounds the difference between the clocks from one side. Of the straight lines that keep within
 * all bounds, the fit is the one with the most room; the others give its error.
 */
#ifndef TRACE_CLOCK_H
#define TRACE_CLOCK_H

#include "support.h"

/* No two clocks' rates, each as its node measured it, are taken to differ by more than this. */
#define CLOCK_MAX_DRIFT 0.01
#define CLOCK_ROUNDING_NS 1

/* The reference clock reads  x + offset + slope * x  when the other reads x. */
struct clock_fit {
	double offset, slope;
	double error, slope_error; /* the true line is no further off, if the clocks are steady */
	double first, last;	   /* the readings for which that holds */
	double room;		   /* negative if no line keeps within all bounds, by this much */
};

static inline double clock_on_line(const struct clock_fit *fit, double x)
{
	return x + fit->offset + fit->slope * x;
}

struct clock_point {
	double x, y;
};

/* Keeps only the convex hull of its points, so it stays small. */
struct clock_side {
	struct clock_point *points;
	size_t count, capacity;
	u64 messages;
};

/* Start with all zeros. */
struct clock_bounds {
	struct clock_side below, above;
};

/* A message to the other clock's node, and one from it. x is that clock's reading. */
void clock_add_request(struct clock_bounds *bounds, double sent, double x);
void clock_add_reply(struct clock_bounds *bounds, double x, double received);

/* The error holds for readings from `first` to `last`. False without a message each way. */
bool clock_fit(struct clock_bounds *bounds, double first, double last, struct clock_fit *fit);

/* The middle offset for a slope that is given. */
double clock_offset_at_slope(const struct clock_bounds *bounds, double slope);

#endif
