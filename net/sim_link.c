/*
 * The link of a simulated machine. Each direction of each link carries one message at a time, for
 * the message's own time and that of its bytes. The frame's id appears one latency after that.
 * A transport whose ends share no frames still copies them, at the cost of its instructions.
 */
#include <asm/exact.h>
#include <asm/traps.h>
#include <lego/mm.h>
#include <lego/node.h>
#include <lego/smp.h>

#include "rpc_core.h"

#define MAX_JITTER 64

struct arrival {
	struct sim_event event;
	struct sim_end *end;
	u32 id;
	u32 pages_back; /* that a request's reply will take along */
};

/* An end of a link, and the direction that leads to it. */
struct sim_end {
	struct rpc_link *link;
	struct sim_end *peer;
	struct rpc_transport transport; /* in place of the link's own */
	char *incoming;
	u32 wanted;	    /* the slots whose frames ring the doorbell */
	bool doorbell_rang; /* atomic */
	u64 busy_until;
	const struct thread *last_sender;
	struct arrival arrivals[RPC_SLOTS];
};

/* Indexed by is_server. */
static struct sim_end ends[MAX_MEMORY_NODES][2];
static int doorbell_vector;

static int doorbell_cpu(const struct rpc_link *link)
{
	return link->is_server ? first_cpu_of_node(link->memory_node) : 0;
}

static void doorbell_interrupt(struct pt_regs *regs)
{
	int node = this_cpu_read(cpu_node);

	for (int i = node ? node - 1 : 0; i < (node ?: (int)this_node.memory_nodes); i++) {
		struct sim_end *end = &ends[i][!!node];

		if (__atomic_exchange_n(&end->doorbell_rang, false, __ATOMIC_ACQUIRE))
			rpc_link_wake(end->link);
	}
}

static void set_wanted(struct sim_end *end, u32 slots)
{
	sim_listeners[end->link->is_server ? end->link->memory_node : PROCESSOR_NODE] +=
		!!slots - !!end->wanted;
	end->wanted = slots;
}

static void arrive(struct sim_event *event)
{
	struct arrival *arrival = container_of(event, struct arrival, event);
	struct sim_end *end = arrival->end;
	struct rpc_link *link = end->link;
	int slot = arrival - end->arrivals;

	rpc_frame_at(link->incoming, slot)->id = arrival->id;
	link->arrived |= 1U << slot;
	sim_wake(&link->watchers);
	if (unlikely(end->wanted & 1U << slot)) {
		set_wanted(end, link->is_server ? 0 : end->wanted & ~(1U << slot));
		end->doorbell_rang = true;
		sim_raise(doorbell_cpu(link), doorbell_vector);
	}
}

/* Gives the time at which the message arrives. */
static u64 carry(struct sim_end *to, u64 sent, u64 bytes)
{
	bool is_reply = !((to - ends[0]) % 2);

	to->busy_until = max(to->busy_until, sent) + (bytes * sim_costs.link_mib >> 20) +
			 (is_reply ? sim_costs.link_reply : sim_costs.link_request);
	return to->busy_until + sim_costs.link_latency +
	       (is_reply && IS_ENABLED(CONFIG_PROFILING) ? ns_to_ticks(profile_link_delay_ns) : 0);
}

static void post_arrival(struct sim_end *to, int slot, u32 id, u32 pages_back, u64 time)
{
	to->arrivals[slot] = (struct arrival){
		{ .nodes = SIM_LISTENERS_ONLY, .fire = arrive }, to, id, pages_back
	};
	sim_event_post(&to->arrivals[slot].event, time);
}

void sim_do_send_frame(struct pt_regs *caller, u64 sender, u64 slot, u64 id, u64 manner_word)
{
	struct rpc_link *link = (struct rpc_link *)sender;
	struct sim_end *to = link->sim_end->peer;
	union rpc_manner manner = { .word = manner_word };
	u64 pages = link->is_server ? link->sim_end->arrivals[slot].pages_back : manner.pages_out;
	u64 bytes = rpc_frame_at(link->outgoing, slot)->length + pages * PAGE_SIZE, arrival;

	/* A seeded schedule varies who gets ahead, and leaves a lone thread's times as they are. */
	if (!link->is_server && to->last_sender != current) {
		u64 delay = sim_jitter(MAX_JITTER);

		to->last_sender = current;
		if (delay)
			sim_do_charge(caller, delay, 0, 0, 0);
	}
	arrival = carry(to, sim_now, bytes);
	link->arrived &= ~(1U << slot);
	post_arrival(to, slot, id, manner.pages_back, arrival);
	exact_note(link->is_server	? EXACT_NOTE_REPLY :
		   manner.in_background ? EXACT_NOTE_LONE_REQUEST :
					  EXACT_NOTE_REQUEST,
		   link->memory_node, slot, bytes, arrival);
	/* A worker looks for the next request now. */
	if (link->is_server)
		sim_meet(caller);
}

/* Each page is a request and a reply, with nothing between them. */
void sim_do_read(struct pt_regs *caller, u64 reader, u64 slot, u64 pages, u64 unused)
{
	struct rpc_link *link = (struct rpc_link *)reader;
	struct sim_end *own = link->sim_end;
	u64 arrival = 0;

	for (u64 page = 0; page < pages; page++)
		arrival =
			carry(own, carry(own->peer, sim_now, sizeof(struct rpc_piece)), PAGE_SIZE);
	post_arrival(own, slot, link->slots[slot].id, 0, arrival);
	exact_note(EXACT_NOTE_LONE_REQUEST, link->memory_node, slot,
		   pages * (sizeof(struct rpc_piece) + PAGE_SIZE), arrival);
}

static void sim_do_want_wakeup(struct pt_regs *caller, u64 own, u64 slots, u64 wanted, u64 unused)
{
	struct sim_end *end = (struct sim_end *)own;

	sim_meet(caller);
	set_wanted(end, wanted ? end->wanted | slots : end->wanted & ~slots);
}

static void link_want_wakeup(struct rpc_link *link, u32 slots, bool wanted)
{
	sim_call(sim_do_want_wakeup, (u64)link->sim_end, slots, wanted, 0);
}

static int share_rows(struct rpc_link *link, struct sim_end *both, struct output *out)
{
	for (int end = 0; end < 2; end++) {
		both[end].incoming = both[end].incoming ?: kzalloc(RPC_ROW_SIZE);
		if (!both[end].incoming || !rpc_window_open_own(true))
			return fail(out, "out of memory for the simulated link");
	}
	link->incoming = both[link->is_server].incoming;
	link->outgoing = both[!link->is_server].incoming;
	return 0;
}

int sim_link_attach(struct rpc_link *link, struct output *out)
{
	struct sim_end *both = ends[link->memory_node - 1], *own = &both[link->is_server];
	const struct rpc_transport *transport = link->transport;

	if (this_node.role != ROLE_BOTH)
		return fail(out, "a simulated machine holds all its nodes: it needs role=both");
	if (transport->poll)
		return fail(out,
			    "a simulated machine cannot run transport %s, which polls a device",
			    transport->name);
	if (transport->shares_memory ? share_rows(link, both, out) : transport->attach(link, out))
		return -1;
	doorbell_vector = doorbell_vector ?: irq_allocate(doorbell_interrupt);
	own->link = link;
	own->peer = &both[!link->is_server];
	link->sim_end = own;
	link->sim_copy = transport->shares_memory ? NULL : transport->transmit;
	own->transport =
		(struct rpc_transport){ transport->name, .want_wakeup = link_want_wakeup,
					.read = transport->shares_memory ? rpc_read_window : NULL };
	link->transport = &own->transport;
	return 0;
}
