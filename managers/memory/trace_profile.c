/* Traces what the processor traces, and shows it this node's clock. */
#include <lego/rpc.h>
#include <lego/trace_cluster.h>
#include <lib/string.h>

static int trace_handle_follow(const struct rpc_request *request)
{
	struct trace_message message;

	if (request->length != sizeof(message))
		return -EINVAL;
	memcpy(&message, request->data, sizeof(message));
	message.events[sizeof(message.events) - 1] = 0;
	return trace_follow(&log_output, message.events, message.flight) ? -ENOMEM : 0;
}
DEFINE_RPC_HANDLER(RPC_TRACE, trace_handle_follow, true);

static int trace_handle_clock(const struct rpc_request *request)
{
	*(u64 *)request->reply = clock_ticks_in_order();
	return sizeof(u64);
}
DEFINE_RPC_HANDLER(RPC_CLOCK, trace_handle_clock, false);
