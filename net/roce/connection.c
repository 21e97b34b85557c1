/*
 * A connection's life. The processor sends CONNECT until it gets ACCEPT. When its packets go
 * unanswered it sends CHECK, to which a peer that has restarted says CLOSED. A memory node has one
 * client at a time, and waits for it for ever, unless another one asks.
 */
#include <lego/mm.h>
#include <lego/printk.h>
#include <lib/string.h>

#include "roce.h"

#define SETUP_RETRY_MS 50
#define TIMEOUTS_BEFORE_CHECK 3
#define WANTED_FOR_MS 1000
#define FOR_EVER_MS (1ULL << 31)
#define FIRST_QPN 0x100
#define FIRST_SOURCE_PORT 0xc000
#define RANDOM_PSN U32_MAX

/* What the peer calls our regions. These are not the kernel's addresses. */
#define ROW_ADDRESS 0x10000000
#define SCRATCH_ADDRESS 0x20000000

static u64 largest_mtu = ROCE_MAX_MTU, first_psn = RANDOM_PSN, timeout_ms = 8000;
static struct wait_queue departures;

DEFINE_BOOT_PARAM(roce_mtu, "roce.mtu", &largest_mtu, ROCE_MIN_MTU, ROCE_MAX_MTU,
		  "the largest path MTU to use, a power of two");
DEFINE_BOOT_PARAM(roce_psn, "roce.psn", &first_psn, 0, RANDOM_PSN,
		  "the first PSN; from 2^24 up, a random one");
DEFINE_PARAM(roce_timeout, "roce.timeout_ms", &timeout_ms, 100, 3600000,
	     "a peer that acknowledges nothing for this long is gone");

static u8 *begin_frame(struct roce_qp *qp)
{
	return wire_begin_frame(container_of(qp, struct connection, qp)->nic);
}

static void send_frame(struct roce_qp *qp, u8 *frame, u32 size)
{
	wire_send_frame(container_of(qp, struct connection, qp)->nic, frame, size);
}

static void count_completion(struct roce_qp *qp, const struct roce_work *work)
{
	struct connection *self = container_of(qp, struct connection, qp);

	if (work->operation == ROCE_READ && work->immediate)
		transport_read_done(self, work->immediate - 1);
	else
		self->completions++;
}

static bool is_lent(u64 offset, u32 length)
{
	return offset % PAGE_SIZE + length <= PAGE_SIZE && rpc_lent_page_at(offset);
}

static const struct roce_owner owner = { begin_frame, send_frame, count_completion,
					 transport_arrived };

/* Different in each boot and each session, so that stale packets miss. It is no secret. */
static u64 session_random(void)
{
	static u64 state;

	state += clock_ticks();
	return random_next(&state);
}

static u32 mtu_of(const struct nic *nic)
{
	return min(roce_path_mtu(nic->mtu), (u32)largest_mtu);
}

static void describe_own_end(struct connection *self, enum roce_setup_kind kind, u64 session)
{
	struct roce_setup *own = &self->own;

	*own = roce_setup_message(kind, session);
	own->node = self->link->memory_node;
	own->qpn = (FIRST_QPN + session_random() % 0xf000) << 4 | own->node;
	own->first_psn = first_psn > ROCE_PSN_MASK ? session_random() & ROCE_PSN_MASK : first_psn;
	own->row_address = ROW_ADDRESS;
	own->scratch_address = SCRATCH_ADDRESS;
	own->row_key = self->qp.regions[ROW_REGION].key = session_random();
	own->scratch_key = self->qp.regions[SCRATCH_REGION].key = session_random();
	if (self->link->is_server)
		own->lent_key = self->qp.regions[LENT_REGION].key = session_random() | 1;
	own->frame_stride = RPC_FRAME_STRIDE;
}

static void establish(struct connection *self, struct nic *nic, const struct station *from,
		      const struct roce_setup *peer)
{
	struct roce_qp *qp = &self->qp;

	self->peer = *peer;
	self->nic = nic;
	self->peer_setup_port = from->port;
	self->state = CONNECTED;
	self->wanted_until = 0;
	qp->local = (struct station){ network.self.mac, FIRST_SOURCE_PORT | (u16)self->own.qpn,
				      network.self.ip };
	qp->remote = (struct station){ from->mac, ROCE_PORT, from->ip };
	qp->remote_qpn = peer->qpn;
	qp->mtu = self->own.mtu = min(peer->mtu, mtu_of(nic));
	roce_start(qp, self->own.first_psn, peer->first_psn);
	while (roce_post_receive(qp, qp->regions[SCRATCH_REGION].memory, ROCE_SCRATCH_SIZE))
		continue;
	pr_info("roce: connected to " IP_FORMAT ", path MTU %u\n", IP_ARGS(from->ip), qp->mtu);
}

