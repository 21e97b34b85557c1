#include <math.h>

#include <lib/sort.h>

#include "clock.h"

#define SEARCH_STEPS 200

/* The points of `above` are kept upside down, so that both sides are upper hulls. */

static int compare_points(const void *a, const void *b)
{
	const struct clock_point *left = a, *right = b;

	return COMPARE(left->x, right->x) ?: COMPARE(left->y, right->y);
}

static bool lies_under(struct clock_point from, struct clock_point middle, struct clock_point to)
{
	return (middle.y - from.y) * (to.x - from.x) <= (to.y - from.y) * (middle.x - from.x);
}

static void keep_hull(struct clock_side *side)
{
	struct clock_point *points = side->points;
	size_t kept = 0;

	if (points)
		qsort(points, side->count, sizeof(*points), compare_points);
	for (size_t i = 0; i < side->count; i++) {
		while (kept >= 2 && lies_under(points[kept - 2], points[kept - 1], points[i]))
			kept--;
		points[kept++] = points[i];
	}
	side->count = kept;
}

static void add_point(struct clock_side *side, double x, double y)
{
	struct clock_point point = { x, y };

	/* Points come almost in order, so most can be dropped with no sort. */
	for (; side->count >= 2; side->count--) {
		struct clock_point from = side->points[side->count - 2],
				   middle = side->points[side->count - 1];

		if (from.x >= middle.x || middle.x > x || !lies_under(from, middle, point))
			break;
	}
	if (side->count == side->capacity) {
		keep_hull(side);
		side->capacity = 2 * side->count + 1024;
		side->points = resize(side->points, side->capacity * sizeof(*side->points));
	}
	side->points[side->count++] = point;
	side->messages++;
}

void clock_add_request(struct clock_bounds *bounds, double sent, double x)
{
	add_point(&bounds->below, x, sent - x);
}

void clock_add_reply(struct clock_bounds *bounds, double x, double received)
{
	add_point(&bounds->above, x, x - received);
}

static double lowest_offset_over(const struct clock_side *side, double slope)
{
	double offset = -INFINITY;

	for (size_t i = 0; i < side->count; i++)
		offset = fmax(offset, side->points[i].y - slope * side->points[i].x);
	return offset;
}

/* Half the range of offsets that this slope allows. Concave in the slope. */
static double room_at(const struct clock_bounds *bounds, double slope)
{
	return -(lowest_offset_over(&bounds->above, -slope) +
		 lowest_offset_over(&bounds->below, slope)) /
	       2;
}

double clock_offset_at_slope(const struct clock_bounds *bounds, double slope)
{
	return lowest_offset_over(&bounds->below, slope) + room_at(bounds, slope);
}

static double roomiest_slope(const struct clock_bounds *bounds)
{
	double low = -CLOCK_MAX_DRIFT, high = CLOCK_MAX_DRIFT;

	for (int step = 0; step < SEARCH_STEPS; step++) {
		double third = (high - low) / 3;

		if (room_at(bounds, low + third) < room_at(bounds, high - third))
			low += third;
		else
			high -= third;
	}
	return low;
}

/* The last slope that is possible, on the way from `inside` to `limit`. */
static double furthest_slope(const struct clock_bounds *bounds, double inside, double limit)
{
	for (int step = 0; step < SEARCH_STEPS; step++) {
		double middle = (inside + limit) / 2;

		if (room_at(bounds, middle) >= 0)
			inside = middle;
		else
			limit = middle;
	}
	return limit;
}

static void take_in(const struct clock_side *side, double *first, double *last)
{
	*first = fmin(*first, side->points[0].x);
	*last = fmax(*last, side->points[side->count - 1].x);
}

/* Outside the messages, the possible lines that stray furthest are the steepest, either way. */
static void bound_error(const struct clock_bounds *bounds, double first, double last,
			struct clock_fit *fit)
{
	take_in(&bounds->below, &first, &last);
	take_in(&bounds->above, &first, &last);
	fit->first = first;
	fit->last = last;
	for (int sign = -1; sign <= 1; sign += 2) {
		double slope = furthest_slope(bounds, fit->slope, sign * CLOCK_MAX_DRIFT);
		double tilt = slope - fit->slope;
		double shift = clock_offset_at_slope(bounds, slope) - fit->offset;
		double worst = fmax(fabs(shift + tilt * first), fabs(shift + tilt * last));

		fit->error =
			fmax(fit->error, worst + fabs(room_at(bounds, slope)) + CLOCK_ROUNDING_NS);
		fit->slope_error = fmax(fit->slope_error, fabs(tilt));
	}
}

bool clock_fit(struct clock_bounds *bounds, double first, double last, struct clock_fit *fit)
{
	double slope;

	if (!bounds->below.count || !bounds->above.count)
		return false;
	keep_hull(&bounds->below);
	keep_hull(&bounds->above);
	slope = roomiest_slope(bounds);
	*fit = (struct clock_fit){ .offset = clock_offset_at_slope(bounds, slope),
				   .slope = slope,
				   .room = room_at(bounds, slope) };
	bound_error(bounds, first, last, fit);
	return true;
}
