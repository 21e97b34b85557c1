/* The order in which a cache sees the references of a stretch. */
#include "state.h"

struct turn lanes[MAX_LANES], *lane;
int nr_lanes;

/* Of those with steps left; NULL if there is none. */
static struct turn *earliest_lane(void)
{
	const double *clocks = cache->timing.clocks;
	struct turn *first = NULL;

	for (int i = 0; i < nr_lanes; i++)
		if (lanes[i].step < lanes[i].end && (!first || clocks[i] < clocks[first - lanes]))
			first = &lanes[i];
	return first;
}

static void move_lane(u32 count)
{
	lane->step += count;
	lane->reference += count;
	cache->timing.references += count;
}

/* As on the simulated machine, a lane runs to the end of its turn; but a miss comes after all that is earlier. */
static void run_lane(const u32 *steps)
{
	const u32 *end = steps + lane->end;
	const u8 *quiet = cache->quiet;

	for (const u32 *step = steps + lane->step; step < end; step++) {
		struct page *page = &cache->pages[*step >> STEP_PAGE_SHIFT];

		if (likely(quiet[*step >> STEP_PAGE_SHIFT] >> (*step & STEP_WRITES) & 1))
			continue;
		move_lane(step - steps - lane->step);
		if (nr_lanes > 1) {
			timing_work(&cache->timing);
			if (!cache_hits(page) && earliest_lane() != lane)
				return;
		}
		cache_refer(page, *step, lane->reference);
		if (nr_lanes > 1 && !quiet[*step >> STEP_PAGE_SHIFT] && earliest_lane() != lane) {
			move_lane(1);
			return;
		}
	}
	move_lane(lane->end - lane->step);
}

static void run_lanes(const u32 *steps, const struct stretch *stretch)
{
	nr_lanes = stretch->nr_lanes;
	for (int i = 0; i < nr_lanes; i++)
		lanes[i] = stretch->turns[stretch->first_turns[i]];
	while ((lane = earliest_lane())) {
		cache->timing.lane = &cache->timing.clocks[lane - lanes];
		run_lane(steps);
		timing_work(&cache->timing);
		if (lane->step == lane->end && lane->next != NO_TURN)
			*lane = stretch->turns[lane->next];
	}
}

static void run_in_order(const u32 *steps, const struct stretch *stretch)
{
	nr_lanes = 1;
	lane = lanes;
	for (u32 i = 1; i <= stretch->nr_turns; i++) {
		*lane = stretch->turns[i];
		run_lane(steps);
	}
}

void run_stretch(const u32 *steps, const struct stretch *stretch)
{
	struct timing *timing = &cache->timing;
	bool has_lanes;

	for (const struct event *event = stretch->events; event < stretch->events_end; event++)
		cache_take_event(event);
	/* Threads that share a CPU are recorded in long slices, which say nothing of their order. */
	has_lanes = !cache->setting.keeps_order && stretch->nr_lanes > 1 && timing->threads > 1 &&
		    timing->threads <= machine.cpus;
	timing_begin_stretch(timing, has_lanes ? stretch->nr_lanes : 0);
	(has_lanes ? run_lanes : run_in_order)(steps, stretch);
	timing_end_stretch(timing, !cache->is_stopped);
}
