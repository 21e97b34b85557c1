/* A queueing model of the links, with a clock for each thread that the recorded run had active. */
#include "timing.h"

#include "../../managers/processor/pcache/model.h"

_Static_assert(WRITES_REMEMBERED == PCACHE_MAX_WRITES, "a miss waits for the oldest of these");

struct machine machine;

static double later(double a, double b)
{
	return a > b ? a : b;
}

static double mean_clock(const struct timing *timing)
{
	double sum = 0;

	for (int i = 0; i < timing->threads; i++)
		sum += timing->clocks[i];
	return timing->threads ? sum / timing->threads : 0;
}

/* The threads' own work is what their misses left of the window. It is spread evenly over the steps. */
void timing_begin_window(struct timing *timing, const struct window *window)
{
	int threads = clamp(window->threads, 1ULL, (u64)MAX_THREADS);
	double work = later((double)threads * window->ticks - window->miss_ticks, 0);
	double now = mean_clock(timing);

	for (int i = 0; threads != timing->threads && i < threads; i++)
		timing->clocks[i] = now;
	timing->threads = threads;
	timing->window = *window;
	timing->work_per_step = -later(-work, -machine.cpus * window->ticks) / (window->steps + 1);
	timing->work_done = 0;
}

void timing_book(struct timing *timing, u64 step, bool counts)
{
	double work = step * timing->work_per_step - timing->work_done;
	double taken = mean_clock(timing) + work / later(timing->threads, 1) - timing->booked;
	/* More threads than CPUs share only their waits. */
	double least =
		timing->threads > machine.cpus ? (timing->cpu_time + work) / machine.cpus : 0;

	for (int i = 0; i < timing->threads; i++)
		timing->clocks[i] += work / timing->threads + later(least - taken, 0);
	timing->elapsed += counts ? later(taken, least) : 0;
	timing->booked = mean_clock(timing);
	timing->work_done += work;
	timing->cpu_time = 0;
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
	double sent = now;

	for (int i = 0; i < WRITES_REMEMBERED; i++)
		if (link->writes[i].page == miss->page)
			sent = later(sent, link->writes[i].done);
	return round_trip(link, sent, 0, machine.page) -
	       (now + machine.request + machine.reply + machine.page) + timing->delay;
}

static double write_back(struct timing *timing, const struct miss *miss, double now, double ends)
{
	struct link *link = &timing->links[miss->victim_place % (int)machine.nodes];
	int oldest = link->nr_writes++ % WRITES_REMEMBERED;
	double sent = later(now, link->writes[oldest].done);

	link->writes[oldest].page = miss->victim;
	link->writes[oldest].done =
		round_trip(link, sent, machine.page, 0) + machine.latency + timing->delay;
	return later(sent - ends, 0);
}

void timing_miss(struct timing *timing, const struct miss *miss, u64 step, bool counts)
{
	double work = step * timing->work_per_step - timing->work_done, *clock = timing->clocks;
	double around = miss->by_call ? 0 : machine.fault, own = miss->clears * machine.clear,
	       taken;
	bool is_shared = timing->threads > 1 && machine.cpus > 1;
	/* Until its batch is shot down, a victim can be taken back. A file's page has no such wait. */
	bool fetches = miss->fetches && !(is_shared && miss->evicted_at && !miss->is_of_file &&
					  miss->evicted_at / (u64)machine.batch ==
						  miss->evictions / (u64)machine.batch);

	for (int i = 1; i < timing->threads; i++)
		clock = timing->clocks[i] < *clock ? &timing->clocks[i] : clock;
	if (miss->kind != NO_VICTIM && is_shared)
		own += machine.shootdown * -later(-timing->threads, -machine.cpus);
	*clock += work + around + own;
	taken = machine.alone[fetches][miss->kind];
	if (fetches)
		taken += fetch(timing, miss, *clock);
	if (miss->kind == DIRTY_VICTIM)
		taken += write_back(timing, miss, *clock, *clock + taken);
	*clock += taken;
	/* A page that is wanted again at once, such as their code, holds all threads up. */
	if (fetches && miss->evicted_at &&
	    miss->evictions - miss->evicted_at < (u64)timing->threads)
		for (int i = 0; i < timing->threads; i++)
			timing->clocks[i] = later(timing->clocks[i], *clock);
	timing->by_kind[miss->fetches][miss->kind] += counts ? own + taken : 0;
	timing->cpu_time += work + around + own + machine.alone[false][miss->kind];
	timing->work_done += work;
}
