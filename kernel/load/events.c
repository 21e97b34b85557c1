/* `load events`: numbered trace events at a set rate, so that a missing one can be seen. */
#include <lego/load.h>
#include <lego/param.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lego/trace.h>

#define BATCH 64

DEFINE_TRACE_EVENT(load_event, "number:u", "from `load events`; each CPU counts from 0");

static u64 events_per_second = 100000;
static u64 started;

DEFINE_PARAM(load_events_rate, "load.events_per_s", &events_per_second, 1000, NSEC_PER_SEC,
	     "the rate of `load events`, over all CPUs");

static int emit_batch(struct output *out, int cpu, u64 turn)
{
	u64 due = started +
		  scale(turn * BATCH * num_node_cpus(), 1000 * clock_info.khz, events_per_second);
	s64 early = due - clock_ticks();

	if (early > 0)
		sleep_ns(ticks_to_ns(early));
	for (int i = 0; i < BATCH; i++)
		trace_event(load_event, turn * BATCH + i);
	return 0;
}

static int load_events(struct output *out, int argc, const char **argv)
{
	started = clock_ticks();
	return load_run(out, argc, argv, online_cpus, emit_batch);
}
DEFINE_WORKLOAD(events, load_events, "emit numbered trace events, load.events_per_s a second");
