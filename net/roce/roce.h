/*
 * RoCEv2 in the kernel. wire.c moves frames, network.c decides when, connection.c sets connections
 * up and ends them, and transport.c carries RPCs on them. One lock guards it all.
 */
#ifndef NET_ROCE_H
#define NET_ROCE_H

#include <lego/drivers/virtio_net.h>
#include <lego/node.h>
#include <lego/rpc/roce_qp.h>
#include <lego/rpc/roce_rpc.h>
#include <lego/rpc_transport.h>

#define MAX_NICS MAX_MEMORY_NODES

enum {
	ROW_REGION,
	SCRATCH_REGION,
	LENT_REGION
};

enum connection_state {
	LISTENING,
	CONNECTING,
	CONNECTED,
	CLOSED, /* for good on the processor; until it has cleaned up on a memory node */
};

struct connection {
	struct roce_qp qp;
	struct rpc_link *link;
	enum connection_state state;
	struct nic *nic; /* that leads to the peer, or NULL until ARP has found it */
	struct roce_setup own, peer;
	u16 peer_setup_port;
	u64 next_setup;	  /* when another CONNECT or CHECK may go */
	u64 wanted_until; /* another client asks for this memory node */
	bool told_busy, leaving;
	u64 completions; /* of signalled work */

	u32 wanted; /* atomic: the slots whose frames are to wake the RPC core */
	u32 unsent; /* slots that wait for the connection, or for room in its queue */

	/* On the processor: each slot's one-sided read, while it has pieces that are not posted. */
	struct roce_read {
		struct rpc_piece pieces[RPC_MAX_PAGES];
		int left;
	} reads[RPC_SLOTS];

	/* On a memory node: */
	u32 serving;  /* slots with a request that has no reply yet */
	u32 id_shift; /* added to a client's ids, so that none looks like an earlier client's */
	u32 last_id;
};

struct network {
	spinlock_t lock;
	struct station self;
	struct nic nics[MAX_NICS];
	int nr_nics;
	u32 nics_to_flush;
	u32 links_to_wake;				  /* atomic */
	struct connection *connections[MAX_MEMORY_NODES]; /* in the order of their memory nodes */
	int nr_connections;

	u64 bad_icrc, damaged, foreign, unknown_qp, no_buffer;
};

extern struct network network;

#define for_each_connection(each)                                                                 \
	for (int at__ = 0; at__ < network.nr_connections && ((each) = network.connections[at__]); \
	     at__++)

/* network.c. Leaving gives up the lock, then tells the cards and wakes the RPC core. */
int network_start(struct output *out);
unsigned long network_enter(void);
void network_leave(unsigned long flags);
void network_poll(void);
void network_want_interrupts(void);

/* The rest need the lock. */
void network_progress(void);

/* wire.c */
int wire_configure(struct output *out);
u32 wire_address_of(struct output *out, int node);
u8 *wire_begin_frame(struct nic *nic);
void wire_send_frame(struct nic *nic, u8 *frame, u32 size);
void wire_send_setup(struct nic *nic, const struct station *to, const struct roce_setup *setup);
void wire_arp_request(const struct station *who);
void wire_take_frame(struct nic *nic, u8 *frame, u32 size);

/* connection.c. connection_open takes the lock itself. */
int connection_open(struct rpc_link *link, struct output *out);
void connection_take_setup(struct nic *nic, const struct station *from,
			   const struct roce_setup *setup);
void connection_progress(struct connection *connection, u64 now);

/* transport.c */
void transport_arrived(struct roce_qp *qp, const struct roce_arrival *arrival);
void transport_read_done(struct connection *connection, int slot);
void transport_send_unsent(struct connection *connection);

#ifdef CONFIG_PROFILING
bool bench_take_bare_frame(struct nic *nic, const u8 *frame, u32 size);
#else
static inline bool bench_take_bare_frame(struct nic *nic, const u8 *frame, u32 size)
{
	return false;
}
#endif

#endif
