/* Puts pages into requests and takes them out of replies, or has them go through the window. */
#include <asm/copy_page.h>
#include <lego/profile.h>

#include "../manager.h"
#include "pcache_profile.h"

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
			  (struct space_message){ space, start, (end - start) / PAGE_SIZE,
						  .destination = 0 });
}

bool backing_move(u32 nodes, u64 space, unsigned long start, unsigned long end,
		  unsigned long destination)
{
	return tell_nodes(nodes, RPC_RANGE_MOVE,
			  (struct space_message){ space, start, (end - start) / PAGE_SIZE,
						  .destination = destination });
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

static __always_inline void init_call(struct backing_call *call, int node)
{
	call->node = node;
	call->nr_reads = 0;
	call->write = NULL;
}

bool backing_begin(struct backing_call *call, int node)
{
	init_call(call, node);
	return check(rpc_begin(&call->rpc, node, RPC_DEFAULT_DEADLINE), node);
}

bool backing_try_begin(struct backing_call *call, int node)
{
	init_call(call, node);
	return rpc_try_begin(&call->rpc, node);
}

/* These two give the end of the request. */
static __always_inline void *put_read(struct backing_call *call, struct space_message *message,
				      const struct transfer *page)
{
	*message = (struct space_message){ page->space, page->address, 1,
					   .line = page->in_window ? rpc_place_of(page->data) : 0 };
	call->rpc.manner.pages_back += page->in_window;
	return message + 1;
}

static void *put_write(struct backing_call *call, struct space_message *message,
		       struct transfer *page)
{
	u64 line = page->in_window ? rpc_place_of(page->data) : 0;

	*message =
		(struct space_message){ page->space, page->address, 1,
					.line = line | (pcache.is_one_sided ? RPC_LEND_PAGE : 0) };
	call->write = page;
	call->rpc.manner.pages_out = page->in_window;
	if (line)
		return message + 1;
	copy_page(message + 1, page->data);
	return (char *)(message + 1) + PAGE_SIZE;
}

static __always_inline void submit(struct backing_call *call, u16 opcode, const char *end,
				   int nr_reads)
{
	u32 length = end - (char *)call->rpc.request;

	rpc_submit(&call->rpc, opcode, length);
	call->submitted_at = profile_point_from(pcache_rpc, call->rpc.sent_at);
	pcache_profile_traffic(length + call->rpc.manner.pages_out * PAGE_SIZE,
			       nr_reads * PAGE_SIZE);
}

static noinline void read_one_sided(struct backing_call *call, const struct transfer *pages,
				    int count)
{
	struct rpc_piece pieces[PCACHE_MAX_PREFETCH];

	for (int i = 0; i < count; i++)
		pieces[i] = (struct rpc_piece){ pages[i].data, pages[i].remote & PTE_ADDRESS };
	rpc_read(&call->rpc, pieces, count);
	call->submitted_at = profile_point_from(pcache_rpc, call->rpc.sent_at);
	pcache_profile_add(PCACHE_ONE_SIDED_READS, count);
	pcache_profile_traffic(count * sizeof(*pieces), count * PAGE_SIZE);
}

void backing_read(struct backing_call *call, const struct transfer *page)
{
	if (page->remote & PTE_ADDRESS) {
		read_one_sided(call, page, 1);
		return;
	}
	call->reads = page;
	call->nr_reads = !page->in_window;
	submit(call, RPC_PAGE_READ, put_read(call, call->rpc.request, page), 1);
}

bool backing_note_direct(struct backing_call *call, int node, int result)
{
	if (!check(result, node))
		return false;
	init_call(call, node);
	call->submitted_at = profile_point_from(pcache_rpc, call->rpc.sent_at);
	pcache_profile_traffic(sizeof(struct space_message), PAGE_SIZE);
	return true;
}

void backing_read_ahead(struct backing_call *call, const struct transfer *pages, int count)
{
	void *end = call->rpc.request;

	call->rpc.manner.in_background = true;
	if (pcache.is_one_sided) {
		read_one_sided(call, pages, count);
		return;
	}
	call->reads = pages;
	call->nr_reads = pages->in_window ? 0 : count;
	for (int i = 0; i < count; i++)
		end = put_read(call, end, &pages[i]);
	submit(call, RPC_PAGES_READ, end, count);
}

void backing_write(struct backing_call *call, struct transfer *page, bool in_background)
{
	call->rpc.manner.in_background = in_background;
	submit(call, RPC_PAGE_WRITE, put_write(call, call->rpc.request, page), 0);
}

void backing_exchange(struct backing_call *call, const struct transfer *read,
		      struct transfer *write)
{
	call->reads = read;
	call->nr_reads = !read->in_window;
	submit(call, RPC_PAGE_EXCHANGE,
	       put_write(call, put_read(call, call->rpc.request, read), write), 1);
}

/* `nr_reads` are the pages that the reply itself holds. */
static noinline bool take_reply(struct backing_call *call, int length)
{
	const char *reply = call->rpc.reply;
	bool has_place = call->write && pcache.is_one_sided;
	u64 place = 0;

	if (!check(length, call->node))
		return false;
	if ((size_t)length != call->nr_reads * PAGE_SIZE + has_place * sizeof(place))
		return check(-EBADMSG, call->node);
	for (int i = 0; i < call->nr_reads; i++, reply += PAGE_SIZE)
		copy_page(call->reads[i].data, reply);
	if (has_place && !(place = READ_ONCE(*(const u64 *)reply) & PTE_ADDRESS))
		return pcache_fail(
			"memory node %d does not offer one-sided reads; drop pcache.fetch",
			call->node);
	if (call->write)
		call->write->remote = (pte_t)call->node << PTE_NODE_SHIFT | place;
	return true;
}

bool backing_finish(struct backing_call *call)
{
	int length = rpc_wait(&call->rpc, RPC_DEFAULT_DEADLINE);
	bool done = likely(!(length | call->nr_reads) && !call->write) || take_reply(call, length);

	if (likely(done))
		profile_point_until(pcache_rpc, call->submitted_at, call->rpc.answered_at);
	if (unlikely(call->rpc.gave_way))
		pcache_profile_count(PCACHE_WAITS_YIELDED);
	rpc_end(&call->rpc);
	return done;
}

bool backing_read_now(const struct transfer *page)
{
	struct backing_call call;

	if (!backing_begin(&call, pte_node(page->remote)))
		return false;
	backing_read(&call, page);
	return backing_finish(&call);
}

bool backing_write_now(struct transfer *page)
{
	struct backing_call call;

	if (!backing_begin(&call, backing_home(page->address, page->remote)))
		return false;
	backing_write(&call, page, false);
	return backing_finish(&call);
}