/* `why` completes "the peer ...". */
static void close_connection(struct connection *self, const char *why)
{
	struct rpc_link *link = self->link;
	u32 ip = self->qp.remote.ip;

	self->state = CLOSED;
	if (link->is_server) {
		pr_warn("roce: the client at " IP_FORMAT " %s; freeing what it held\n", IP_ARGS(ip),
			why);
		wake_up_all(&departures);
	} else if (!self->leaving && !__atomic_exchange_n(&link->dead, true, __ATOMIC_SEQ_CST)) {
		node_note_failure(fail(&log_output, "memory node %d at " IP_FORMAT " %s",
				       link->memory_node, IP_ARGS(ip), why));
		__atomic_fetch_or(&network.links_to_wake, 1U << link->memory_node,
				  __ATOMIC_SEQ_CST);
	}
}

static void clean_up_after_clients(void *argument)
{
	struct connection *self = argument;
	const struct rpc_departure *departure;

	for (;;) {
		unsigned long flags;

		wait_event(&departures, READ_ONCE(self->state) == CLOSED);
		while (READ_ONCE(self->serving))
			sleep_ms(1);
		for_each_registered(rpc_departure, departure)
			departure->forget_client();
		flags = network_enter();
		self->unsent = 0;
		self->id_shift = ALIGN(self->last_id + 1, RPC_SLOTS);
		self->state = LISTENING;
		network_leave(flags);
	}
}

static void answer(struct nic *nic, const struct station *to, enum roce_setup_kind kind,
		   u64 session)
{
	struct roce_setup setup = roce_setup_message(kind, session);

	wire_send_setup(nic, to, &setup);
}

static void take_connect(struct connection *self, struct nic *nic, const struct station *from,
			 const struct roce_setup *setup)
{
	if (setup->version != ROCE_SETUP_VERSION) {
		answer(nic, from, ROCE_SETUP_INCOMPATIBLE, setup->session);
	} else if (self->own.session == setup->session) {
		/* A repeat. The frame's source address is under no checksum, so take it anew. */
		self->qp.remote.mac = from->mac;
		if (self->state == CONNECTED)
			wire_send_setup(nic, from, &self->own);
	} else if (self->state == LISTENING) {
		describe_own_end(self, ROCE_SETUP_ACCEPT, setup->session);
		establish(self, nic, from, setup);
		wire_send_setup(nic, from, &self->own);
	} else if (self->state == CLOSED) {
		return;
	} else if (from->ip == self->qp.remote.ip && from->port == self->peer_setup_port) {
		close_connection(self, "has restarted");
	} else {
		self->wanted_until = deadline_in_ms(WANTED_FOR_MS);
		if (roce_all_acknowledged(&self->qp))
			roce_post(&self->qp, &(struct roce_work){ .operation = ROCE_WRITE });
		answer(nic, from, ROCE_SETUP_BUSY, setup->session);
	}
}

static void take_answer(struct connection *self, struct nic *nic, const struct station *from,
			const struct roce_setup *setup)
{
	if (setup->kind == ROCE_SETUP_INCOMPATIBLE) {
		close_connection(self, "speaks another protocol: use one build on all nodes");
	} else if (setup->kind == ROCE_SETUP_BUSY && !self->told_busy) {
		self->told_busy = true;
		pr_warn("roce: memory node %u is busy with other clients; waiting\n",
			self->own.node);
	} else if (setup->kind == ROCE_SETUP_ACCEPT && setup->node != self->own.node) {
		close_connection(self, "is another node: check roce.ipN, and each node's number");
	} else if (setup->kind == ROCE_SETUP_ACCEPT) {
		establish(self, nic, from, setup);
	}
}

