/* Measures the profile point itself, on two points that no report lists. */
#include <lego/bench.h>
#include <lib/string.h>

#include "../profile/point.h"

#define COST_BATCHES 16

DEFINE_UNLISTED_PROFILE_POINT(cost_on);
DEFINE_UNLISTED_PROFILE_POINT(cost_off);

static u64 time_point_on(const struct bench_case *unused)
{
	return BENCH_TIME_BATCH(PROFILE_SCOPE(cost_on));
}
DEFINE_OVERHEAD(point_on, time_point_on);

static u64 time_point_off(const struct bench_case *unused)
{
	WRITE_ONCE(profile_point_cost_off.since, PROFILE_POINT_OFF);
	return BENCH_TIME_BATCH(PROFILE_SCOPE(cost_off));
}
DEFINE_OVERHEAD(point_off, time_point_off);

void profile_point_cost(u64 *outside, u64 *inside)
{
	struct profile_counts *counts;
	u64 fastest = U64_MAX;
	unsigned int context;
	unsigned long token = port_write_begin(&context);

	counts = memset(port_this_cpu_ptr(&profile_counts_cost_on), 0, sizeof(*counts));
	for (int batch = 0; batch < COST_BATCHES; batch++)
		fastest = min(fastest, time_point_on(NULL));
	*outside = scale(fastest, 1, BENCH_BATCH);
	*inside = histogram_quantile(&counts->ticks, 500);
	port_write_end(token);
}
