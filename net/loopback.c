/* The transport for both managers in one machine: the two ends share ordinary memory. */
#include <lego/mm.h>
#include <lego/node.h>
#include <lego/rpc_transport.h>

#include "wake_mask.h"

/* Indexed by is_server. */
static struct {
	struct rpc_link *link;
	char *incoming;
	struct wake_mask wanted;
} ends[2];

static int loopback_attach(struct rpc_link *link, struct output *out)
{
	if (this_node.role != ROLE_BOTH || this_node.memory_nodes != 1)
		return fail(out, "the loopback transport needs role=both and memory_nodes=1");
	for (int end = 0; end < 2; end++) {
		ends[end].incoming = ends[end].incoming ?: kzalloc(RPC_ROW_SIZE);
		if (!ends[end].incoming)
			return fail(out, "out of memory for the loopback transport");
	}
	if (!rpc_window_open_own(true))
		return fail(out, "out of memory for the loopback transport");
	ends[link->is_server].link = link;
	link->incoming = ends[link->is_server].incoming;
	link->outgoing = ends[!link->is_server].incoming;
	return 0;
}

static void loopback_transmit(struct rpc_link *link, int slot)
{
	if (wake_mask_take(&ends[!link->is_server].wanted, slot, !link->is_server))
		rpc_link_wake(ends[!link->is_server].link);
}

static void loopback_want_wakeup(struct rpc_link *link, u32 slots, bool wanted)
{
	wake_mask_change(&ends[link->is_server].wanted, slots, wanted);
}

DEFINE_RPC_TRANSPORT(loopback, .shares_memory = true, .attach = loopback_attach,
		     .transmit = loopback_transmit, .want_wakeup = loopback_want_wakeup,
		     .read = rpc_read_window);
