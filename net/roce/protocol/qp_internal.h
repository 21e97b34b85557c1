/* What the requester and the responder of a connection share. */
#ifndef NET_ROCE_PROTOCOL_QP_INTERNAL_H
#define NET_ROCE_PROTOCOL_QP_INTERNAL_H

#include <lego/rpc/roce_qp.h>

/* The 64-bit PSN that is nearest to `near` and ends in these 24 bits. */
static inline u64 widen_psn(u32 psn, u64 near)
{
	return near + ((s32)((psn - (u32)near) << 8) >> 8);
}

static inline u32 packets_for(const struct roce_qp *qp, u32 length)
{
	return length ? (length - 1) / qp->mtu + 1 : 1;
}

/* False if the link has no room now. */
bool roce_emit(struct roce_qp *qp, struct roce_packet *packet);

void roce_take_response(struct roce_qp *qp, const struct roce_packet *packet, u64 now);
void roce_send_requests(struct roce_qp *qp, u64 now);
void roce_take_request(struct roce_qp *qp, const struct roce_packet *packet);
void roce_send_due_ack(struct roce_qp *qp);

#endif
