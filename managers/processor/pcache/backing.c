/* The pcache's backing store: pages on the memory nodes, reached by RPC. */
#include <lego/profile.h>
#include <lib/string.h>

#include "../manager.h"
#include "cache.h"

DEFINE_PROFILE_POINT(pcache_rpc);

static bool check(int result, int node)
{
	return likely(result >= 0) ||
	       pcache_fail("memory node %d %s", node, rpc_error_text(result));
}

/* Tries every node of the mask, even after one has failed. */
static bool tell_nodes(u32 nodes, u16 opcode, struct space_message message)
{
	bool all_well = true;
	int node;

	for_each_memory_node(node)
		if (nodes >> node & 1)
			all_well &= check(rpc_call(node, opcode, &message, sizeof(message), NULL, 0,
						   RPC_DEFAULT_DEADLINE),
					  node);
	return all_well;
}

bool backing_create(u64 space)
{
	return tell_nodes(U32_MAX, RPC_SPACE_CREATE, (struct space_message){ .space = space });
}

bool backing_clone(u64 space, u64 clone)
{
	return tell_nodes(U32_MAX, RPC_SPACE_CLONE,
			  (struct space_message){ space, .destination = clone });
}

bool backing_destroy(u64 space)
{
	return tell_nodes(U32_MAX, RPC_SPACE_DESTROY, (struct space_message){ .space = space });
}

bool backing_discard(u32 nodes, u64 space, unsigned long start, unsigned long end)
{
	return tell_nodes(nodes, RPC_RANGE_DISCARD,
			  (struct space_message){ space, start, (end - start) / PAGE_SIZE, 0 });
}

bool backing_move(u32 nodes, u64 space, unsigned long start, unsigned long end,
		  unsigned long destination)
{
	return tell_nodes(
		nodes, RPC_RANGE_MOVE,
		(struct space_message){ space, start, (end - start) / PAGE_SIZE, destination });
}

u64 pcache_remote_pages(void)
{
	u64 total = 0, pages;
	int node;

	/* Nodes that share a kernel share one count. */
	for_each_memory_node(node)
		if ((node == 1 || this_node.role != ROLE_BOTH) &&
		    rpc_call(node, RPC_USAGE, NULL, 0, &pages, sizeof(pages),
			     RPC_DEFAULT_DEADLINE) == sizeof(pages))
			total += pages;
	return total;
}

/* Pages are dealt out in turn, and stay with their node even when mremap moves them. */
int backing_home(unsigned long address, pte_t entry)
{
	return pte_node(entry) ?: 1 + (int)(address / PAGE_SIZE % this_node.memory_nodes);
}

bool backing_begin_pair(struct backing_call *first, struct backing_call *second, int node)
{
	first->begun = second->begun = check(rpc_begin_pair(&first->rpc, &second->rpc, node), node);
	return first->begun;
}

static __always_inline bool start(struct backing_call *call, int node, u64 space,
				  unsigned long address)
{
	if (!call->begun && !check(rpc_begin(&call->rpc, node, RPC_DEFAULT_DEADLINE), node))
		return false;
	*(struct space_message *)call->rpc.request = (struct space_message){ space, address, 1, 0 };
	return true;
}

static __always_inline void submit(struct backing_call *call, u16 opcode, u32 length)
{
	rpc_submit(&call->rpc, opcode, length);
	call->submitted_at = profile_point_from(pcache_rpc, call->rpc.sent_at);
}

static __always_inline int wait(struct backing_call *call)
{
	int result = rpc_wait(&call->rpc, RPC_DEFAULT_DEADLINE);

	if (likely(result >= 0))
		profile_point_until(pcache_rpc, call->submitted_at, call->rpc.answered_at);
	return result;
}

bool backing_start_read(struct backing_call *call, int node, u64 space, unsigned long address)
{
	if (!start(call, node, space, address))
		return false;
	submit(call, RPC_PAGE_READ, sizeof(struct space_message));
	return true;
}

/* Takes the copy's cache and TLB misses now, while the reply is still on its way. */
static __always_inline void warm_up(char *page)
{
#pragma GCC unroll 16
	for (unsigned long offset = 0; offset < PAGE_SIZE; offset += CACHE_LINE)
		WRITE_ONCE(page[offset], 0);
}

bool backing_finish_read(struct backing_call *call, int node, void *data)
{
	int result;

	warm_up(data);
	result = wait(call);
	if (likely(result == PAGE_SIZE))
		memcpy(data, call->rpc.reply, PAGE_SIZE);
	else if (result >= 0)
		result = -EBADMSG;
	rpc_end(&call->rpc);
	return check(result, node);
}

bool backing_start_write(struct backing_call *call, int node, u64 space, unsigned long address,
			 const void *data)
{
	if (!start(call, node, space, address))
		return false;
	memcpy((struct space_message *)call->rpc.request + 1, data, PAGE_SIZE);
	submit(call, RPC_PAGE_WRITE, sizeof(struct space_message) + PAGE_SIZE);
	return true;
}

bool backing_finish_write(struct backing_call *call, int node)
{
	int result = wait(call);

	rpc_end(&call->rpc);
	return check(result, node);
}
