/* The probes that kernel code uses. Where an option is off, its probes compile to nothing. */
#ifndef LEGO_PROFILE_H
#define LEGO_PROFILE_H

#include <lego/clock.h>
#include <lego/output.h>
#include <lego/preempt.h>
#include <lego/profile_point.h>
#include <lego/trace.h>

/* Nanoseconds since boot. */
static inline u64 profile_clock(void)
{
	return uptime_ns();
}

#ifdef CONFIG_PROFILING_KERNEL_HEATMAP
void print_profile_heatmap_nr(int nr);
#else
static inline void print_profile_heatmap_nr(int nr)
{
}
#endif

#ifdef CONFIG_PROFILING
int profile_init(struct output *out);

/* Ends the collection, so that the closing reports and the saved files agree. */
void profile_wind_up(void);
#else
static inline int profile_init(struct output *out)
{
	return 0;
}

static inline void profile_wind_up(void)
{
}
#endif

#endif
