#include <math.h>

#include "bend.h"

#define MAX_STEPS (1 << 17)
#define MIN_STEP_NS 20000
#define MIN_WANDER 1e-6

void bend_begin(struct clock_bend *bend, double first, double last)
{
	bend->first = first;
	bend->step = fmax((last - first) / MAX_STEPS, MIN_STEP_NS);
	bend->count = fmax(last - first, 0) / bend->step + 2;
	bend->knots = resize(NULL, bend->count * sizeof(*bend->knots));
	for (size_t i = 0; i < bend->count; i++)
		bend->knots[i] = (struct bend_knot){ -INFINITY, INFINITY };
}

static void narrow(struct bend_knot *knot, double low, double high)
{
	knot->low = max(knot->low, low);
	knot->high = min(knot->high, high);
}

/* It binds the knots on both sides, and so every time between them. */
void bend_limit(struct clock_bend *bend, double time, double earliest, double latest)
{
	double part;
	struct bend_knot *knot = bend_find(bend, time, &part);

	narrow(knot, earliest - time, latest - time);
	narrow(knot + 1, earliest - time, latest - time);
}

/* Carries the limits to all later knots, and returns the least room at any knot. */
static double room_with(const struct clock_bend *bend, double wander)
{
	struct bend_knot reach = bend->knots[0];
	double slack = wander * bend->step, room = INFINITY;

	for (size_t i = 0; i < bend->count; i++) {
		narrow(&reach, bend->knots[i].low, bend->knots[i].high);
		room = min(room, (reach.high - reach.low) / 2);
		reach = (struct bend_knot){ reach.low - slack, reach.high + slack };
	}
	return room;
}

static void spread_limits(struct clock_bend *bend, double wander)
{
	struct bend_knot *knots = bend->knots;
	double slack = wander * bend->step;

	for (size_t i = 1; i < bend->count; i++)
		narrow(&knots[i], knots[i - 1].low - slack, knots[i - 1].high + slack);
	for (size_t i = bend->count - 1; i; i--)
		narrow(&knots[i - 1], knots[i].low - slack, knots[i].high + slack);
}

void bend_finish(struct clock_bend *bend, struct clock_fit *fit)
{
	double wander = MIN_WANDER;

	while (wander < CLOCK_MAX_DRIFT && room_with(bend, wander) < CLOCK_ROUNDING_NS)
		wander *= 2;
	if (wander >= CLOCK_MAX_DRIFT) {
		free(bend->knots);
		bend->knots = NULL;
		return;
	}
	/* The least rate that explains the messages would leave some of them no time on the link. */
	wander *= 2;
	spread_limits(bend, wander);
	fit->room = room_with(bend, wander);
	fit->slope_error = wander;
	fit->error = 0;
	for (size_t i = 0; i < bend->count; i++)
		fit->error = max(fit->error, (bend->knots[i].high - bend->knots[i].low) / 2);
	/* A limit holds at its message's time, which is up to a step from the knot. */
	fit->error += wander * bend->step + CLOCK_ROUNDING_NS;
}
