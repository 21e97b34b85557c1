/*
 * The link's delay: each reply reaches its caller that much after it came. As on a slow link, the
 * delays of calls that are out at the same time overlap, and the memory node is not held up.
 */
#include <lego/kpctl.h>
#include <lego/node.h>
#include <lego/param.h>
#include <lego/printk.h>
#include <lib/string.h>

#include "rpc_core.h"

/* Letting another thread run takes time too. */
#define SHORTEST_TURN_NS (5 * NSEC_PER_USEC)
#define LONGEST_DELAY_NS (100 * NSEC_PER_MSEC)

struct arrival {
	u32 id; /* written last */
	u64 ticks;
};

u64 profile_link_delay_ns;

DEFINE_BOOT_PARAM(link_delay, "link.delay_ns", &profile_link_delay_ns, 0, LONGEST_DELAY_NS,
		  "latency added to each RPC; on node 0");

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

static void end_turn(struct timer *timer, struct pt_regs *regs)
{
	this_cpu_write(need_resched, 1);
}

/* Not a sleep: an idle virtual CPU wakes far too late. */
static void let_others_run(u64 until)
{
	struct timer timer = { .function = end_turn };

	timer_start(&timer, until);
	schedule();
	timer_cancel(&timer);
}

bool profile_link_reply_is_due(struct rpc_link *link, int slot)
{
	return clock_passed(note_arrival(link, slot) + ns_to_ticks(profile_link_delay_ns));
}

bool profile_link_hold_reply(struct rpc_link *link, int slot)
{
	u64 due = note_arrival(link, slot) + ns_to_ticks(profile_link_delay_ns);
	u64 last_turn = due - ns_to_ticks(SHORTEST_TURN_NS), now = clock_ticks(), began;
	bool gave_way = false;

	/* A delay on one leg only would pass for an offset between the clocks. */
	if (rpc_frame_at(link->incoming, slot)->opcode == RPC_CLOCK || now >= due)
		return false;
	/* Each other reply's delay runs from when it came, so look for them while there is time. */
	do {
		if (now < last_turn && rpc_yields && cpu_has_waiting_thread()) {
			let_others_run(last_turn);
			gave_way = true;
		}
		began = clock_ticks();
		cpu_relax();
		note_other_arrivals(link);
		now = clock_ticks();
	} while (now + (now - began) < due);
	while (!clock_passed(due))
		barrier();
	return gave_way;
}

void profile_link_log_delay(void)
{
	pr_emerg("legoprof: link delay: %llu ns\n", profile_link_delay_ns);
}

static int profile_link_verb(struct output *out, int argc, const char **argv)
{
	if (strcmp(argv[0], "delay"))
		return fail(out, "unknown setting '%.200s'; usage: link delay NS", argv[0]);
	if (!node_has_role(ROLE_PROCESSOR))
		return fail(out, "the link's delay is set on the processor, node 0");
	if (parse_argument(out, "link delay NS", argv[1], 0, LONGEST_DELAY_NS,
			   &profile_link_delay_ns))
		return -1;
	profile_link_log_delay();
	return 0;
}
DEFINE_KPCTL_VERB(link, profile_link_verb, 2, 2, "delay NS", "add latency to each RPC");
