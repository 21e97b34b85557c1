/* The benchmark harness, and the command `bench`. */
#include <lego/bench.h>
#include <lego/kpctl.h>
#include <lego/mutex.h>
#include <lego/param.h>
#include <lego/profile_point.h>
#include <lib/sort.h>

#define WARM_UP_RUNS 3
#define BURST_RUNS 10

DEFINE_MUTEX(bench_mutex);
static u64 keep_probes;

DEFINE_PARAM(bench_probes, "bench.probes", &keep_probes, 0, 1,
	     "leave the profilers on during benchmarks");

bool bench_keeps_probes(void)
{
	return keep_probes;
}

/* The second half is room for sorting. Zeroing it now keeps first touches out of the timing. */
bool bench_samples_init(struct bench_samples *samples, u64 capacity)
{
	*samples = (struct bench_samples){ port_alloc(2 * capacity * sizeof(u32)),
					   .capacity = capacity };
	return samples->ticks;
}

void bench_samples_free(struct bench_samples *samples)
{
	port_free(samples->ticks);
	samples->ticks = NULL;
}

void bench_samples_sort(struct bench_samples *samples)
{
	sort_u32(samples->ticks, samples->ticks + samples->capacity, samples->count);
}

u64 bench_quantile(const struct bench_samples *samples, unsigned int permille)
{
	if (permille == 1000)
		return samples->max;
	return samples->count ? samples->ticks[quantile_rank(samples->count, permille) - 1] : 0;
}

static void run_burst(struct bench_case *one)
{
	struct bench_samples *samples = &one->samples;

	for (int run = 0; run < WARM_UP_RUNS; run++)
		one->run(one);
	for (int run = 0; run < BURST_RUNS && samples->count < samples->capacity; run++)
		bench_samples_add(samples, one->run(one));
}

/* So that a point in the code under test has spans to show. */
static void run_untimed_pass(struct bench_case *cases, int count)
{
	if (keep_probes || !profile_points_begin_pass())
		return;
	for (int i = 0; i < count; i++)
		for (int run = 0; run < WARM_UP_RUNS; run++)
			cases[i].run(&cases[i]);
	profile_points_end_pass();
}

int bench_measure(struct output *out, struct bench_case *cases, int count, u64 runs, u64 budget_ms)
{
	u64 deadline;

	for (int i = 0; i < count; i++)
		if (!bench_samples_init(&cases[i].samples, runs))
			return fail(out,
				    "out of memory for %llu samples a case: ask for fewer runs",
				    runs);
	deadline = deadline_in_ms(budget_ms);
	do {
		for (int i = 0; i < count; i++)
			run_burst(&cases[i]);
	} while (cases[0].samples.count < runs && !clock_passed(deadline) &&
		 !port_partial_reason());
	run_untimed_pass(cases, count);
	for (int i = 0; i < count; i++)
		bench_samples_sort(&cases[i].samples);
	return 0;
}

void bench_release(struct bench_case *cases, int count)
{
	for (int i = 0; i < count; i++)
		bench_samples_free(&cases[i].samples);
}

int bench_command(struct output *out, int argc, const char **argv)
{
	bool pause = !keep_probes;
	int token, status;

	if (!mutex_trylock(&bench_mutex))
		return fail(out, "another benchmark is running on this node");
	if (pause)
		profile_pause();
	token = port_bench_begin();
	port_phase(argc ? argv[0] : NULL);
	status = command_dispatch(COMMAND_TABLE(bench_entry, "benchmark", "bench "), out, argc,
				  argv);
	port_phase(NULL);
	port_bench_end(token);
	if (pause)
		profile_resume();
	mutex_unlock(&bench_mutex);
	return status;
}
DEFINE_COMMAND(bench, bench_command, 0, 1, "NAME", "run a benchmark");

static int run_boot_benchmarks(struct output *out, int argc, const char **argv)
{
	const struct command *benchmark;
	int status = 0;

	for_each_registered(bench_at_boot, benchmark) {
		port_phase(benchmark->name);
		status |= port_partial_reason() ? 0 : benchmark->run(out, 0, NULL);
	}
	return status;
}
DEFINE_BENCHMARK(boot, run_boot_benchmarks, "all that run at boot");