void connection_take_setup(struct nic *nic, const struct station *from,
			   const struct roce_setup *setup)
{
	struct connection *each;

	for_each_connection(each) {
		if (setup->kind == ROCE_SETUP_CONNECT && each->link->is_server) {
			take_connect(each, nic, from, setup);
			return;
		}
		if (each->own.session != setup->session || each->qp.remote.ip != from->ip)
			continue;
		if (each->state == CONNECTING) {
			take_answer(each, nic, from, setup);
			return;
		}
		if (each->state != CONNECTED)
			break;
		if (setup->kind == ROCE_SETUP_CLOSED)
			close_connection(
				each,
				each->link->is_server ?
					"has left" :
					"has restarted, or dropped the connection: its pages are lost");
		return;
	}
	if (setup->kind == ROCE_SETUP_CHECK)
		answer(nic, from, ROCE_SETUP_CLOSED, setup->session);
}

static void send_connect_or_check(struct connection *self)
{
	struct station peer = { self->qp.remote.mac, self->peer_setup_port, self->qp.remote.ip };

	self->next_setup = deadline_in_ms(SETUP_RETRY_MS);
	if (self->state == CONNECTED) {
		answer(self->nic, &peer, ROCE_SETUP_CHECK, self->own.session);
	} else if (self->nic) {
		self->own.mtu = mtu_of(self->nic);
		wire_send_setup(self->nic, &peer, &self->own);
	}
	wire_arp_request(&peer);
}

void connection_progress(struct connection *self, u64 now)
{
	struct roce_qp *qp = &self->qp;

	if (self->state == CONNECTED) {
		qp->peer_timeout_ms = !self->link->is_server || now < self->wanted_until ?
					      timeout_ms :
					      FOR_EVER_MS;
		transport_send_unsent(self);
		roce_progress(qp, now);
		if (unlikely(qp->failure))
			close_connection(self, roce_failure_text(qp->failure));
	}
	if (unlikely(self->state == CONNECTING ||
		     (self->state == CONNECTED &&
		      qp->requester.timeouts >= TIMEOUTS_BEFORE_CHECK)) &&
	    now >= self->next_setup)
		send_connect_or_check(self);
}

int connection_open(struct rpc_link *link, struct output *out)
{
	struct connection *self = kzalloc(sizeof(*self));
	u8 *scratch = kzalloc(ROCE_SCRATCH_SIZE);
	unsigned long flags;

	if (!self || !scratch || (link->is_server && !rpc_window_open_own(false)))
		return fail(out, "out of memory for the roce transport");
	if (largest_mtu & (largest_mtu - 1))
		return fail(out, "roce.mtu must be 256, 512, 1024, 2048 or 4096");
	for (int i = 0; i < network.nr_nics; i++)
		if (!mtu_of(&network.nics[i]))
			return fail(out,
				    "the link's MTU of %u is too small for RoCE: raise it to 1500",
				    network.nics[i].mtu);
	self->link = link;
	link->private = self;
	self->qp.owner = &owner;
	self->qp.ticks_per_ms = clock_info.khz;
	self->qp.regions[ROW_REGION] =
		(struct roce_region){ (u8 *)link->incoming, ROW_ADDRESS, RPC_ROW_SIZE,
				      .rights = ROCE_MAY_WRITE };
	self->qp.regions[SCRATCH_REGION] =
		(struct roce_region){ scratch, SCRATCH_ADDRESS, ROCE_SCRATCH_SIZE,
				      .rights = ROCE_MAY_READ | ROCE_MAY_WRITE };
	self->qp.regions[LENT_REGION] =
		(struct roce_region){ (u8 *)rpc_window.base, 0,	     rpc_window.lent_end, 0,
				      ROCE_MAY_READ,	     is_lent };
	if (!link->is_server) {
		self->state = CONNECTING;
		self->peer_setup_port = ROCE_SETUP_PORT;
		self->qp.remote.ip = wire_address_of(out, link->memory_node);
		if (!self->qp.remote.ip)
			return -1;
		describe_own_end(self, ROCE_SETUP_CONNECT, session_random() | 1);
	} else if (!thread_start("roce_cleanup", ANY_CPU, clean_up_after_clients, self)) {
		return fail(out, "out of memory for the roce transport");
	}
	flags = network_enter();
	network.connections[network.nr_connections] = self;
	__atomic_store_n(&network.nr_connections, network.nr_connections + 1, __ATOMIC_RELEASE);
	network_progress();
	network_leave(flags);
	return 0;
}
