/*
 * The RPC transport: each frame is one WRITE with immediate into the peer's row. A slot is used
 * again without waiting for the ACK. Its old WRITE may then be sent again with the new bytes, but
 * the answer has shown that the peer has it, so the peer drops those as duplicates.
 */
#include <lego/mm.h>
#include <lego/profile.h>
#include <lib/string.h>

#include "roce.h"

#define SHUTDOWN_FLUSH_MS 1500

static int roce_attach(struct rpc_link *link, struct output *out)
{
	if (this_node.role == ROLE_BOTH)
		return fail(out,
			    "the roce transport joins separate machines; role=both takes loopback");
	link->incoming = kzalloc(RPC_ROW_SIZE);
	link->outgoing = kzalloc(RPC_ROW_SIZE);
	if (!link->incoming || !link->outgoing)
		return fail(out, "out of memory for the link to memory node %d", link->memory_node);
	return network_start(out) ?: connection_open(link, out);
}

static bool post_frame(struct connection *self, int slot)
{
	struct rpc_frame *frame = rpc_frame_at(self->link->outgoing, slot);
	bool is_reply = self->link->is_server;
	struct roce_extent extent = roce_rpc_extent(frame, frame->id - self->id_shift, is_reply);

	/* No reply will show that this one has arrived. */
	if (!is_reply && frame->opcode == RPC_POWER_OFF)
		self->leaving = true;
	return roce_post(&self->qp,
			 &(struct roce_work){
				 .operation = ROCE_WRITE,
				 .has_immediate = true,
				 .signalled = self->leaving,
				 .immediate = extent.immediate,
				 .buffer = (u8 *)frame + extent.offset,
				 .length = extent.length,
				 .key = self->peer.row_key,
				 .address = self->peer.row_address +
					    (u64)slot * self->peer.frame_stride + extent.offset,
			 });
}

/* READs end in order, so only the last is signalled. Its immediate, which is not sent, names the slot. */
static bool post_reads(struct connection *self, int slot)
{
	struct roce_read *read = &self->reads[slot];

	while (read->left &&
	       roce_post(&self->qp, &(struct roce_work){
					    .operation = ROCE_READ,
					    .signalled = read->left == 1,
					    .immediate = slot + 1,
					    .buffer = read->pieces[read->left - 1].page,
					    .length = PAGE_SIZE,
					    .key = self->peer.lent_key,
					    .address = read->pieces[read->left - 1].place,
				    }))
		read->left--;
	return !read->left;
}

void transport_send_unsent(struct connection *self)
{
	int slot;

	for_each_set_bit(slot, self->unsent)
		if (self->reads[slot].left ? post_reads(self, slot) : post_frame(self, slot))
			self->unsent &= ~(1U << slot);
}

static void roce_transmit(struct rpc_link *link, int slot)
{
	PROFILE_POINT(roce_transmit);
	struct connection *self = link->private;
	unsigned long flags = network_enter();

	self->unsent |= 1U << slot;
	self->serving &= ~(1U << slot);
	network_progress();
	network_leave(flags);
}

static void roce_read(struct rpc_link *link, int slot, const struct rpc_piece *pieces, int count)
{
	struct connection *self = link->private;

	memcpy(self->reads[slot].pieces, pieces, count * sizeof(*pieces));
	self->reads[slot].left = count;
	roce_transmit(link, slot);
}

static void wake_if_wanted(struct connection *self, int slot)
{
	u32 bit = 1U << slot;

	if (__atomic_fetch_and(&self->wanted, self->link->is_server ? 0 : ~bit, __ATOMIC_SEQ_CST) &
	    bit)
		__atomic_fetch_or(&network.links_to_wake, 1U << self->link->memory_node,
				  __ATOMIC_SEQ_CST);
}

void transport_read_done(struct connection *self, int slot)
{
	rpc_read_done(self->link, slot);
	wake_if_wanted(self, slot);
}

/* A client that reuses a slot before its reply, or an id, gets no second call out of it. */
static bool take_request(struct connection *self, struct rpc_frame *frame,
			 const struct roce_arrival *arrival)
{
	u32 id = arrival->immediate + self->id_shift, bit = 1U << roce_rpc_slot(id);

	if (self->serving & bit || id == frame->id)
		return false;
	self->serving |= bit;
	self->last_id = max(self->last_id, id);
	roce_rpc_check_request(frame, arrival->length);
	__atomic_store_n(&frame->id, id, __ATOMIC_RELEASE);
	return true;
}

void transport_arrived(struct roce_qp *qp, const struct roce_arrival *arrival)
{
	struct connection *self = container_of(qp, struct connection, qp);
	struct rpc_link *link = self->link;
	int slot = roce_rpc_slot(arrival->immediate);
	struct rpc_frame *frame = rpc_frame_at(link->incoming, slot);

	roce_post_receive(qp, arrival->buffer, ROCE_SCRATCH_SIZE);
	if (arrival->operation != ROCE_WRITE)
		return;
	if (link->is_server ? !take_request(self, frame, arrival) :
			      !roce_rpc_take_reply(frame, rpc_frame_at(link->outgoing, slot),
						   arrival->immediate, arrival->length)) {
		network.damaged++;
		return;
	}
	wake_if_wanted(self, slot);
}

static void roce_poll(struct rpc_link *link)
{
	network_poll();
}

static void roce_want_wakeup(struct rpc_link *link, u32 slots, bool wanted)
{
	struct connection *self = link->private;

	if (!wanted) {
		__atomic_fetch_and(&self->wanted, ~slots, __ATOMIC_SEQ_CST);
		return;
	}
	__atomic_fetch_or(&self->wanted, slots, __ATOMIC_SEQ_CST);
	network_want_interrupts();
}

DEFINE_RPC_TRANSPORT(roce, .attach = roce_attach, .transmit = roce_transmit, .poll = roce_poll,
		     .want_wakeup = roce_want_wakeup, .read = roce_read);

static int nothing_to_start(struct output *out)
{
	return 0;
}

/* Runs after the processor's own stop. A node that has powered off cannot repeat a lost ACK. */
static int deliver_last_frames(struct output *out)
{
	struct timeout timeout = { 0 };
	struct connection *each;

	for_each_connection(each)
		while (each->leaving && READ_ONCE(each->state) == CONNECTED &&
		       !roce_all_acknowledged(&each->qp) &&
		       !timeout_expired(&timeout, SHUTDOWN_FLUSH_MS))
			sleep_ms(1);
	return 0;
}
DEFINE_MANAGER(roce, ROLE_PROCESSOR, nothing_to_start, deliver_last_frames);
