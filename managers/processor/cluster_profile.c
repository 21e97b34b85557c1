/* Keeps the nodes' benchmarks out of each other's way: they may share a host's cores. */
#include <lego/bench.h>

#include "manager.h"

int bench_pause_peer(struct output *out, int node, bool pause)
{
	if (this_node.role == ROLE_BOTH || bench_keeps_probes())
		return 0;
	return run_on_node(out, node,
			   pause ? "echo pause > /prof/kpctl" : "echo resume > /prof/kpctl");
}

static int bench_memory_nodes(struct output *out, int argc, const char **argv)
{
	int node, status = 0;

	for_each_memory_node(node)
		if (this_node.role == ROLE_PROCESSOR)
			status |= run_on_node(out, node, "bench boot");
	return status;
}
DEFINE_BOOT_BENCHMARK(3, nodes, bench_memory_nodes, "each memory node's boot benchmarks, in turn");
