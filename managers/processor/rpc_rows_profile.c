/* The rows of the RPC benchmark. */
#include <lego/node.h>
#include <lego/rpc/wire.h>
#include <lego/smp.h>
#include <lib/format.h>

#include "rpc_profile.h"

/* A caller may have passed the target just as it was lowered; its extra samples do not count. */
static void trim_samples(struct caller *caller, u64 target)
{
	caller->calls_made = caller->samples.count;
	while (caller->samples.count > target)
		caller->samples.total -= caller->samples.ticks[--caller->samples.count];
	bench_samples_sort(&caller->samples);
}

static u64 calls_per_second(u64 calls, u64 ticks)
{
	return scale(calls, NSEC_PER_SEC, ticks_to_ns(ticks));
}

static u64 count_up_to(const struct bench_samples *sorted, u64 ticks)
{
	u64 low = 0, high = sorted->count;

	while (low < high) {
		u64 middle = (low + high) / 2;

		if (sorted->ticks[middle] <= ticks)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Exact over all callers' samples, by bisection, which needs no merged copy. */
static u64 pooled_quantile(const struct rpc_case *all, unsigned int permille)
{
	u64 rank = quantile_rank(all->target * all->nr_callers, permille), low = 0, high = U32_MAX;

	if (permille == 1000) {
		for (int i = 0; i < all->nr_callers; i++)
			low = max(low, all->callers[i].samples.max);
		return low;
	}
	while (low < high) {
		u64 middle = (low + high) / 2, count = 0;

		for (int i = 0; i < all->nr_callers; i++)
			count += count_up_to(&all->callers[i].samples, middle);
		if (count < rank)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void print_all_threads(struct report *report, const struct rpc_case *all)
{
	static const struct {
		const char *name;
		unsigned int permille;
	} marks[] = { { "min", 0 },   { "p10", 100 },	{ "p25", 250 },
		      { "p50", 500 }, { "p75", 750 },	{ "p90", 900 },
		      { "p99", 990 }, { "p99.9", 999 }, { "max", 1000 } };
	u64 started = U64_MAX, ended = 0, calls = 0;
	char line[256] = "";

	for (int i = 0; i < all->nr_callers; i++) {
		started = min(started, all->callers[i].started);
		ended = max(ended, all->callers[i].ended);
		calls += all->callers[i].calls_made;
	}
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		format_append(line, sizeof(line), " %s: %llu", marks[i].name,
			      ticks_to_ns(pooled_quantile(all, marks[i].permille)));
	report_line(report, "    All threads: calls/s: %llu.%s ns.",
		    calls_per_second(calls, ended - started), line);
}

void bench_rpc_print_case(struct report *report, struct rpc_case *all, u64 peer)
{
	bool crowded = oversubscribed(min(all->nr_callers, num_node_cpus()) + 1);
	char count[32] = "";

	if (all->opcode == RPC_ECHO)
		report_line(
			report,
			"RPC Profile. [Peer node: %llu. nr_threads: %d. nr_run/case: %llu. send: %u reply %u]",
			peer, all->nr_callers, all->target, all->send, all->reply);
	else
		format(count, sizeof(count), " n: %llu.", all->target);
	for (struct caller *caller = all->callers; caller < all->callers + all->nr_callers;
	     caller++) {
		const struct bench_samples *samples = &caller->samples;

		trim_samples(caller, all->target);
		report_row(
			report,
			"    CPU%2d Profile: %s. Avg: %llu ns. p50: %llu ns. p99: %llu ns. calls/s: %llu.%s%s",
			caller->cpu, all->name,
			scale(ticks_to_ns(samples->total), 1, samples->count),
			bench_quantile_ns(samples, 500), bench_quantile_ns(samples, 990),
			calls_per_second(caller->calls_made, caller->ended - caller->started),
			count, crowded ? " [oversubscribed]" : "");
	}
	if (all->opcode == RPC_ECHO)
		print_all_threads(report, all);
	/* Several callers may share a CPU, and then halt for each other. */
	if (all->nr_callers == 1)
		bench_note_stalls(report, all->name, 2, all->callers->stalls,
				  all->callers->calls_made);
}
