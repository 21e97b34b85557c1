/*
 * The requester: go-back-N. An ACK costs as much as a small message, so unsignalled work asks for
 * one only every ROCE_ACK_EVERY packets. If the traffic stops first, an empty WRITE asks instead:
 * it draws an ACK if all has arrived, and a NAK if not.
 */
#include <lib/string.h>

#include "qp_internal.h"

#define PROBE_AFTER_MS 2
#define FIRST_TIMEOUT_MS 4
#define MAX_BACKOFF_SHIFT 4
#define MIN_RETRIES 7 /* so that a stall of our own machine is not taken for the peer's */
#define OWN_STALL_MS 100

static struct roce_work *work_at(struct roce_requester *self, u32 place)
{
	return &self->queue[place % ROCE_SEND_QUEUE];
}

static bool awaits_ack(const struct roce_requester *self)
{
	return self->asked_end > self->acked;
}

bool roce_post(struct roce_qp *qp, const struct roce_work *work)
{
	struct roce_requester *self = &qp->requester;
	struct roce_work *place = work_at(self, self->free);

	if (qp->failure || self->free - self->oldest == ROCE_SEND_QUEUE ||
	    work->length > ROCE_MAX_MESSAGE)
		return false;
	if (roce_all_acknowledged(qp))
		self->timer_start = 0; /* the next roce_progress() starts it */
	*place = *work;
	place->first_psn = self->posted_end;
	place->end_psn = self->posted_end += packets_for(qp, work->length);
	self->free++;
	qp->counters.messages_posted += work->buffer != NULL;
	return true;
}

u64 roce_deadline(const struct roce_qp *qp)
{
	const struct roce_requester *self = &qp->requester;
	u64 ms = awaits_ack(self) ?
			 FIRST_TIMEOUT_MS << min(self->timeouts, (u32)MAX_BACKOFF_SHIFT) :
			 PROBE_AFTER_MS;

	if (qp->failure || roce_all_acknowledged(qp))
		return ROCE_NEVER;
	return self->resume_at ?: self->timer_start + ms * qp->ticks_per_ms;
}

static void go_back(struct roce_requester *self)
{
	self->next = self->read_end = self->acked;
	self->sending = self->oldest;
	self->went_back = true;
}

static bool peer_timed_out(const struct roce_qp *qp, u64 now)
{
	u64 since = qp->requester.stuck_since;

	return now > since && now - since > qp->peer_timeout_ms * qp->ticks_per_ms;
}

static void handle_deadline(struct roce_qp *qp, u64 now)
{
	struct roce_requester *self = &qp->requester;
	u64 late = now - roce_deadline(qp);

	/* If we come this late, the host was not running us, and perhaps not the peer either. */
	if (late > OWN_STALL_MS * qp->ticks_per_ms)
		self->stuck_since += late;
	if (self->resume_at) {
		self->resume_at = 0;
	} else if (awaits_ack(self)) {
		qp->counters.timeouts++;
		if (++self->timeouts > MIN_RETRIES && peer_timed_out(qp, now))
			qp->failure = ROCE_PEER_SILENT;
		go_back(self);
	} else if (self->next == self->posted_end) {
		qp->counters.ack_probes +=
			roce_post(qp, &(struct roce_work){ .operation = ROCE_WRITE });
	} else {
		/* The next packet asks. If the link never takes it, that counts as silence. */
		self->must_ask = true;
		self->asked_end = self->acked + 1;
		self->stuck_since = now;
	}
	self->timer_start = now;
}

/* Sends the packet at `next`. A READ is one packet, for all that is left of it. */
static bool send_packet(struct roce_qp *qp, const struct roce_work *work, u64 now)
{
	struct roce_requester *self = &qp->requester;
	bool is_read = work->operation == ROCE_READ, again = self->next < self->sent_end;
	u32 offset = (self->next - work->first_psn) * qp->mtu;
	u64 end = is_read ? work->end_psn : self->next + 1;
	bool last = end == work->end_psn;
	struct roce_packet packet = {
		.operation = work->operation,
		.flags = (is_read || !offset ? ROCE_FIRST : 0) | (last ? ROCE_LAST : 0) |
			 (last && !is_read && work->has_immediate ? ROCE_IMMEDIATE : 0),
		.wants_ack = is_read || self->must_ask || self->timeouts || end == self->sent_end ||
			     (last && (work->signalled || !work->buffer)) ||
			     end >= max(self->asked_end, self->acked) + ROCE_ACK_EVERY,
		.psn = self->next,
		.address = work->address + offset,
		.key = work->key,
		.total = work->length - offset,
		.immediate = work->immediate,
		.length = is_read ? 0 : min(work->length - offset, qp->mtu),
		.payload = work->length ? (const u8 *)work->buffer + offset : NULL,
	};

	if ((is_read && self->read_end > self->acked) || !roce_emit(qp, &packet))
		return false;
	if (!awaits_ack(self))
		self->timer_start = self->stuck_since = now;
	if (packet.wants_ack)
		self->asked_end = max(self->asked_end, end);
	if (is_read)
		self->read_end = end;
	qp->counters.retransmitted += again;
	self->must_ask = false;
	self->next = end;
	self->sent_end = max(self->sent_end, end);
	self->sending += last;
	return true;
}

