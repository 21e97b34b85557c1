#include <lego/clock.h>
#include <lego/param.h>

struct clock_info clock_info;

enum {
	CLOCK_TSC,
	CLOCK_INSTRUCTIONS,
	CLOCK_MACHINE
};

static u64 source;

DEFINE_BOOT_CHOICE(clock, "clock", &source,
		   "what tells the time; all but tsc need QEMU's -icount shift=0", "tsc",
		   "instructions", "machine");

bool clock_counts_instructions(void)
{
	return source == CLOCK_INSTRUCTIONS;
}

bool clock_is_simulated(void)
{
	return source != CLOCK_TSC;
}

u64 uptime_ns(void)
{
	s64 ticks = clock_ticks() - clock_info.boot_ticks;

	return clock_info.boot_ticks && ticks > 0 ? ticks_to_ns(ticks) : 0;
}

void ndelay(u64 ns)
{
	u64 end = clock_ticks();

	end += ns_to_ticks(ns);
	while (!clock_passed(end))
		if (simulated())
			sim_wait(NULL, NULL, NULL, end);
}
