/* One end of the RPC connection of <lego/rpc/roce_rpc.h>, on libibverbs. */
#ifndef TOOLS_RDMA_VERBS_H
#define TOOLS_RDMA_VERBS_H

#include <infiniband/verbs.h>
#include <netinet/in.h>

#include <lego/rpc/roce_packet.h>
#include <lego/rpc/roce_rpc.h>

#define FRAME_STRIDE ALIGN(sizeof(struct rpc_frame), 64)
#define MAX_RECEIVES (2 * RPC_SLOTS)

/* A port of a device, with one of its RoCEv2 addresses. */
struct device {
	/* Settings: */
	u32 ip;	 /* 0 takes the first address that any device has */
	u32 mtu; /* lowered to the port's */
	u32 timeout_seconds, receives;

	char name[IBV_SYSFS_NAME_MAX];
	struct ibv_context *context;
	struct ibv_pd *domain;
	struct ibv_comp_channel *channel;
	u8 port, gid_index;
};

#define DEFAULT_DEVICE \
	((struct device){ .mtu = ROCE_MAX_MTU, .timeout_seconds = 8, .receives = MAX_RECEIVES })

struct endpoint {
	struct device *device;
	struct ibv_cq *completions;
	struct ibv_qp *qp;
	struct ibv_mr *incoming, *outgoing, *scratch;
	struct roce_setup own, peer;
	u32 inline_limit;
	u32 posted; /* atomic */
};

/* Both die, saying how to make a device, if there is none. */
void device_require_any(void);
void device_open(struct device *device);

/* These return NULL, or what went wrong. After a failure, only close the endpoint. */
const char *endpoint_open(struct endpoint *self, struct device *device, struct roce_setup own);
const char *endpoint_connect(struct endpoint *self, u32 peer_ip, const struct roce_setup *peer);
void endpoint_close(struct endpoint *self);

/* These return false if the queue is full or broken. */
bool endpoint_post_receive(struct endpoint *self);
bool endpoint_send_frame(struct endpoint *self, int slot, bool is_reply);

/* Signalled, with `id` in its completion. The bytes lie at the start of the outgoing row. */
bool endpoint_post(struct endpoint *self, enum ibv_wr_opcode opcode, u32 length, u64 address,
		   u32 key, u64 id);

/* Completes "the peer ...". */
const char *completion_text(enum ibv_wc_status status);

static inline struct rpc_frame *frame_in(const struct ibv_mr *row, int slot)
{
	return (struct rpc_frame *)((char *)row->addr + slot * FRAME_STRIDE);
}

static inline struct sockaddr_in setup_address(u32 ip)
{
	return (struct sockaddr_in){ AF_INET, htons(ROCE_SETUP_PORT), { htonl(ip) }, { 0 } };
}

u64 random_number(void);

#endif
