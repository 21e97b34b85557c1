/* A remote miss in parts: misses.c follows each one, and miss_stats.c keeps their distribution. */
#ifndef TRACE_MISSES_H
#define TRACE_MISSES_H

#include "views.h"

#define MAX_SLOWEST 100

/* `remote` stands for the four before it, where the memory node's events are missing. */
/* clang-format off */
#define MISS_PARTS(X) \
	X(entry) X(lock) X(eviction) X(request) X(queue) X(handler) X(reply) X(remote) \
	X(prefetch) X(mapping)
/* clang-format on */

enum miss_part {
#define AS_PART(name) PART_##name,
	MISS_PARTS(AS_PART) NR_PARTS
};

struct miss {
	s64 start, whole; /* from its first and last events, whatever lies between */
	s64 parts[NR_PARTS];
	u64 address, code;
	u32 thread, rpc_id;
	int cpu, memory_node;
};

struct miss_stats;

struct miss_stats *miss_stats_new(void);
void miss_stats_add(struct miss_stats *stats, const struct miss *miss);
u64 miss_stats_count(const struct miss_stats *stats);

/* Members of a JSON object, each after a comma. */
void miss_stats_print(const struct miss_stats *stats, FILE *out);

#endif
