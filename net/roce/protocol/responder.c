/* The responder. It carries out each packet once, in order, and checks all of it beforehand. */
#include <lib/string.h>

#include "qp_internal.h"

#define RNR_TIMER_CODE 12 /* 0.64 ms */

bool roce_post_receive(struct roce_qp *qp, void *buffer, u32 size)
{
	struct roce_responder *self = &qp->responder;

	if (qp->failure || self->free - self->oldest == ROCE_RECEIVE_QUEUE)
		return false;
	self->receives[self->free % ROCE_RECEIVE_QUEUE].buffer = buffer;
	self->receives[self->free++ % ROCE_RECEIVE_QUEUE].size = size;
	return true;
}

/* An ACK names the last packet taken, and a NAK the first that was not: both cover all before. */
static void answer(struct roce_qp *qp, u8 syndrome)
{
	struct roce_responder *self = &qp->responder;
	struct roce_packet packet = { .operation = ROCE_ACKNOWLEDGE,
				      .flags = ROCE_FIRST | ROCE_LAST,
				      .psn = self->expected - (syndrome == ROCE_ACK),
				      .syndrome = syndrome,
				      .msn = self->msn };

	if (!roce_emit(qp, &packet))
		return;
	self->ack_due = false;
	self->nak_sent |= syndrome != ROCE_ACK;
	qp->counters.rnr_sent += (syndrome & ROCE_SYNDROME_KIND) == ROCE_RNR;
	qp->counters.naks_sent += syndrome >= ROCE_NAK_SEQUENCE;
}

void roce_send_due_ack(struct roce_qp *qp)
{
	answer(qp, ROCE_ACK);
}

/* NULL unless one region has this key, this right and the whole range. */
static u8 *lookup_region(struct roce_qp *qp, u32 key, u64 address, u32 length, u32 right)
{
	for (struct roce_region *region = qp->regions; region < qp->regions + ROCE_REGIONS;
	     region++)
		if (region->key == key && region->rights & right && address >= region->address &&
		    length <= region->size && address - region->address <= region->size - length &&
		    (!region->is_open || region->is_open(address - region->address, length)))
			return region->memory + (address - region->address);
	return NULL;
}

/* What the link has no room for is lost, and the requester asks for it again. */
static u8 serve_read(struct roce_qp *qp, const struct roce_packet *request, u32 msn)
{
	const u8 *data =
		lookup_region(qp, request->key, request->address, request->total, ROCE_MAY_READ);
	u32 packets = packets_for(qp, request->total);

	if (request->length || request->total > ROCE_MAX_MESSAGE)
		return ROCE_NAK_INVALID;
	if (!data && request->total)
		return ROCE_NAK_ACCESS;
	for (u32 i = 0; i < packets; i++) {
		struct roce_packet response = {
			.operation = ROCE_READ_RESPONSE,
			.flags = (i ? 0 : ROCE_FIRST) | (i == packets - 1 ? ROCE_LAST : 0),
			.psn = request->psn + i,
			.syndrome = ROCE_ACK,
			.msn = msn,
			.length = min(request->total - i * qp->mtu, qp->mtu),
			.payload = data ? data + i * qp->mtu : NULL,
		};

		if (!roce_emit(qp, &response))
			break;
	}
	return ROCE_ACK;
}

static bool fits_sequence(const struct roce_qp *qp, const struct roce_packet *packet)
{
	bool first = packet->flags & ROCE_FIRST;

	if (packet->operation == ROCE_UNSUPPORTED ||
	    qp->responder.operation != (first ? 0 : packet->operation))
		return false;
	if (!(packet->flags & ROCE_LAST))
		return packet->length == qp->mtu;
	return packet->length <= qp->mtu && (first || packet->length);
}

