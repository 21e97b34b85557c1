/* A queueing model of the links, with a clock for each thread that the recorded run had active. */
#include "timing.h"

#include "../../managers/processor/pcache/model.h"

_Static_assert(WRITES_REMEMBERED == PCACHE_MAX_WRITES, "a miss waits for the oldest of these");

struct machine machine;

static double later(double a, double b)
{
	return a > b ? a : b;
}

static double sum_of_clocks(const struct timing *timing)
{
	double sum = 0;

	for (int i = 0; i < timing->nr_clocks; i++)
		sum += timing->clocks[i];
	return sum;
}

/* The threads' own work is what their misses left of the window. It is spread evenly over the references. */
void timing_begin_window(struct timing *timing, const struct window *window)
{
	double work;

	timing->threads = clamp(window->threads, 1ULL, (u64)MAX_THREADS);
	work = later((double)timing->threads * window->ticks - window->miss_ticks, 0);
	timing->work_per_reference =
		-later(-work, -machine.cpus * window->ticks) / (window->references + 1);
	timing->references++;
}

void timing_begin_stretch(struct timing *timing, int nr_lanes)
{
	int nr_clocks = nr_lanes ?: timing->threads;
	double last = 0;

	if (nr_lanes || timing->lane || nr_clocks != timing->nr_clocks) {
		for (int i = 0; i < timing->nr_clocks; i++)
			last = later(last, timing->clocks[i]);
		for (int i = 0; i < nr_clocks; i++)
			timing->clocks[i] = last;
	}
	timing->nr_clocks = nr_clocks;
	timing->lane = nr_lanes ? timing->clocks : NULL;
	timing->booked = sum_of_clocks(timing);
	timing->cpu_time = 0;
}

double *timing_work(struct timing *timing)
{
	double work = timing->references * timing->work_per_reference, *clock = timing->clocks;

	for (int i = 1; !timing->lane && i < timing->nr_clocks; i++)
		clock = timing->clocks[i] < *clock ? &timing->clocks[i] : clock;
	clock = timing->lane ?: clock;
	*clock += work;
	timing->cpu_time += work;
	timing->references = 0;
	return clock;
}

void timing_end_stretch(struct timing *timing, bool counts)
{
	double work = timing->references * timing->work_per_reference;
	double taken = (sum_of_clocks(timing) - timing->booked + work) / timing->threads;
	/* More threads than CPUs share only their waits. */
	double least =
		timing->threads > machine.cpus ? (timing->cpu_time + work) / machine.cpus : 0;

	for (int i = 0; i < timing->nr_clocks; i++)
		timing->clocks[i] += work / timing->threads + later(least - taken, 0);
	timing->elapsed += counts ? later(taken, least) : 0;
	timing->references = 0;
}

/* Gives the time at which the reply has left. */
static double round_trip(struct link *link, double sent, double out, double back)
{
	link->request_free = later(link->request_free, sent) + machine.request + out;
	return link->reply_free =
		       later(link->reply_free, link->request_free) + machine.reply + back;
}

/* These two give what the miss takes beyond its time alone. */
static double fetch(struct timing *timing, const struct miss *miss, double now)
{
	struct link *link = &timing->links[miss->place % (int)machine.nodes];
	double sent = now, booked;

	for (int i = 0; i < WRITES_REMEMBERED; i++)
		if (link->writes[i].page == miss->page)
			sent = later(sent, link->writes[i].done);
	/* A lane that waits must not keep the link from the others meanwhile. */
	booked = timing->lane ? now : sent;
	return round_trip(link, booked, 0, machine.page) + sent - booked -
	       (now + machine.request + machine.reply + machine.page) + timing->delay;
}

static double write_back(struct timing *timing, const struct miss *miss, double now, double ends)
{
	struct link *link = &timing->links[miss->written_place % (int)machine.nodes];
	int oldest = link->nr_writes++ % WRITES_REMEMBERED;
	double sent = later(now, link->writes[oldest].done);

	link->writes[oldest].page = miss->written;
	link->writes[oldest].done =
		round_trip(link, sent, machine.page, 0) + machine.latency + timing->delay;
	return later(sent - ends, 0);
}

double timing_miss(struct timing *timing, const struct miss *miss, bool counts)
{
	double around = miss->by_call ? 0 : machine.fault, own = miss->clears * machine.clear;
	double taken = machine.alone[miss->fetches][miss->kind], *clock = timing_work(timing);
	bool writes = miss->kind == DIRTY_VICTIM,
	     writes_first = writes && miss->written == miss->page;

	if (miss->shot_down)
		own += (machine.ipi + miss->shot_down * machine.invlpg) *
		       -later(-timing->threads, -machine.cpus);
	*clock += around + own;
	if (writes_first)
		write_back(timing, miss, *clock, *clock);
	if (miss->fetches)
		taken += fetch(timing, miss, *clock);
	if (writes && !writes_first)
		taken += write_back(timing, miss, *clock, *clock + taken);
	timing->by_kind[miss->fetches][miss->kind] += counts ? own + taken : 0;
	timing->cpu_time += around + own + machine.alone[false][miss->kind];
	return *clock += taken;
}
