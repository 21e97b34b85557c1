/* Takes the lanes through their turns, the earliest first. */
#include <math.h>

#include "sched.h"
#include "state.h"

#define LONGEST_QUANTUM 4000 /* as sim.quantum */

void lanes_init(struct lanes *new, u64 seed)
{
	new->random = seed;
	new->all = reserve(MAX_LANES * sizeof(*new->all));
	new->holders = reserve(PAGE_LOCK_SLOTS * sizeof(*new->holders));
	list_init(&new->active);
	list_init(&new->queued);
	list_init(&new->idle);
	list_init(&new->dozing);
	list_init(&new->unfinished);
}

static void end_turn(struct lane *lane)
{
	if (lane->nr_done)
		lanes->latest = fmax(lanes->latest, lane->clock);
	lane->nr_done = 0;
	if (!(lane->turn = lane->turn->next))
		list_del(&lane->unfinished);
	wake_waiters(lane);
}

static void move_on(struct lane *lane, u32 count, double work)
{
	lane->nr_done += count;
	lane->clock += count * work;
	lane->reference = lane->turn->reference + lane->nr_done;
}

/* Returns whether it may go on. A miss is served after all that is earlier, its own fault included. */
static bool run_step(struct lane *lane, u32 step, double work)
{
	struct page *page = &cache->pages[step >> STEP_PAGE_SHIFT];
	double began = lane->clock;

	if (!lane->is_in_miss && !cache_hits(page)) {
		lane->is_in_miss = true;
		lane->clock += step & STEP_BY_CALL ? 0 : machine.fault;
	}
	if (lane->is_in_miss &&
	    (lanes->runs_only_hits || lane->clock > lanes->rival ||
	     (!(step & STEP_BY_CALL) && timing_waits_for_writer(&cache->timing))))
		return false;
	cache_refer(page, step);
	lane->is_in_miss = false;
	move_on(lane, 1, work);
	if (lane->waits_until > began && !list_empty(&lanes->queued)) {
		give_way(lane, lane->waits_from);
		return false;
	}
	return lane->clock <= lanes->rival + lanes->quantum;
}

/* Returns whether all are done. */
static bool run_steps(struct lane *lane)
{
	const struct turn *turn = lane->turn;
	const u32 *steps = turn->steps;
	const u8 *quiet = cache->quiet;
	double work = (double)turn->number / (turn->nr_steps ?: 1);
	u32 end;

	if (lane->is_in_miss && !run_step(lane, steps[lane->nr_done], work))
		return false;
	end = fmin(turn->nr_steps,
		   lane->nr_done + 1 + (lanes->rival + lanes->quantum - lane->clock) / work);
	for (u32 at = lane->nr_done; at < end; at++) {
		if (likely(quiet[steps[at] >> STEP_PAGE_SHIFT] >> (steps[at] & STEP_WRITES) & 1))
			continue;
		move_on(lane, at - lane->nr_done, work);
		if (!run_step(lane, steps[at], work))
			return false;
	}
	move_on(lane, end - lane->nr_done, work);
	lane->clock += turn->nr_steps ? 0 : work;
	return end == turn->nr_steps;
}

/* Returns whether its turn is over. */
static bool run_turn(struct lane *lane)
{
	const struct turn *turn = lane->turn;

	lane->space = turn->space;
	if (turn->awaits && must_wait(lane))
		return false;
	switch (turn->kind) {
	case PAGE_WORK:
		lane->is_awake = turn->lane != KERNEL_LANE;
		return get_cpu(lane) && run_steps(lane);
	case PAGE_LOCKS:
		if (timing_waits_for_writer(&cache->timing))
			return false;
		timing_lock_space(&cache->timing, turn->number);
		break;
	case PAGE_ACQUIRES:
		return acquire(lane, turn->number);
	case PAGE_RELEASES:
		release(lane, turn->number);
		break;
	case PAGE_SLEEPS:
	case PAGE_EXITS:
		lane->is_awake = false;
		leave_cpu(lane, lane->slept_at = lane->clock);
		break;
	case PAGE_WAKES:
		lane->is_awake = true;
		lane->clock = woken_at(lane->clock);
		break;
	case PAGE_SLEPT:
		lane->is_awake = true;
		return sleep_is_over(lane);
	case PAGE_FREED ... PAGE_PAGED_OUT:
		cache_change(&cache->pages[turn->number], turn->kind);
		break;
	default:
		break;
	}
	return true;
}

static double earliest_beside(const struct lane *self)
{
	const struct lane *lane;
	double first = INFINITY;

	list_for_each_entry(lane, &lanes->active, node)
		first = lane != self && lane->clock < first ? lane->clock : first;
	return first;
}

void lanes_run_hits(void)
{
	struct lane *self = lanes->running, *lane;

	if (lanes->rival >= self->clock)
		return;
	lanes->rival = self->clock;
	lanes->runs_only_hits = true;
	list_for_each_entry(lane, &lanes->active, node) {
		lanes->running = lane;
		while (lane != self && lane->has_cpu && lane->clock < self->clock && lane->turn &&
		       lane->turn->kind == PAGE_WORK && !lane->is_in_miss && run_steps(lane))
			end_turn(lane);
	}
	lanes->runs_only_hits = false;
	lanes->running = self;
	lanes->rival = earliest_beside(self);
}

static struct lane *earliest(void)
{
	struct lane *lane, *first = NULL;

	list_for_each_entry(lane, &lanes->active, node)
		first = !first || lane->clock < first->clock ? lane : first;
	return first;
}

static void add_turns(const struct chunk *chunk)
{
	for (const struct turn *turn = chunk->turns; turn < chunk->turns + chunk->nr_turns;
	     turn++) {
		struct lane *lane = &lanes->all[turn->lane];

		if (turn->is_first) {
			if (lane->is_idle)
				list_del(&lane->node);
			*lane = (struct lane){ .is_idle = true };
			list_init(&lane->node);
			list_init(&lane->dozing);
			list_init(&lane->waiters);
			list_init(&lane->lock_waiters);
		}
		if (lane->turn)
			continue;
		lane->turn = turn;
		list_add_tail(&lane->unfinished, &lanes->unfinished);
		if (lane->is_idle)
			activate(lane, lanes->now);
	}
}

u64 lanes_run(const struct chunk *chunk, u64 due)
{
	struct lane *lane;

	add_turns(chunk);
	while ((lane = lanes->running = earliest())) {
		if (!lane->turn && lane->is_awake && due != U64_MAX && first_unfinished() > due)
			break;
		lanes->now = fmax(lanes->now, lane->clock);
		lanes->rival = earliest_beside(lane);
		lanes->quantum =
			LONGEST_QUANTUM - random_next(&lanes->random) % (LONGEST_QUANTUM / 2);
		if (lane->turn && run_turn(lane))
			end_turn(lane);
		else if (!lane->turn)
			go_idle(lane);
	}
	return first_unfinished();
}
