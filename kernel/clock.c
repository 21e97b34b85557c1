#include <lego/clock.h>
#include <lego/param.h>

struct clock_info clock_info;

static u64 counts_instructions;

DEFINE_BOOT_CHOICE(clock, "clock", &counts_instructions,
		   "what the TSC counts; instructions needs QEMU's -icount shift=0", "tsc",
		   "instructions");

bool clock_counts_instructions(void)
{
	return counts_instructions;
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
		barrier();
}
