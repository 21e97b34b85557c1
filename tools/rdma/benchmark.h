/* The kernel's RPC benchmark for a Linux client, with the same table. */
#ifndef TOOLS_RDMA_BENCHMARK_H
#define TOOLS_RDMA_BENCHMARK_H

#include <lib/types.h>

#define LIST_MAX 8

struct list {
	u64 values[LIST_MAX];
	int count;
};

/* There is a case for each thread count with each pair of sizes. */
struct plan {
	struct list thread_counts, send_sizes, reply_sizes;
	u64 runs, budget_ms;
};

/* On the client's connection. Prints the table, or dies. */
void run_benchmark(const struct plan *plan);

#endif
