/*
 * `link delay NS`: each reply reaches its caller that much after it came. As on a slow link, the
 * delays of calls that are out at the same time overlap, and the memory node is not held up.
 */
#include <lego/kpctl.h>
#include <lego/node.h>
#include <lib/string.h>

#include "rpc_core.h"

/* A look at all slots takes time, so none starts this close to the end of a delay. */
#define LAST_LOOK_NS (3 * NSEC_PER_USEC)

struct arrival {
	u32 id; /* written last */
	u64 ticks;
};

u64 profile_link_delay_ticks;

static u64 last_look_ticks;

/* Any caller may write any entry: they all write that a reply had come by about that time. */
static struct arrival arrivals[MAX_MEMORY_NODES + 1][RPC_SLOTS];

static u64 note_arrival(struct rpc_link *link, int slot)
{
	struct arrival *arrival = &arrivals[link->memory_node][slot];
	u32 id = __atomic_load_n(&rpc_frame_at(link->incoming, slot)->id, __ATOMIC_ACQUIRE);

	if (__atomic_load_n(&arrival->id, __ATOMIC_ACQUIRE) != id) {
		WRITE_ONCE(arrival->ticks, clock_ticks());
		__atomic_store_n(&arrival->id, id, __ATOMIC_RELEASE);
	}
	return READ_ONCE(arrival->ticks);
}

static void note_other_arrivals(struct rpc_link *link)
{
	rpc_link_poll(link);
	for (int slot = 0; slot < RPC_SLOTS; slot++)
		if (READ_ONCE(link->slots[slot].abandoned))
			note_arrival(link, slot);
}

void profile_link_hold_reply(struct rpc_link *link, int slot)
{
	u64 due = note_arrival(link, slot) + profile_link_delay_ticks;

	/* A delay on one leg only would pass for an offset between the clocks. */
	if (rpc_frame_at(link->incoming, slot)->opcode == RPC_CLOCK)
		return;
	while (!clock_passed(due - last_look_ticks))
		note_other_arrivals(link);
	while (!clock_passed(due))
		barrier();
}

static int profile_link_verb(struct output *out, int argc, const char **argv)
{
	u64 ns;

	if (strcmp(argv[0], "delay"))
		return fail(out, "unknown setting '%.200s'; usage: link delay NS", argv[0]);
	if (!node_has_role(ROLE_PROCESSOR))
		return fail(out, "the link's delay is set on the processor, node 0");
	if (parse_argument(out, "link delay NS", argv[1], 0, NSEC_PER_SEC / 10, &ns))
		return -1;
	last_look_ticks = ns_to_ticks(LAST_LOOK_NS);
	profile_link_delay_ticks = ns_to_ticks(ns);
	return 0;
}
DEFINE_KPCTL_VERB(link, profile_link_verb, 2, 2, "delay NS", "add latency to each RPC");
