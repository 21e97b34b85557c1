/*
 * A check of a peer's RDMA operations that needs nothing of it but its scratch region: bytes are
 * put there by WRITE and by SEND, at sizes around the path MTU, and fetched back by READ.
 */
#ifndef LEGO_RPC_RDMA_CHECK_H
#define LEGO_RPC_RDMA_CHECK_H

#include <lego/rpc/roce_packet.h>

struct rdma_check {
	/* Does one operation on `buffer` and the scratch region, and waits. False if it failed. */
	bool (*operate)(struct rdma_check *check, enum roce_operation operation, u32 offset,
			u32 length);
	u8 *buffer; /* ROCE_SCRATCH_SIZE bytes */
	u32 mtu;

	char result[96];
};

/* Needs echo_init(). Either way, `result` says how it went. */
bool rdma_check_run(struct rdma_check *check);

#endif
