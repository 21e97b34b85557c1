#include <asm/calibrate.h>
#include <lib/math.h>

#define SPAN_MS 40
#define MAX_SPANS 20
#define READS_PER_READING 32
#define MAX_EQUAL_READS 10000
#define SLOWEST_TSC_HZ 200000000ULL
#define FASTEST_TSC_HZ 20000000000ULL

/* A host or the firmware can stop us anywhere, so keep the try whose TSC reads lie closest. */
struct counter_reading read_with_tsc(u32 (*read)(void), u64 (*read_tsc)(void))
{
	struct counter_reading best = { 0 };
	u64 narrowest = U64_MAX;

	for (int try = 0; try < READS_PER_READING; try++) {
		u64 before = read_tsc();
		u32 count = read();
		u64 width = read_tsc() - before;

		if (width < narrowest) {
			narrowest = width;
			best = (struct counter_reading){ before + width / 2, count };
		}
	}
	return best;
}

static bool counts(const struct reference_counter *counter)
{
	u32 first = counter->read();

	for (int reads = 0; reads < MAX_EQUAL_READS; reads++)
		if (counter->read() != first)
			return true;
	return false;
}

/* 0 if we were stopped for so long that the counter may have gone round unseen. */
static u64 measure_span(const struct reference_counter *counter, u64 (*read_tsc)(void))
{
	struct counter_reading start = read_with_tsc(counter->read, read_tsc), last = start;
	u64 counted = 0, longest_gap = 0, ticks = 0;

	while (counted < counter->hz * SPAN_MS / 1000) {
		struct counter_reading next = read_with_tsc(counter->read, read_tsc);

		counted += (next.count - last.count) & counter->mask;
		longest_gap = max(longest_gap, next.tsc - last.tsc);
		ticks += next.tsc - last.tsc;
		last = next;
		if (ticks - longest_gap > FASTEST_TSC_HZ * SPAN_MS / 1000)
			return 0;
	}
	/* Without its longest gap, a span is shorter than any counter's round. */
	if (longest_gap > ticks / 4 &&
	    longest_gap > scale(counter->mask, SLOWEST_TSC_HZ, counter->hz))
		return 0;
	return scale(ticks, counter->hz, counted * 1000);
}

static u64 measure(const struct reference_counter *counter, u64 (*read_tsc)(void),
		   const char **source)
{
	u64 khz = 0;

	*source = counter->name;
	for (int span = 0; !khz && span < MAX_SPANS && counter->hz && counts(counter); span++)
		khz = measure_span(counter, read_tsc);
	return khz;
}

u64 find_tsc_rate(const struct clock_sources *sources, const char **source)
{
	u64 khz = measure(&sources->hpet, sources->read_tsc, source) ?:
			  measure(&sources->pm_timer, sources->read_tsc, source);

	if (khz)
		return khz;
	*source = "cpuid_crystal";
	khz = scale(sources->crystal_hz, sources->ratio_numerator, sources->ratio_denominator * 1000ULL) ?:
		      measure(&sources->pit, sources->read_tsc, source);
	if (khz)
		return khz;
	*source = NOMINAL_SOURCE;
	return sources->base_mhz * 1000ULL;
}
