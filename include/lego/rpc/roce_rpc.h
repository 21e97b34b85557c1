/*
 * RPC over RDMA, for the kernel and for the programs on libibverbs: how the two ends find each
 * other, in UDP datagrams, and how a frame becomes one WRITE with immediate into the peer's row.
 */
#ifndef LEGO_RPC_ROCE_RPC_H
#define LEGO_RPC_ROCE_RPC_H

#include <lego/rpc/wire.h>

#define ROCE_SETUP_PORT 18515
#define ROCE_SETUP_MAGIC 0x6f67656c /* "lego" */
#define ROCE_SETUP_VERSION 1

/* Each end lends the other this much, to read and write. SENDs land there too. */
#define ROCE_SCRATCH_SIZE 65536U

/* Any may be lost or repeated. The first four fields keep their places in every version. */
enum roce_setup_kind {
	ROCE_SETUP_CONNECT = 1,
	ROCE_SETUP_ACCEPT,
	ROCE_SETUP_BUSY,	 /* the server has no room for a client now */
	ROCE_SETUP_INCOMPATIBLE, /* the answer to another version's CONNECT */
	ROCE_SETUP_CHECK,	 /* is this session alive? Only a "no" is answered: */
	ROCE_SETUP_CLOSED,
};

struct roce_setup {
	u32 magic;
	u16 version, kind;
	u64 session; /* chosen by the client, and never 0 */

	/* In CONNECT and ACCEPT, about the sender: */
	u32 node; /* but this is the memory node's number in both */
	u32 qpn, first_psn;
	u32 mtu; /* the client's largest; then the one that both use */
	u64 row_address, scratch_address;
	u32 row_key, scratch_key;
	u32 frame_stride;
	u32 lent_key; /* for reads of the pages that a memory node lends; 0 if it lends none */
};

struct roce_setup roce_setup_message(enum roce_setup_kind kind, u64 session);

/* Takes any bytes. A CONNECT of another version comes out as valid, with only its session. */
bool roce_setup_parse(const void *bytes, size_t size, struct roce_setup *setup);

/* The part of a frame that crosses, to the same offset in the peer's frame of that slot. */
struct roce_extent {
	u32 offset, length, immediate;
};

/*
 * A request goes without its id, which is the immediate. A reply is its payload alone, so that a
 * page is one packet; its immediate is the error and the id's low bits. Ids name their slots.
 */
struct roce_extent roce_rpc_extent(struct rpc_frame *frame, u32 id, bool is_reply);

static inline int roce_rpc_slot(u32 immediate)
{
	return immediate % RPC_SLOTS;
}

/* Spoils the length of a request whose header disagrees with the bytes that came. */
void roce_rpc_check_request(struct rpc_frame *frame, u32 written);

/* Fills in the header, the id last. False, with nothing done, unless it answers `request`. */
bool roce_rpc_take_reply(struct rpc_frame *frame, const struct rpc_frame *request, u32 immediate,
			 u32 written);

#endif
