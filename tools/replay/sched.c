/* Which lanes may run: as many as there are CPUs, of those that wait for no other. */
#include "sched.h"

#include <math.h>

#include "timing.h"

#define ALL_LOCKS U64_MAX
#define RESUMES_PER_TURN 32 /* as in kernel/sched/core.c */

struct lanes *lanes;

static void move_to(struct lane *lane, struct list_head *after)
{
	list_del(&lane->node);
	list_add(&lane->node, after);
}

void activate(struct lane *lane, double time)
{
	lane->clock = fmax(lane->clock, time);
	lane->is_blocked = lane->is_idle = false;
	move_to(lane, lanes->active.prev);
}

static void take_cpu(struct lane *lane)
{
	lane->has_cpu = true;
	lane->slice_ends = lane->clock + machine.slice;
	lanes->nr_on_cpus++;
}

void leave_cpu(struct lane *lane, double time)
{
	if (!lane->has_cpu)
		return;
	lane->has_cpu = false;
	lanes->nr_on_cpus--;
	if (list_empty(&lanes->queued))
		return;
	lane = list_first_entry(&lanes->queued, struct lane, node);
	activate(lane, time);
	take_cpu(lane);
	lanes->nr_preempting -= !!lanes->nr_preempting;
}

void give_way(struct lane *lane, double time)
{
	lane->gave_way = true;
	leave_cpu(lane, time);
}

static void take_cpu_from_a_fetch(double time)
{
	struct lane *lane;

	list_for_each_entry(lane, &lanes->active, node)
		if (lane->has_cpu && time < lane->waits_until) {
			give_way(lane, fmax(time, lane->waits_from));
			return;
		}
}

/* As in the kernel, one that has slept preempts another; and after a miss it mostly comes first. */
bool get_cpu(struct lane *lane)
{
	bool resumes = lane->gave_way && ++lane->resumes % RESUMES_PER_TURN;

	lane->gave_way = false;
	if (!lane->has_cpu && lanes->nr_on_cpus < machine.cpus) {
		take_cpu(lane);
	} else if (!lane->has_cpu) {
		move_to(lane, resumes ? &lanes->queued : lanes->queued.prev);
		lanes->nr_preempting++;
		take_cpu_from_a_fetch(lane->clock);
		return false;
	} else if (!list_empty(&lanes->queued) &&
		   (lanes->nr_preempting || lane->clock > lane->slice_ends)) {
		leave_cpu(lane, lane->clock);
		move_to(lane, lanes->queued.prev);
	}
	return lane->has_cpu;
}

static void wake_lock_waiters(struct lane *holder, u64 lock)
{
	struct lane *waiter, *following;

	list_for_each_entry_safe(waiter, following, &holder->lock_waiters, node)
		if (lock == ALL_LOCKS || waiter->turn->number == lock)
			activate(waiter, woken_at(holder->clock));
}

/* Its locks are free meanwhile: taken in another order than recorded, they could deadlock. */
static void block(struct lane *lane, struct list_head *list)
{
	leave_cpu(lane, lane->clock);
	move_to(lane, list->prev);
	lane->is_blocked = true;
	wake_lock_waiters(lane, ALL_LOCKS);
}

void go_idle(struct lane *lane)
{
	block(lane, &lanes->idle);
	lane->is_idle = true;
}

static bool is_before(const struct lane *lane, u64 serial)
{
	return lane->turn && lane->turn->serial < serial;
}

/* The one that is earliest in the file; or NULL. */
static struct lane *hindmost(void)
{
	struct lane *lane, *found = NULL;

	list_for_each_entry(lane, &lanes->unfinished, unfinished)
		found = !found || is_before(lane, found->turn->serial) ? lane : found;
	return found;
}

u64 first_unfinished(void)
{
	const struct lane *lane = hindmost();

	return lane ? lane->turn->serial : U64_MAX;
}

bool must_wait(struct lane *lane)
{
	const struct turn *turn = lane->turn;
	struct lane *other = turn->awaits == ALL_LANES ? hindmost() : &lanes->all[turn->awaits];

	if (!is_before(other, turn->serial))
		return false;
	block(lane, &other->waiters);
	return true;
}

bool acquire(struct lane *lane, u64 lock)
{
	struct lane *holder = lanes->holders[lock];

	if (holder && holder != lane && !holder->is_blocked) {
		block(lane, &holder->lock_waiters);
		return false;
	}
	lanes->holders[lock] = lane;
	return true;
}

void release(struct lane *lane, u64 lock)
{
	if (lanes->holders[lock] == lane)
		lanes->holders[lock] = NULL;
	wake_lock_waiters(lane, lock);
}

/*
 * A thread that polls while others work would poll less often in a shorter run. So such a sleep
 * also ends when they have done what they did meanwhile.
 */
bool sleep_is_over(struct lane *lane)
{
	const struct turn *turn = lane->turn;

	if (!list_empty(&lane->dozing)) {
		list_del(&lane->dozing);
		list_init(&lane->dozing);
		return true;
	}
	if (turn->may_end_early && hindmost() == lane)
		return true;
	lane->clock = fmax(lane->clock, lane->slept_at + turn->number);
	if (turn->may_end_early)
		list_add_tail(&lane->dozing, &lanes->dozing);
	return !turn->may_end_early;
}

void wake_waiters(struct lane *lane)
{
	struct lane *waiter, *following;

	list_for_each_entry_safe(waiter, following, &lane->waiters, node)
		if (!is_before(lane, waiter->turn->serial))
			activate(waiter, lane->clock);
	if (!list_empty(&lanes->dozing) && !list_empty(&(waiter = hindmost())->dozing))
		waiter->clock = fmin(waiter->clock, fmax(waiter->slept_at, lane->clock));
}
