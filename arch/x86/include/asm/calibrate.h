/* Finds the rate of the TSC, from whichever counter or CPUID leaf the machine has. */
#ifndef ASM_CALIBRATE_H
#define ASM_CALIBRATE_H

#include <lib/types.h>

/* Counts up, and wraps after `mask`. `hz` is 0 if the machine is known to lack it. */
struct reference_counter {
	const char *name;
	u32 (*read)(void);
	u32 mask;
	u64 hz;
};

struct clock_sources {
	u64 (*read_tsc)(void);
	struct reference_counter hpet, pm_timer, pit;
	u32 crystal_hz, ratio_numerator, ratio_denominator; /* CPUID 0x15, or zeros */
	u32 base_mhz;					    /* CPUID 0x16, or zero */
};

struct counter_reading {
	u64 tsc;
	u32 count;
};

/* A counter's value, and the TSC's at that moment. */
struct counter_reading read_with_tsc(u32 (*read)(void), u64 (*read_tsc)(void));

/* The one source that is only roughly right. */
#define NOMINAL_SOURCE "cpuid_nominal"

/* In kHz, from the best source that works, which *source names. 0 if none does. */
u64 find_tsc_rate(const struct clock_sources *sources, const char **source);

#endif
