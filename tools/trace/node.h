/* A traced node: what its file says of itself, its clock, and the state of reading it. */
#ifndef TRACE_NODE_H
#define TRACE_NODE_H

#include "bend.h"
#include "file.h"

#define MAX_NODES 9
#define LATEST_NS 9e15 /* 104 days: beyond it a double skips nanoseconds */
#define NAME_SIZE 64
#define FIELDS_SIZE 192

/* The events that an analysis knows by name. Those of an RPC stand in the order of its life. */
/* clang-format off */
#define KNOWN_EVENTS(X)                                                                          \
	X(gap) X(gap_end) X(recording) X(switch) X(marker) X(point) X(lock_wait) X(lock_acquire) \
	X(lock_release) X(rpc_send) X(rpc_receive) X(rpc_handle) X(rpc_reply) X(rpc_return)      \
	X(pcache_miss) X(pcache_lock) X(pcache_unmap) X(pcache_evict) X(pcache_written)          \
	X(pcache_prefetch) X(pcache_mapped)
/* clang-format on */

enum event_kind {
	EVENT_other,
#define AS_ENUMERATOR(name) EVENT_##name,
	KNOWN_EVENTS(AS_ENUMERATOR)
};

struct event_type {
	char name[NAME_SIZE], fields[FIELDS_SIZE];
	enum event_kind kind;
	bool is_span;		     /* its first value is the tick at which it began */
	struct event_layout *layout; /* values.c makes it for the first event that it shows */
};

/* One CPU's events, from the file to their release. */
struct stream {
	struct node *node;
	int cpu;
	unsigned int number;		/* among all nodes' streams */
	s64 mark;			/* no record still to be read is earlier */
	u64 mark_ticks;			/* the same, on the node's clock */
	u64 position;			/* of the next record that the file should bring */
	bool gap_in_file, gap_in_order; /* as far as read; as far as released */
	u64 kept, lost_marked;		/* by our own count */
	struct trace_account account;	/* by the kernel's */
	struct trace_text text;
};

struct node {
	struct trace_file file;

	/* From its description: */
	int id, cpus;
	u64 khz, boot_ticks;
	char unit[NAME_SIZE];
	struct event_type types[TRACE_MAX_EVENTS];
	bool is_rpc_event[TRACE_MAX_EVENTS];
	struct symbol *symbols; /* by address */
	size_t nr_symbols;
	struct map strings;

	/* Takes this node's uptime to the processor's: */
	struct clock_fit fit;
	struct node_clock {
		u64 boot_ticks;
		double ns_per_tick, zero_ns;
		struct clock_bend bend;
	} clock;
	struct clock_bounds bounds;

	/* Of one pass: */
	struct pass {
		const struct trace_chunk *unread;
		bool ended, closed; /* the file is used up; its last chunk was a TRACE_CHUNK_END */
		u64 damages_seen;
		s64 mark, newest;
		u64 first_ticks, last_ticks;
		int open_gaps;
		bool changing; /* events are being switched on or off */
		u64 epoch;     /* changes wherever events may be missing */
		struct stream streams[TRACE_MAX_CPUS];
	} pass;
};

/* Reads the description. False if the file has none that is whole. */
bool node_open(struct node *node, const char *path);
void node_rewind(struct node *node);
void node_set_clock(struct node *node, struct clock_fit fit);

/* For trace_line_value(), which has no room for a node. */
trace_lookup_t *node_lookup(struct node *node);

/* By the node's own account of its clock's rate. */
static inline double node_uptime(const struct node *node, u64 ticks)
{
	return (s64)(ticks - node->boot_ticks) * 1e6 / node->khz;
}

/* Nanoseconds of the processor's uptime. Never falls as the ticks rise. */
static inline s64 clock_time(const struct node_clock *clock, u64 ticks)
{
	double ns = clock->zero_ns + (s64)(ticks - clock->boot_ticks) * clock->ns_per_tick;

	ns += bend_at(&clock->bend, ns);
	ns = ns < LATEST_NS ? ns : LATEST_NS;
	return ns > -LATEST_NS ? ns : -LATEST_NS;
}

static inline s64 node_time(const struct node *node, u64 ticks)
{
	return clock_time(&node->clock, ticks);
}

/* Whether, at this point of the order, every selected event of the node is there. */
static inline bool node_is_complete(const struct node *node)
{
	return !node->pass.open_gaps && !node->pass.changing;
}

#endif
