/* Has the memory nodes trace along with the processor, and times round trips to their clocks. */
#include <lego/printk.h>
#include <lego/rpc.h>
#include <lego/trace.h>
#include <lego/trace_cluster.h>
#include <lib/string.h>

#include "manager.h"

/* On a busy host a trip takes milliseconds, and more of them would say no more. */
#define FEWEST_TRIPS 8
#define TRIPS_BUDGET_MS 20

static void trace_tell_nodes(bool (*wanted)(const struct trace_event *event), bool flight)
{
	static struct trace_message message;
	const struct trace_event *event;
	int node;

	if (this_node.role != ROLE_PROCESSOR)
		return;
	message.flight = flight;
	message.events[0] = 0;
	for_each_registered(trace_event, event)
		if (wanted && wanted(event))
			format_append(message.events, sizeof(message.events), "%s%s",
				      message.events[0] ? "," : "", event->name);
	for_each_memory_node(node) {
		int result = rpc_call(node, RPC_TRACE, &message, sizeof(message), NULL, 0,
				      RPC_DEFAULT_DEADLINE);

		if (result < 0 && wanted)
			pr_warn("trace: memory node %d is not traced: it %s\n", node,
				rpc_error_text(result));
	}
}

static int trace_time_trips(int node, struct trace_trip *trips)
{
	u64 deadline = deadline_in_ms(TRIPS_BUDGET_MS);

	for (int count = 0; count < TRACE_TRIPS; count++) {
		struct trace_trip *trip = &trips[count];
		struct rpc_call call;
		int length;

		if ((count >= FEWEST_TRIPS && clock_passed(deadline)) ||
		    rpc_begin(&call, node, RPC_DEFAULT_DEADLINE))
			return count;
		trip->node = node;
		trip->sent = clock_ticks_in_order();
		rpc_submit(&call, RPC_CLOCK, 0);
		length = rpc_wait(&call, RPC_DEFAULT_DEADLINE);
		trip->returned = clock_ticks_in_order();
		memcpy(&trip->remote, call.reply, sizeof(trip->remote));
		rpc_end(&call);
		if (length != sizeof(trip->remote))
			return count;
	}
	return TRACE_TRIPS;
}

static void trace_time_nodes(void (*save)(const struct trace_trip *trips, int count))
{
	static struct trace_trip trips[TRACE_TRIPS];
	int node;

	if (this_node.role == ROLE_PROCESSOR)
		for_each_memory_node(node)
			save(trips, trace_time_trips(node, trips));
}
DEFINE_TRACE_PEERS(trace_memory_nodes, trace_tell_nodes, trace_time_nodes);
