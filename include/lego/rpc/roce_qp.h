/*
 * One end of a RoCEv2 reliable connection: requester and responder. It has no lock, clock or
 * memory of its own. Its owner passes packets to roce_receive(), and calls roce_progress() after
 * a batch of them, after posting, and by roce_deadline().
 */
#ifndef LEGO_RPC_ROCE_QP_H
#define LEGO_RPC_ROCE_QP_H

#include <lego/rpc/roce_packet.h>

#define ROCE_SEND_QUEUE 256
#define ROCE_RECEIVE_QUEUE 64
#define ROCE_REGIONS 3
#define ROCE_WINDOW 96	  /* packets on their way */
#define ROCE_ACK_EVERY 32 /* packets between requests for an ACK, unless the work is signalled */
#define ROCE_MAX_MESSAGE (1U << 24)
#define ROCE_NEVER U64_MAX

enum roce_failure {
	ROCE_WORKING,
	ROCE_PEER_SILENT,
	ROCE_PEER_NOT_READY,
	ROCE_PEER_DENIED_ACCESS,
	ROCE_PEER_REFUSED,
	ROCE_PEER_BAD_ACCESS,
	ROCE_PEER_BAD_PACKET,
};

/* Completes "the peer ...". */
const char *roce_failure_text(enum roce_failure failure);

enum {
	ROCE_MAY_READ = 1,
	ROCE_MAY_WRITE = 2,
};

/* Memory that the peer may reach. With no rights, it is unused. */
struct roce_region {
	u8 *memory;
	u64 address, size;
	u32 key, rights;
	bool (*is_open)(u64 offset, u32 length); /* NULL if all of it always is */
};

/* The buffer must stay as it is until the peer has the message. */
struct roce_work {
	u8 operation; /* ROCE_SEND, ROCE_WRITE or ROCE_READ */
	bool has_immediate;
	bool signalled; /* ask for an ACK at once, and report the completion */
	u32 immediate;
	void *buffer;
	u32 length;
	u32 key;
	u64 address;
	u64 first_psn, end_psn; /* set by roce_post() */
};

/* A SEND, or a WRITE with immediate, has come whole and used up a posted receive. */
struct roce_arrival {
	u8 operation;
	bool has_immediate;
	u32 immediate, length;
	void *buffer; /* the receive's */
};

struct roce_qp;

/* They may post, but must not call roce_receive() or roce_progress(). */
struct roce_owner {
	/* Room for ETHER_MAX_FRAME bytes, or NULL if the link has none now. */
	u8 *(*begin_frame)(struct roce_qp *qp);
	void (*send_frame)(struct roce_qp *qp, u8 *frame, u32 size);
	void (*completed)(struct roce_qp *qp, const struct roce_work *work);
	void (*arrived)(struct roce_qp *qp, const struct roce_arrival *arrival);
};

#define ROCE_COUNTERS(each)                                                          \
	each(packets_sent) each(packets_received) each(retransmitted) each(timeouts) \
		each(ack_probes) each(duplicates) each(out_of_order) each(naks_sent) \
			each(naks_received) each(rnr_sent) each(rnr_received)        \
				each(messages_posted) each(messages_received)

struct roce_counters {
#define ROCE_COUNTER_FIELD(name) u64 name;
	ROCE_COUNTERS(ROCE_COUNTER_FIELD)
};

/* PSNs are kept in 64 bits, which never wrap; the wire has the low 24. */
struct roce_requester {
	struct roce_work queue[ROCE_SEND_QUEUE];
	u32 oldest, sending, free; /* places in the queue, modulo its size */
	u64 acked;		   /* the first PSN that is not acknowledged */
	u64 next;		   /* the one to send next */
	u64 sent_end, asked_end, posted_end;
	u64 read_end; /* of the last READ sent; one is on its way at a time */
	u64 timer_start, stuck_since;
	u64 resume_at; /* after an RNR NAK */
	u32 timeouts;  /* in a row */
	bool must_ask;
	bool went_back; /* since the last advance */
};

struct roce_responder {
	struct {
		void *buffer;
		u32 size;
	} receives[ROCE_RECEIVE_QUEUE];
	u32 oldest, free;
	u64 expected;
	u32 msn;
	bool ack_due, nak_sent;
	u8 fatal_syndrome;

	/* The message that is coming in, if `operation` is not 0: */
	u8 operation;
	u32 key, done, total;
	u64 address;
};

struct roce_qp {
	/* The owner's to set: */
	const struct roce_owner *owner;
	struct station local, remote;
	u32 remote_qpn, mtu;
	u64 ticks_per_ms;
	u64 peer_timeout_ms; /* how long the peer may go without acknowledging anything */
	struct roce_region regions[ROCE_REGIONS];

	enum roce_failure failure; /* once set, nothing more completes or arrives */
	struct roce_counters counters;
	struct roce_requester requester;
	struct roce_responder responder;
};

/* Empties the queues, and keeps the settings and the counters. */
void roce_start(struct roce_qp *qp, u32 first_psn, u32 peer_first_psn);

/* False if the queue is full, the work is too long, or the connection has failed. */
bool roce_post(struct roce_qp *qp, const struct roce_work *work);
bool roce_post_receive(struct roce_qp *qp, void *buffer, u32 size);

void roce_receive(struct roce_qp *qp, const struct roce_packet *packet, u64 now);
void roce_progress(struct roce_qp *qp, u64 now);
u64 roce_deadline(const struct roce_qp *qp);

static inline bool roce_all_acknowledged(const struct roce_qp *qp)
{
	return qp->requester.acked == qp->requester.posted_end;
}

#endif
