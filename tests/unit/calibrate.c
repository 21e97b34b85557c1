/* A simulated machine, whose TSC runs at a known rate, and which can be stopped at any read. */
#include "unit.h"

#include <asm/calibrate.h>

#define TRUE_KHZ 2904000
#define NS_PER_SECOND 1000000000
#define HPET_HZ 14318180
#define PM_HZ 3579545
#define PIT_HZ 1193182

static u64 now_ns, stall_at_ns, stall_ns, hpet_dies_at_ns;

static u64 count_at(u64 hz, u64 cost_ns)
{
	now_ns += cost_ns;
	if (now_ns >= stall_at_ns) {
		now_ns += stall_ns;
		stall_at_ns = U64_MAX;
	}
	return scale(now_ns, hz, NS_PER_SECOND);
}

static u64 read_tsc(void)
{
	return count_at(TRUE_KHZ * 1000ULL, 10);
}

static u32 read_hpet(void)
{
	u32 count = count_at(HPET_HZ, 2000);

	return now_ns < hpet_dies_at_ns ? count : scale(hpet_dies_at_ns, HPET_HZ, NS_PER_SECOND);
}

static u32 read_pm_timer(void)
{
	return count_at(PM_HZ, 2000) & 0xffffff;
}

static u32 read_pit(void)
{
	return count_at(PIT_HZ, 3000) & 0xffff;
}

static u32 read_nothing(void)
{
	count_at(1, 1000);
	return U32_MAX;
}

static struct clock_sources everything(void)
{
	now_ns = random_below(1000ULL * NS_PER_SECOND);
	stall_at_ns = hpet_dies_at_ns = U64_MAX;
	return (struct clock_sources){ .read_tsc = read_tsc,
				       .hpet = { "hpet", read_hpet, U32_MAX, HPET_HZ },
				       .pm_timer = { "acpi_pm", read_pm_timer, 0xffffff, PM_HZ },
				       .pit = { "pit", read_pit, 0xffff, PIT_HZ },
				       .crystal_hz = 24000000,
				       .ratio_numerator = 242,
				       .ratio_denominator = 2,
				       .base_mhz = 2900 };
}

static void assert_rate(const struct clock_sources *sources, const char *name, u64 khz)
{
	const char *source;

	assert_in_range(find_tsc_rate(sources, &source), khz - khz / 10000, khz + khz / 10000);
	assert_string_equal(source, name);
}

static void each_source_stands_in_for_the_one_before(void **state)
{
	struct clock_sources sources = everything();
	const char *source;

	assert_rate(&sources, "hpet", TRUE_KHZ);
	sources.hpet.hz = 0;
	assert_rate(&sources, "acpi_pm", TRUE_KHZ);
	sources.pm_timer.read = read_nothing;
	assert_rate(&sources, "cpuid_crystal", TRUE_KHZ);
	sources.crystal_hz = 0;
	assert_rate(&sources, "pit", TRUE_KHZ);
	sources.pit.read = read_nothing;
	assert_rate(&sources, NOMINAL_SOURCE, 2900000);
	sources.base_mhz = sources.ratio_denominator = 0;
	assert_int_equal(find_tsc_rate(&sources, &source), 0);
}

static void a_counter_that_stops_halfway_is_passed_over(void **state)
{
	struct clock_sources sources = everything();

	hpet_dies_at_ns = now_ns + 20000000;
	assert_rate(&sources, "acpi_pm", TRUE_KHZ);
}

static void a_stall_that_hides_a_wrap_gives_no_wrong_rate(void **state)
{
	for (int round = 0; round < 100; round++) {
		struct clock_sources sources = everything();
		bool pit = round % 2;

		sources.hpet.hz = sources.crystal_hz = 0;
		sources.pm_timer.hz = pit ? 0 : PM_HZ;
		stall_at_ns = now_ns + random_below(41000000);
		stall_ns = random_below(pit ? 200000000 : 10ULL * NS_PER_SECOND);
		assert_rate(&sources, pit ? "pit" : "acpi_pm", TRUE_KHZ);
	}
}

UNIT_MAIN(CASE(each_source_stands_in_for_the_one_before),
	  CASE(a_counter_that_stops_halfway_is_passed_over),
	  CASE(a_stall_that_hides_a_wrap_gives_no_wrong_rate))
