/* How the processor's tracer takes the memory nodes along. For the managers. */
#ifndef LEGO_TRACE_CLUSTER_H
#define LEGO_TRACE_CLUSTER_H

#include <lego/output.h>
#include <lib/trace_format.h>

/* The most round trips to each node at the start, and again at the end, of a recording. */
#define TRACE_TRIPS 64

struct trace_event;

/* Both run in a thread, one at a time. */
struct trace_peers {
	/* Has every node record the events that are `wanted`; NULL stops them. */
	void (*follow)(bool (*wanted)(const struct trace_event *event), bool flight);

	/* Hands the round trips to each node to `save`. */
	void (*time_trips)(void (*save)(const struct trace_trip *trips, int count));
};

#define DEFINE_TRACE_PEERS(name, ...)                           \
	static const struct trace_peers name = { __VA_ARGS__ }; \
	REGISTER(trace_peers, name, name)

/* The other end of `follow`: names with commas between. Events that this node lacks are passed over. */
int trace_follow(struct output *out, const char *events, bool flight);

#endif
