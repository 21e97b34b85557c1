/* The rows of `bench overhead` for a trace event, which goes to a ring of its own meanwhile. */
#include <lego/bench.h>
#include <lego/trace.h>

static struct trace_record trace_cost_records[8192];
static struct ring trace_cost_ring = { .open_to = U64_MAX,
				       .slots = trace_cost_records,
				       .mask = ARRAY_SIZE(trace_cost_records) - 1 };
static struct trace_event trace_cost_event;

static u64 time_events(bool on)
{
	struct ring *real;
	u64 ticks;

	WRITE_ONCE(trace_cost_event.id_if_on, on ? TRACE_FIRST_EVENT : 0);
	local_irq_disable();
	real = this_cpu_read(trace_this_ring);
	this_cpu_write(trace_this_ring, &trace_cost_ring);
	ticks = BENCH_TIME_BATCH(trace_event(cost, real, on, 3));
	this_cpu_write(trace_this_ring, real);
	local_irq_enable();
	return ticks;
}

static u64 time_event_on(const struct bench_case *unused)
{
	return time_events(true);
}
DEFINE_OVERHEAD(trace_event, time_event_on);

static u64 time_event_off(const struct bench_case *unused)
{
	return time_events(false);
}
DEFINE_OVERHEAD(trace_off, time_event_off);
