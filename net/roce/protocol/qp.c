#include <lib/string.h>

#include "qp_internal.h"

/* Leaves room below the first PSN for widen_psn(). */
#define PSN_BASE (ROCE_PSN_MASK + 1ULL)

void roce_start(struct roce_qp *qp, u32 first_psn, u32 peer_first_psn)
{
	struct roce_requester *requester = &qp->requester;

	memset(requester, 0, sizeof(*requester));
	memset(&qp->responder, 0, sizeof(qp->responder));
	requester->acked = requester->next = requester->sent_end = requester->asked_end =
		requester->posted_end = PSN_BASE + first_psn;
	qp->responder.expected = PSN_BASE + peer_first_psn;
	qp->failure = ROCE_WORKING;
}

bool roce_emit(struct roce_qp *qp, struct roce_packet *packet)
{
	u8 *frame = qp->owner->begin_frame(qp);

	if (!frame)
		return false;
	packet->qpn = qp->remote_qpn;
	qp->counters.packets_sent++;
	qp->owner->send_frame(qp, frame, roce_build(frame, &qp->local, &qp->remote, packet));
	return true;
}

void roce_receive(struct roce_qp *qp, const struct roce_packet *packet, u64 now)
{
	qp->counters.packets_received++;
	if (packet->operation < ROCE_READ_RESPONSE)
		roce_take_request(qp, packet);
	else if (!qp->failure)
		roce_take_response(qp, packet, now);
}

void roce_progress(struct roce_qp *qp, u64 now)
{
	if (qp->failure)
		return;
	roce_send_requests(qp, now);
	if (qp->responder.ack_due)
		roce_send_due_ack(qp);
}

const char *roce_failure_text(enum roce_failure failure)
{
	static const char *const texts[] = {
		[ROCE_WORKING] = "is connected",
		[ROCE_PEER_SILENT] = "acknowledges nothing: the link is cut, or the node is down",
		[ROCE_PEER_NOT_READY] = "stays not ready: it posts no receives",
		[ROCE_PEER_DENIED_ACCESS] = "refused a key or a range (NAK 0x62)",
		[ROCE_PEER_REFUSED] = "refused a request as invalid: are the path MTUs equal?",
		[ROCE_PEER_BAD_ACCESS] = "used a wrong key or range, and got a NAK",
		[ROCE_PEER_BAD_PACKET] = "sent a packet that breaks the protocol",
	};

	return texts[failure];
}
