/*
 * Puts the events of all CPUs of all nodes in time order, as a stream. Each CPU's are in order
 * already, so they wait in a queue for each CPU until a rule releases them:
 *
 *  - by watermarks: those before the earliest time that any CPU could still bring. Exact.
 *  - by grace period: once 2 x FLUSH_PERIOD are held, the older half. A CPU's buffer that spans
 *    more than the window arrives too late.
 *
 * Under both, an event that is older than the last one released is counted, and still passed on.
 */
#ifndef TRACE_MERGE_H
#define TRACE_MERGE_H

#include "node.h"

#define BY_WATERMARKS (-1)

struct event {
	s64 time;
	const struct trace_record *record;
	const struct event_type *type;
	struct node *node;
	int cpu;
};

struct merge {
	struct node *nodes[MAX_NODES]; /* by rising id */
	int nr_nodes;
	s64 flush_period; /* ns, or BY_WATERMARKS */
	bool only_rpcs;

	/* Results of a pass: */
	u64 events, late, most_held;
	s64 latest_by; /* how late the worst one was */
};

/* on_trips may be NULL. */
void merge_run(struct merge *merge, void (*on_event)(const struct event *event),
	       void (*on_trips)(const struct trace_chunk *chunk));

/* Sets every node's clock. With several nodes it reads the files, and rewinds them. */
void align_clocks(struct merge *merge);

/* Queues a copy of the records. */
void merge_enqueue(struct stream *stream, const struct trace_record *records, size_t count);

/* Takes in the node's next chunk: queues its records, marks gaps and moves the watermarks. */
void intake_chunk(struct node *node, void (*on_trips)(const struct trace_chunk *chunk));

#endif
