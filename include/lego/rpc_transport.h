/*
 * What a transport gives the RPC core: for each link, a row of frames that go out and a row that
 * come in. The core owns ids, deadlines, length checks, late replies and handlers.
 */
#ifndef LEGO_RPC_TRANSPORT_H
#define LEGO_RPC_TRANSPORT_H

#include <lego/rpc.h>
#include <lego/timeout.h>
#include <lego/timer.h>
#include <lego/wait.h>

#define ALL_SLOTS U32_MAX

/* Frames lie an odd number of pages and lines apart, so that they share no TLB or cache set. */
#define RPC_FRAME_STRIDE (RPC_MAX_PAYLOAD + PAGE_SIZE + CACHE_LINE)
#define RPC_ROW_SIZE (RPC_SLOTS * RPC_FRAME_STRIDE)

struct rpc_slot {
	bool taken;	/* atomic; its taker owns the rest */
	bool abandoned; /* the reply to `id` is still to come, and nobody wants it */
	bool expired;	/* and its caller gave up on it */
	u32 id;
	struct wait_queue reply_wait;
} __aligned(CACHE_LINE);

struct rpc_slot_queue {
	spinlock_t lock; /* guards the rest */
	struct list_head waiters;
	struct timer timer;
	bool looking;		/* the timer runs */
	struct timeout silence; /* since a waiter was last served */
};

/* One end of the connection between the processor and a memory node. */
struct rpc_link {
	/* Set by the core: */
	const struct rpc_transport *transport;
	int memory_node;
	bool is_server;

	/* Set by attach: */
	char *outgoing, *incoming; /* RPC_ROW_SIZE bytes each, zeroed */
	void *private;
	u64 poll_interval_ns; /* if wake-ups may not arrive: how long a waiter may sleep */

	/* The core's own: */
	bool connected, dead;
	u32 sleepers; /* atomic: the slots whose callers sleep */
	struct rpc_slot_queue queue;
	struct rpc_slot slots[RPC_SLOTS];

	/* On a simulated machine: */
	u32 arrived; /* the slots that have had a frame in, and none out since */
	struct sim_watchers watchers;
	struct sim_end *sim_end;
	void (*sim_copy)(struct rpc_link *link, int slot);
};

struct rpc_transport {
	const char *name;
	bool shares_memory;

	/* Returns 0, or the result of fail(). It need not wait for the peer. */
	int (*attach)(struct rpc_link *link, struct output *out);

	/* Makes an outgoing frame appear in the peer's incoming row, its id last. */
	void (*transmit)(struct rpc_link *link, int slot);

	/* Optional: moves frames that have arrived into the incoming row. Called from threads and
	 * from rpc_link_wake(), on several CPUs at once. */
	void (*poll)(struct rpc_link *link);

	/*
	 * Asks for, or calls off, a call of rpc_link_wake() when a frame arrives in these slots.
	 * A full barrier. One wake-up may use up the request.
	 */
	void (*want_wakeup)(struct rpc_link *link, u32 slots, bool wanted);

	/* Optional: a one-sided read of up to RPC_MAX_PAGES. It ends with rpc_read_done(). */
	void (*read)(struct rpc_link *link, int slot, const struct rpc_piece *pieces, int count);
};

#define DEFINE_RPC_TRANSPORT(name, ...)                                              \
	static const struct rpc_transport name##_transport = { #name, __VA_ARGS__ }; \
	REGISTER(rpc_transport, name, name##_transport)

static inline struct rpc_frame *rpc_frame_at(char *row, int slot)
{
	return (struct rpc_frame *)(row + slot * RPC_FRAME_STRIDE);
}

static inline void rpc_read_done(struct rpc_link *link, int slot)
{
	__atomic_store_n(&rpc_frame_at(link->incoming, slot)->id, link->slots[slot].id,
			 __ATOMIC_RELEASE);
}

/* The `read` of a transport whose window holds the lent pages. */
void rpc_read_window(struct rpc_link *link, int slot, const struct rpc_piece *pieces, int count);

/* For transports, in any context but an NMI. */
void rpc_link_wake(struct rpc_link *link);

#endif
