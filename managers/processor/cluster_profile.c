/*
 * Passes the profilers' switches on to the memory nodes, and keeps the nodes' benchmarks out of each
 * other's way: they may share a host's cores.
 */
#include <lego/bench.h>
#include <lego/kpctl.h>

#include "manager.h"

static int tell_memory_nodes(struct output *out, const char *first, const char *second)
{
	int node, status = 0;
	char line[128];

	format(line, sizeof(line), "echo local %s %s > /prof/kpctl", first, second);
	for_each_memory_node(node)
		if (this_node.role == ROLE_PROCESSOR)
			status |= run_on_node(out, node, line);
	return status;
}
DEFINE_PROFILE_PEERS(profile_memory_nodes, tell_memory_nodes);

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
