/* `bench overhead`: what each probe costs, beside the bare operations that it is held to. */
#include <lego/bench.h>
#include <lego/report.h>

#define MAX_CASES 32
#define RUNS 1000
#define BUDGET_MS 1000

static u64 never_set;

#define keep(value) __asm__ volatile("" : : "r"(value))

static u64 time_clock_pair(const struct bench_case *unused)
{
	return BENCH_TIME_BATCH(u64 start = port_ticks(); keep(port_ticks() - start));
}
DEFINE_OVERHEAD(clock_pair, time_clock_pair);

static u64 time_flag_test(const struct bench_case *unused)
{
	return BENCH_TIME_BATCH(if (unlikely(READ_ONCE(never_set))) port_relax());
}
DEFINE_OVERHEAD(flag_test, time_flag_test);

static u64 picoseconds_each(const struct bench_case *one, unsigned int permille)
{
	return scale(ticks_to_ns(1000 * bench_quantile(&one->samples, permille)), 1, BENCH_BATCH);
}

static int bench_overhead(struct output *out, int argc, const char **argv)
{
	static const struct column columns[] = {
		{ "p50(ns)", 3 }, { "min(ns)", 3 }, { "p99(ns)", 3 }, { "n", 0 }
	};
	struct bench_case cases[MAX_CASES];
	struct bench_overhead *probe;
	struct report report;
	int count = 0, status;

	for_each_registered(bench_overhead, probe) {
		if (count == MAX_CASES)
			return fail(out, "bench overhead takes at most %d probes", MAX_CASES);
		cases[count++] = (struct bench_case){ .run = probe->run, .context = probe };
	}
	status = bench_measure(out, cases, count, RUNS, BUDGET_MS);
	if (!status) {
		table_begin(&report, out, "overhead", "the cost of each probe", 18, columns);
		for (const struct bench_case *one = cases; one < cases + count; one++)
			table_row(&report, ((struct bench_overhead *)one->context)->name,
				  picoseconds_each(one, 500), picoseconds_each(one, 0),
				  picoseconds_each(one, 990), one->samples.count);
		table_rule(&report);
		report_note(&report, "Each of the n samples is the mean of %d probes in a row.",
			    BENCH_BATCH);
		report_end(&report);
	}
	bench_release(cases, count);
	return status;
}
DEFINE_BENCHMARK(overhead, bench_overhead, "what each probe costs");
