/*
 * Memory that a peer reaches without a frame. A page in it is known by its place: its offset from
 * the base, which is never 0. The pcache's lines lie there, so that a memory node can copy straight
 * into them; and so do the pages that a node lends for one-sided reads.
 */
#ifndef LEGO_RPC_WINDOW_H
#define LEGO_RPC_WINDOW_H

#include <lego/rpc/wire.h>

/* The transport sets it when it attaches. */
struct rpc_window {
	char *base;
	u64 first, end; /* the places that lines may have; none if the peer cannot reach them */
	u64 *lent;	/* atomic: a bit for each page below lent_end; NULL if none can be lent */
	u64 lent_end;

	/* In a region that machines share, the part that is this node's to give out: */
	bool is_region;
	u64 next, limit;
};

extern struct rpc_window rpc_window;

/* For a transport that reads this machine's own memory. False if that is short. */
bool rpc_window_open_own(bool has_lines);

/* Whole pages of a shared region, for good. NULL if it has no room. */
void *rpc_window_carve(u64 size);

/* The first gives NULL if memory is short. The second is false for a page that is not lent. */
void *rpc_lend_page(void);
bool rpc_free_lent_page(void *page);

static __always_inline u64 rpc_place_of(const void *page)
{
	return (const char *)page - rpc_window.base;
}

/* These two take any number, and give NULL if it is not what they are for. */
static __always_inline void *rpc_line_at(u64 place)
{
	return place % RPC_PAGE_SIZE || place < rpc_window.first || place >= rpc_window.end ?
		       NULL :
		       rpc_window.base + place;
}

static __always_inline void *rpc_lent_page_at(u64 place)
{
	u64 page = place / RPC_PAGE_SIZE;

	return place < rpc_window.lent_end &&
			       READ_ONCE(rpc_window.lent[page / 64]) >> page % 64 & 1 ?
		       rpc_window.base + page * RPC_PAGE_SIZE :
		       NULL;
}

#endif
