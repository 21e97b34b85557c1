/* /prof/workers: how busy a memory node's workers were with programs' requests. */
#include <lego/node.h>
#include <lego/profile/profiler.h>
#include <lego/report.h>
#include <lego/smp.h>

#include "rpc_core.h"

DEFINE_PER_CPU(struct worker_counts, profile_workers);
DEFINE_PROFILER(workers, .on = true, PROFILER_COUNTS(profile_workers));

/* A simulated machine holds all the memory nodes. Elsewhere each CPU is this node's. */
static struct worker_counts sum_of(int node)
{
	struct worker_counts sum = { .first = U64_MAX };
	int cpu;

	for_each_online_cpu(cpu) {
		const struct worker_counts *counts = per_cpu_ptr(&profile_workers, cpu);

		if (!counts->requests || (simulated() && per_cpu(cpu_node, cpu) != node))
			continue;
		sum = (struct worker_counts){ sum.requests + counts->requests,
					      sum.busy + counts->busy,
					      min(sum.first, counts->first),
					      max(sum.last, counts->last) };
	}
	return sum;
}

static int show_workers(struct output *out, const char *unused)
{
	static const struct column columns[] = { { "requests", 0 },
						 { "busy(ns)", 0 },
						 { "busy_share(%)", 2 } };
	struct report report;
	char name[16];

	table_begin(&report, out, "workers", "time on programs' requests, as a share of one CPU's",
		    10, columns);
	for (int node = 1; node <= (simulated() ? (int)this_node.memory_nodes : 1); node++) {
		struct worker_counts sum = sum_of(node);

		format(name, sizeof(name), "memory%llu", this_node.id ?: (u64)node);
		if (sum.requests)
			table_row(&report, name, sum.requests, ticks_to_ns(sum.busy),
				  percent_x100(sum.busy, sum.last - sum.first));
	}
	table_rule(&report);
	report_end(&report);
	return 0;
}

static bool have_worked(void)
{
	return sum_of(1).requests;
}
DEFINE_PROFILE_REPORT(workers, "/prof/workers", "how busy the memory node's workers were",
		      show_workers, .closing_rank = 35, .has_news = have_worked);