static u8 find_destination(struct roce_qp *qp, const struct roce_packet *packet, u8 **to)
{
	struct roce_responder *self = &qp->responder;
	u32 left = self->total - self->done;

	if (packet->operation == ROCE_SEND) {
		u32 place = self->oldest % ROCE_RECEIVE_QUEUE;

		if (packet->length > self->receives[place].size - self->done)
			return ROCE_NAK_INVALID;
		*to = packet->length ? (u8 *)self->receives[place].buffer + self->done : NULL;
		return ROCE_ACK;
	}
	if (packet->flags & ROCE_LAST ? packet->length != left : packet->length >= left)
		return ROCE_NAK_INVALID;
	/* All the rest is checked, so that a bad WRITE leaves not even its first packet. */
	*to = lookup_region(qp, self->key, self->address + self->done, left, ROCE_MAY_WRITE);
	return *to || !left ? ROCE_ACK : ROCE_NAK_ACCESS;
}

static u8 take_data(struct roce_qp *qp, const struct roce_packet *packet)
{
	struct roce_responder *self = &qp->responder;
	bool uses_receive = packet->operation == ROCE_SEND || packet->flags & ROCE_IMMEDIATE;
	u8 *to, verdict;

	if (uses_receive && self->oldest == self->free)
		return ROCE_RNR | RNR_TIMER_CODE;
	if (packet->flags & ROCE_FIRST) {
		self->key = packet->key;
		self->address = packet->address;
		self->total = packet->total;
		self->done = 0;
	}
	verdict = find_destination(qp, packet, &to);
	if (verdict != ROCE_ACK)
		return verdict;
	if (packet->length)
		memcpy(to, packet->payload, packet->length);
	self->done += packet->length;
	self->expected++;
	self->ack_due |= packet->wants_ack;
	self->operation = packet->flags & ROCE_LAST ? 0 : packet->operation;
	if (self->operation)
		return ROCE_ACK;
	self->msn++;
	qp->counters.messages_received += uses_receive || self->done;
	if (uses_receive)
		qp->owner->arrived(
			qp, &(struct roce_arrival){
				    packet->operation, packet->flags & ROCE_IMMEDIATE,
				    packet->immediate, self->done,
				    self->receives[self->oldest++ % ROCE_RECEIVE_QUEUE].buffer });
	return ROCE_ACK;
}

static u8 take_next(struct roce_qp *qp, const struct roce_packet *packet)
{
	struct roce_responder *self = &qp->responder;
	u8 verdict;

	self->nak_sent = false;
	if (!fits_sequence(qp, packet))
		return ROCE_NAK_INVALID;
	if (packet->operation != ROCE_READ)
		return take_data(qp, packet);
	verdict = serve_read(qp, packet, self->msn + 1);
	if (verdict == ROCE_ACK) {
		self->expected += packets_for(qp, packet->total);
		self->msn++;
		self->ack_due = false;
		qp->counters.messages_received++;
	}
	return verdict;
}

void roce_take_request(struct roce_qp *qp, const struct roce_packet *packet)
{
	struct roce_responder *self = &qp->responder;
	u64 psn = widen_psn(packet->psn, self->expected);
	u8 verdict = ROCE_ACK;

	if (qp->failure) {
		/* The first NAK may have been lost. */
		if (self->fatal_syndrome && packet->wants_ack)
			answer(qp, self->fatal_syndrome);
		return;
	}
	if (psn == self->expected) {
		verdict = take_next(qp, packet);
	} else if (psn > self->expected) {
		qp->counters.out_of_order++;
		if (!self->nak_sent)
			verdict = ROCE_NAK_SEQUENCE;
	} else {
		qp->counters.duplicates++;
		if (packet->operation != ROCE_READ)
			self->ack_due = true;
		else if (psn + packets_for(qp, packet->total) <= self->expected)
			verdict = serve_read(qp, packet, self->msn);
		/* A late copy of a READ that was served may find its page gone. */
		verdict = verdict == ROCE_NAK_ACCESS ? ROCE_ACK : verdict;
	}
	if (verdict == ROCE_ACK)
		return;
	answer(qp, verdict);
	if (verdict > ROCE_NAK_SEQUENCE) {
		self->fatal_syndrome = verdict;
		qp->failure =
			verdict == ROCE_NAK_ACCESS ? ROCE_PEER_BAD_ACCESS : ROCE_PEER_BAD_PACKET;
	}
}
