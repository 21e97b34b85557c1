/* A queueing model of the links, and of the lock that faults share. */
#include "timing.h"

#include <math.h>

struct machine machine;

/* Gives the time at which the reply has left. */
static double round_trip(struct link *link, double sent, double out, double back)
{
	link->request_free = fmax(link->request_free, sent) + machine.request + out;
	return link->reply_free = fmax(link->reply_free, link->request_free) + machine.reply + back;
}

/* These two give what the miss takes beyond its time alone. */
static double fetch(struct timing *timing, const struct miss *miss, double now)
{
	struct link *link = &timing->links[miss->place % (int)machine.nodes];
	double sent = now, booked;

	for (int i = 0; i < PCACHE_MAX_WRITES; i++)
		if (link->writes[i].page == miss->page)
			sent = fmax(sent, link->writes[i].done);
	/* A lane that waits must not keep the link from the others meanwhile. */
	booked = lanes->rival < sent ? now : sent;
	return round_trip(link, booked, 0, machine.page) + sent - booked -
	       (now + machine.request + machine.reply + machine.page) + timing->delay;
}

static double write_back(struct timing *timing, const struct miss *miss, double now, double ends)
{
	struct link *link = &timing->links[miss->written_place % (int)machine.nodes];
	int oldest = link->nr_writes++ % PCACHE_MAX_WRITES;
	double sent = fmax(now, link->writes[oldest].done);

	link->writes[oldest].page = miss->written;
	link->writes[oldest].done =
		round_trip(link, sent, machine.page, 0) + machine.latency + timing->delay;
	return fmax(sent - ends, 0);
}

static bool shares_space(const struct lane *lane, const struct lane *other)
{
	return other != lane && other->has_cpu && other->space == lane->space;
}

bool timing_is_parallel(void)
{
	const struct lane *other;

	list_for_each_entry(other, &lanes->active, node)
		if (shares_space(lanes->running, other))
			return true;
	return false;
}

/* Gives the sender's time. A CPU that only waits for a page loses none of its own. */
static double shoot_down(const struct lane *lane, u32 pages)
{
	double flush = machine.ipi_deliver + pages * machine.invlpg, sent = 0;
	struct lane *other;

	list_for_each_entry(other, &lanes->active, node) {
		if (!shares_space(lane, other))
			continue;
		sent += machine.ipi_send;
		other->clock +=
			fmin(flush, fmax(lane->clock + sent + flush - other->waits_until, 0));
	}
	return sent + flush;
}

/* Waiters wake each other in turn. As with the kernel's mutex, a newcomer may overtake them. */
bool timing_waits_for_writer(struct timing *timing)
{
	struct lane *lane = lanes->running;
	struct space_lock *lock = &timing->spaces[lane->space];

	if (lock->written <= lane->clock)
		return false;
	lane->clock = lock->queued = woken_at(fmax(lock->queued, lock->written));
	return true;
}

void timing_lock_space(struct timing *timing, double ticks)
{
	struct lane *lane = lanes->running;
	struct space_lock *lock = &timing->spaces[lane->space];

	if (lock->read > lane->clock)
		lane->clock = woken_at(lock->read);
	lock->written = lane->clock += ticks;
}

static void leave_fault(struct timing *timing, struct lane *lane)
{
	struct space_lock *lock = &timing->spaces[lane->space];

	lock->read = fmax(lock->read, lane->clock);
}

void timing_share_miss(struct timing *timing, double ready_at)
{
	struct lane *lane = lanes->running;

	lane->waits_from = lane->clock;
	if (ready_at > lane->clock)
		lane->clock = woken_at(ready_at);
	leave_fault(timing, lane);
	lane->waits_until = lane->clock;
}

double timing_miss(struct timing *timing, const struct miss *miss, bool counts)
{
	struct lane *lane = lanes->running;
	double own = miss->shot_down ? shoot_down(lane, miss->shot_down) : 0;
	double taken = machine.alone[miss->fetches][miss->kind];
	bool writes = miss->kind == DIRTY_VICTIM,
	     writes_first = writes && miss->written == miss->page;
	double began = lane->clock += own, ready_at;

	if (writes_first)
		write_back(timing, miss, began, began);
	if (miss->fetches)
		taken += fetch(timing, miss, began);
	if (writes && !writes_first)
		taken += write_back(timing, miss, began, began + taken);
	timing->by_kind[miss->fetches][miss->kind] +=
		counts ? miss->clears * machine.clear + own + taken : 0;
	ready_at = lane->clock += taken;
	if (!miss->by_call)
		leave_fault(timing, lane);
	if (miss->fetches) {
		lane->waits_from = fmin(began + machine.alone[false][miss->kind], ready_at);
		lane->waits_until = lane->clock;
	}
	return ready_at;
}
