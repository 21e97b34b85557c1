#include "lanes.h"

/* Whether it can be taken before the stretch's turns. */
static bool may_come_early(const struct stretch *stretch, const struct event *event)
{
	return event->kind == PAGE_NEW || event->kind == PAGE_OWNER || event->kind == PAGE_THREAD ||
	       (!stretch->nr_turns && event->kind != PAGE_TIME && event->kind != PAGE_COUNTS);
}

static void add_turn(struct stretch *stretch, u32 step, u32 end)
{
	static u64 threads[MAX_LANES];
	static u32 last_turns[MAX_LANES];
	u32 number = ++stretch->nr_turns;
	int lane = 0;

	stretch->turns[number] = (struct turn){ step, end, stretch->nr_references, NO_TURN };
	stretch->nr_references += end - step;
	while (lane < stretch->nr_lanes && threads[lane] != stretch->thread && lane < MAX_LANES - 1)
		lane++;
	if (lane < stretch->nr_lanes) {
		stretch->turns[last_turns[lane]].next = number;
	} else {
		threads[stretch->nr_lanes++] = stretch->thread;
		stretch->first_turns[lane] = number;
	}
	last_turns[lane] = number;
}

bool stretch_next(struct stretch *stretch, const struct stream *chunk)
{
	static struct turn *turns;
	const struct event *event = stretch->events_end ?: chunk->events;

	if (event == chunk->events_end) {
		stretch->events_end = NULL;
		return false;
	}
	stretch->turns = turns = turns ?: reserve((MOST_STEPS + 1) * sizeof(*turns));
	stretch->events = event;
	stretch->nr_lanes = stretch->nr_turns = 0;
	do {
		u32 end = event + 1 < chunk->events_end ? event[1].step : chunk->nr_steps;

		if (event->kind == PAGE_THREAD || event->kind == PAGE_TIME)
			stretch->thread = event->number;
		if (event->step + 1 < end)
			add_turn(stretch, event->step + 1, end);
	} while (++event < chunk->events_end && may_come_early(stretch, event));
	stretch->events_end = event;
	return true;
}
