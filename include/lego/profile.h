/* The probes that kernel code uses. Where an option is off, its probes compile to nothing. */
#ifndef LEGO_PROFILE_H
#define LEGO_PROFILE_H

#include <lego/output.h>
#include <lego/profile/probe.h>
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

#ifdef CONFIG_PROFILING_SAMPLING
extern bool profile_stacks_recording;
void profile_trace_me(void);

/* Records a backtrace here, between `opstart` and `opstop`. Safe in any context. */
#define TRACE_ME()                                                 \
	do {                                                       \
		if (unlikely(READ_ONCE(profile_stacks_recording))) \
			profile_trace_me();                        \
	} while (0)
#else
#define TRACE_ME() ((void)0)
#endif

#ifdef CONFIG_PROFILING_SAMPLER
DECLARE_PER_CPU(bool, sampler_parked);
void sampler_interrupt_ends_idle(void);

static __always_inline void profile_enter_interrupt(void)
{
	if (unlikely(this_cpu_read(sampler_parked)))
		sampler_interrupt_ends_idle();
}
#else
static inline void profile_enter_interrupt(void)
{
}
#endif

#ifdef CONFIG_PROFILING
/* Starts the profilers, once all CPUs run. */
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
