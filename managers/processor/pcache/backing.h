/* The pcache's backing store: pages on the memory nodes. False is a failure of the pcache. */
#ifndef MANAGERS_PROCESSOR_PCACHE_BACKING_H
#define MANAGERS_PROCESSOR_PCACHE_BACKING_H

#include <lego/rpc.h>

#include "pcache.h"

/* A page on its way to or from a memory node. */
struct transfer {
	u64 space;
	unsigned long address;
	pte_t remote; /* the bits of PTE_REMOTE. A write sets them */
	void *data;
	bool in_window; /* so the memory node can copy it */
};

/* Begin it, start one of the three things, and finish it. The transfers must last until then. */
struct backing_call {
	struct rpc_call rpc;
	int node, nr_reads;
	const struct transfer *reads;
	struct transfer *write;
	u64 submitted_at;
};

bool backing_begin(struct backing_call *call, int node);
/* For a caller that has another call out. Its false is no failure. */
bool backing_try_begin(struct backing_call *call, int node);

void backing_read(struct backing_call *call, const struct transfer *page);
void backing_read_ahead(struct backing_call *call, const struct transfer *pages, int count);
void backing_write(struct backing_call *call, struct transfer *page, bool in_background);
void backing_exchange(struct backing_call *call, const struct transfer *read,
		      struct transfer *write);

bool backing_finish(struct backing_call *call);

/* The rest of backing_start_direct(), once the request is on its way. */
bool backing_note_direct(struct backing_call *call, int node, int result);

/* backing_begin() and backing_read() for the usual miss, in which every instruction shows. */
static __always_inline bool backing_start_direct(struct backing_call *call, int node, u64 space,
						 unsigned long address, const void *data)
{
	call->rpc.manner = (union rpc_manner){ .pages_back = 1 };
	return backing_note_direct(
		call, node,
		rpc_start(&call->rpc, node, RPC_PAGE_READ, space, address, rpc_place_of(data)));
}

/* All of that, for one page. */
bool backing_read_now(const struct transfer *page);
bool backing_write_now(struct transfer *page);

/* The node that has the page, or will have it. */
int backing_home(unsigned long address, pte_t entry);

bool backing_create(u64 space);
bool backing_clone(u64 space, u64 clone);
bool backing_destroy(u64 space);

/* On the nodes of a mask. */
bool backing_discard(u32 nodes, u64 space, unsigned long start, unsigned long end);
bool backing_move(u32 nodes, u64 space, unsigned long start, unsigned long end,
		  unsigned long destination);

#endif