void roce_send_requests(struct roce_qp *qp, u64 now)
{
	struct roce_requester *self = &qp->requester;

	if (!self->timer_start)
		self->timer_start = now;
	if (now >= roce_deadline(qp))
		handle_deadline(qp, now);
	/* After a timeout one packet goes alone: the answer says how many more are needed. */
	while (!qp->failure && !self->resume_at && self->next < self->posted_end &&
	       self->next - self->acked < (self->timeouts ? 1 : ROCE_WINDOW) &&
	       send_packet(qp, work_at(self, self->sending), now))
		continue;
}

static void advance_to(struct roce_qp *qp, u64 end, u64 now)
{
	struct roce_requester *self = &qp->requester;
	struct roce_work work = *work_at(self, self->oldest);

	self->acked = end;
	self->oldest += end == work.end_psn;
	if (self->next < end) {
		self->next = end;
		self->sending = self->oldest;
	}
	self->timeouts = 0;
	self->went_back = false;
	self->timer_start = self->stuck_since = now;
	if (end == work.end_psn && work.signalled)
		qp->owner->completed(qp, &work);
}

/* Everything below `end` has arrived. False if that passes a READ, whose data is then lost. */
static bool acknowledge_below(struct roce_qp *qp, u64 end, u64 now)
{
	struct roce_requester *self = &qp->requester;

	while (self->acked < end) {
		const struct roce_work *work = work_at(self, self->oldest);

		if (work->operation == ROCE_READ) {
			if (!self->went_back)
				go_back(self);
			return false;
		}
		advance_to(qp, min(end, work->end_psn), now);
	}
	return true;
}

static void take_read_data(struct roce_qp *qp, const struct roce_packet *packet, u64 now)
{
	struct roce_requester *self = &qp->requester;
	const struct roce_work *work = work_at(self, self->oldest);
	u32 offset = (self->acked - work->first_psn) * qp->mtu;

	if (work->operation != ROCE_READ || packet->length != min(work->length - offset, qp->mtu)) {
		qp->failure = ROCE_PEER_BAD_PACKET;
		return;
	}
	if (packet->length)
		memcpy((u8 *)work->buffer + offset, packet->payload, packet->length);
	advance_to(qp, self->acked + 1, now);
}

/* The codes from 2 on alternate between 2 and 3 times a power of two; 0 is the longest. */
static u64 rnr_delay_10us(u32 code)
{
	return code == 1 ? 1 : code ? (2ULL + code % 2) << (code / 2 - 1) : 65536;
}

static void take_nak(struct roce_qp *qp, u8 syndrome, u64 now)
{
	struct roce_requester *self = &qp->requester;

	if ((syndrome & ROCE_SYNDROME_KIND) == ROCE_RNR) {
		qp->counters.rnr_received++;
		if (peer_timed_out(qp, now))
			qp->failure = ROCE_PEER_NOT_READY;
		self->resume_at = now + rnr_delay_10us(syndrome & 31) * qp->ticks_per_ms / 100 + 1;
		self->timeouts = 0;
		go_back(self);
		return;
	}
	qp->counters.naks_received++;
	if (syndrome == ROCE_NAK_ACCESS)
		qp->failure = ROCE_PEER_DENIED_ACCESS;
	else if (syndrome != ROCE_NAK_SEQUENCE)
		qp->failure = ROCE_PEER_REFUSED;
	else if (!self->went_back)
		go_back(self);
}

void roce_take_response(struct roce_qp *qp, const struct roce_packet *packet, u64 now)
{
	struct roce_requester *self = &qp->requester;
	u64 psn = widen_psn(packet->psn, self->acked);

	if (psn < self->acked || psn >= self->sent_end)
		return;
	if (packet->operation == ROCE_READ_RESPONSE) {
		if (acknowledge_below(qp, psn, now))
			take_read_data(qp, packet, now);
	} else if (packet->syndrome & ROCE_SYNDROME_KIND) {
		acknowledge_below(qp, psn, now);
		take_nak(qp, packet->syndrome, now);
	} else {
		acknowledge_below(qp, psn + 1, now);
	}
}
