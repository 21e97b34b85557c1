/* The clock. Keep times in ticks, and convert them when reporting. */
#ifndef LEGO_CLOCK_H
#define LEGO_CLOCK_H

#include <asm/processor.h>
#include <lib/math.h>

#define NSEC_PER_USEC 1000ULL
#define NSEC_PER_MSEC 1000000ULL
#define NSEC_PER_SEC 1000000000ULL
#define NO_DEADLINE U64_MAX

struct clock_info {
	u64 khz;
	u64 timer_khz; /* of the local APIC's timer */
	u64 boot_ticks;
	s64 skew_ticks;	       /* the largest disagreement seen between two CPUs */
	const char *reference; /* what the rates were measured against */
};

extern struct clock_info clock_info;

/* True in a deterministic run: a tick, and a "nanosecond", is then one instruction. */
bool clock_counts_instructions(void);

/* True then too, and with a machine's costs. simulated() says the same once the clock runs. */
bool clock_is_simulated(void);

static __always_inline u64 clock_ticks(void)
{
	return read_cpu_clock();
}

/* The same, but the CPU cannot move the reading past its neighbours. */
static inline u64 clock_ticks_in_order(void)
{
	u64 ticks;

	asm volatile("lfence" ::: "memory");
	ticks = clock_ticks();
	asm volatile("lfence" ::: "memory");
	return ticks;
}

static inline u64 ticks_to_ns(u64 ticks)
{
	return scale(ticks, NSEC_PER_MSEC, clock_info.khz);
}

static inline u64 ns_to_ticks(u64 ns)
{
	return scale(ns, clock_info.khz, NSEC_PER_MSEC);
}

static inline u64 deadline_in_ms(u64 ms)
{
	return clock_ticks() + ms * clock_info.khz;
}

static inline bool clock_passed(u64 deadline)
{
	return clock_ticks() >= deadline;
}

static inline const char *clock_unit(void)
{
	return clock_counts_instructions() ? "instructions" : "ns";
}

u64 uptime_ns(void);

/* Keeps the CPU busy for this long. */
void ndelay(u64 ns);

#endif
