/*
 * The benchmark harness. It pins the caller to CPU 0 and pauses the profilers, so that a benchmark
 * neither times them nor leaves counts in them. It owns warm-up, repeats, budget and statistics.
 */
#ifndef LEGO_BENCH_H
#define LEGO_BENCH_H

#include <lego/command.h>
#include <lego/profile/port.h>

#ifdef CONFIG_PROFILING

#define DEFINE_BENCHMARK(name, function, help) \
	DEFINE_COMMAND_OF(bench_entry, name, function, 0, 0, "", help)

/* Also run at boot, in the order of `rank`. */
#define DEFINE_BOOT_BENCHMARK(rank, name, function, help) \
	DEFINE_BENCHMARK(name, function, help);           \
	REGISTER(bench_at_boot, rank##_##name, bench_entry_##name##_entry)

/* Durations in ticks. Quantiles stop at 2^32 ticks; the total and the maximum do not. */
struct bench_samples {
	u32 *ticks;
	u64 count, capacity;
	u64 total, max;
};

bool bench_samples_init(struct bench_samples *samples, u64 capacity);
void bench_samples_free(struct bench_samples *samples);

static __always_inline void bench_samples_add(struct bench_samples *samples, u64 ticks)
{
	samples->ticks[samples->count++] = min(ticks, (u64)U32_MAX);
	samples->total += ticks;
	samples->max = max(samples->max, ticks);
}

/* Sort once, then ask. 0 is the minimum and 1000 the maximum. */
void bench_samples_sort(struct bench_samples *samples);
u64 bench_quantile(const struct bench_samples *samples, unsigned int permille);

static inline u64 bench_quantile_ns(const struct bench_samples *samples, unsigned int permille)
{
	return ticks_to_ns(bench_quantile(samples, permille));
}

struct bench_case {
	/* Does the operation once, and returns the ticks that count. */
	u64 (*run)(const struct bench_case *self);
	u64 argument;
	void *context;
	struct bench_samples samples;
};

/*
 * Times each case `runs` times, or fewer if the budget ends. The cases take turns in short bursts,
 * each after a warm-up, so that a slow spell of the machine falls on all alike. Leaves the samples
 * sorted. Call bench_release afterwards, whatever the result.
 */
int bench_measure(struct output *out, struct bench_case *cases, int count, u64 runs, u64 budget_ms);
void bench_release(struct bench_case *cases, int count);

/* Whether the user has asked, with bench.probes=1, for the profilers to stay on. */
bool bench_keeps_probes(void);

/* The command `bench`, and the lock that it holds. */
command_function_t bench_command;
extern struct mutex bench_mutex;

int bench_run_at_boot(struct output *out);

/* A row of `bench overhead`. Its function returns the ticks of BENCH_TIME_BATCH(the probe). */
struct bench_overhead {
	const char *name;
	u64 (*run)(const struct bench_case *unused);
};

#define DEFINE_OVERHEAD(name, function)                                                 \
	static const struct bench_overhead bench_overhead_##name = { #name, function }; \
	REGISTER(bench_overhead, name, bench_overhead_##name)

#define BENCH_BATCH 256
#define BENCH_TWICE(statement) \
	{                      \
		statement;     \
	}                      \
	{                      \
		statement;     \
	}
#define BENCH_TIME_BATCH(statement)                                        \
	({                                                                 \
		u64 start__ = port_ticks();                                \
		for (int turn__ = 0; turn__ < BENCH_BATCH / 8; turn__++) { \
			BENCH_TWICE(BENCH_TWICE(BENCH_TWICE(statement)))   \
		}                                                          \
		port_ticks() - start__;                                    \
	})

/*
 * Warns if over a tenth as many waits gave up spinning as there were runs. `stalls` is the rise in
 * spins_given_up, for rows that expect `busy_cpus` to run side by side.
 */
struct report;
void bench_note_stalls(struct report *report, const char *rows, u64 busy_cpus, u64 stalls,
		       u64 runs);

/* Rows of `bench floor`: the function measures, and passes each result to bench_floor_row. */
struct bench_floor {
	int (*measure)(struct report *report);
};

#define DEFINE_FLOOR(name, function)                                       \
	static const struct bench_floor bench_floor_##name = { function }; \
	REGISTER(bench_floor, name, bench_floor_##name)

/* Measures one case, and prints its row. */
int bench_floor_row(struct report *report, const char *name, struct bench_case *one);

#else

static inline int bench_run_at_boot(struct output *out)
{
	return 0;
}

#endif

#endif
