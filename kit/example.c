/* Work whose profile is known beforehand. Link it into a new port, and run its commands. */
#include <lego/bench.h>
#include <lego/profile.h>
#include <lego/report.h>

#define WAIT_NS (20 * NSEC_PER_USEC)
#define TURNS_PER_PERCENT 300

static void wait_ns(u64 ns)
{
	u64 end = port_ticks() + ns_to_ticks(ns);

	while (port_ticks() < end)
		;
}

static noinline void example_inner(void)
{
	PROFILE_POINT(example_inner);

	TRACE_ME();
	wait_ns(WAIT_NS);
}

static noinline void example_outer(void)
{
	PROFILE_POINT(example_outer);

	for (int i = 0; i < 3; i++)
		example_inner();
	wait_ns(WAIT_NS);
}

static int spans_command(struct output *out, int argc, const char **argv)
{
	u64 count;

	if (parse_argument(out, "spans: N", argv[0], 1, 1000000, &count))
		return -1;
	while (count--)
		example_outer();
	return 0;
}
DEFINE_COMMAND(spans, spans_command, 1, 1, "N", "N spans of 80 us, each around three of 20 us");

/* Aligned, so that each loop lies in the caches, and in an emulator's pages, like the others. */
#define DEFINE_SHARE(name, percent)                                                     \
	static noinline __aligned(128) void name(void)                                  \
	{                                                                               \
		for (volatile int turn = 0; turn < (percent)*TURNS_PER_PERCENT; turn++) \
			;                                                               \
	}

DEFINE_SHARE(example_sixty, 60)
DEFINE_SHARE(example_thirty, 30)
DEFINE_SHARE(example_ten, 10)

static int split_command(struct output *out, int argc, const char **argv)
{
	u64 ms, end;

	if (parse_argument(out, "split: MS", argv[0], 1, 10000, &ms))
		return -1;
	for (end = deadline_in_ms(ms); !clock_passed(end);) {
		example_sixty();
		example_thirty();
		example_ten();
	}
	return 0;
}
DEFINE_COMMAND(split, split_command, 1, 1, "MS", "spend 60%, 30% and 10% in three functions");

static u64 time_wait(const struct bench_case *self)
{
	u64 start = port_ticks();

	wait_ns(self->argument);
	return port_ticks() - start;
}

static int bench_wait(struct output *out, int argc, const char **argv)
{
	static const struct column columns[] = { { "p50(ns)", 0 }, { "min(ns)", 0 }, { "n", 0 } };
	static const char *const names[] = { "20us", "60us" };
	struct bench_case cases[] = { { .run = time_wait, .argument = WAIT_NS },
				      { .run = time_wait, .argument = 3 * WAIT_NS } };
	int status = bench_measure(out, cases, ARRAY_SIZE(cases), 100, 10000);
	struct report report;

	if (!status) {
		table_begin(&report, out, "wait", "busy waits of a known length", 8, columns);
		for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
			table_row(&report, names[i], bench_quantile_ns(&cases[i].samples, 500),
				  bench_quantile_ns(&cases[i].samples, 0), cases[i].samples.count);
		table_rule(&report);
		report_end(&report);
	}
	bench_release(cases, ARRAY_SIZE(cases));
	return status;
}
DEFINE_BENCHMARK(wait, bench_wait, "busy waits of 20 and 60 us");
