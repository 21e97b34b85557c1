/*
 * The floor under an RPC on the network: a bare Ethernet frame goes to memory node 1, which answers
 * at once with a small one or a page. Nothing is copied or summed. Which way of waiting is faster
 * depends on the host's cores, so both are timed: polling, and halting until the interrupt.
 */
#include <lego/bench.h>
#include <lego/report.h>
#include <lego/timer.h>
#include <lib/big_endian.h>

#include "roce.h"

#define ETH_P_802_EX1 0x88b5
#define SMALL_FRAME 64
#define TURN_AT ETHER_HEADER
#define ASKS_FOR_AT (TURN_AT + 8)
#define POLLS_AT (ASKS_FOR_AT + 2)
#define LOST_AFTER_MS 2000
#define RUNS 20000
#define BUDGET_MS 125

static u64 turn, answered_turn;

struct ping_pong {
	bool polls, lost;
};

/* To poll, it wakes an RPC worker. */
static void bench_answer_bare_frame(struct connection *self, const u8 *ping)
{
	u32 size = clamp(get_be16(ping + ASKS_FOR_AT), SMALL_FRAME, ETHER_MAX_FRAME);
	u8 *pong = wire_begin_frame(self->nic);

	if (!pong)
		return;
	ether_build_header(pong, &network.self.mac, &self->qp.remote.mac, ETH_P_802_EX1);
	put_be64(pong + TURN_AT, get_be64(ping + TURN_AT));
	wire_send_frame(self->nic, pong, size);
	if (ping[POLLS_AT] && __atomic_exchange_n(&self->wanted, 0, __ATOMIC_SEQ_CST))
		__atomic_fetch_or(&network.links_to_wake, 1U << self->link->memory_node,
				  __ATOMIC_SEQ_CST);
}

bool bench_take_bare_frame(struct nic *nic, const u8 *frame, u32 size)
{
	struct connection *first = network.connections[0];

	if (size < SMALL_FRAME || get_be16(frame + ETHER_TYPE_AT) != ETH_P_802_EX1 || !first ||
	    first->state != CONNECTED)
		return false;
	if (first->link->is_server)
		bench_answer_bare_frame(first, frame);
	else
		WRITE_ONCE(answered_turn, get_be64(frame + TURN_AT));
	return true;
}

/* False if no answer came. */
static bool bench_bare_round_trip(u32 reply_size, bool polls)
{
	struct connection *first = network.connections[0];
	u64 deadline = deadline_in_ms(LOST_AFTER_MS);
	unsigned long flags;
	u8 *ping;

	if (!polls)
		network_want_interrupts();
	flags = network_enter();
	ping = wire_begin_frame(first->nic);
	turn++;
	if (ping) {
		ether_build_header(ping, &network.self.mac, &first->qp.remote.mac, ETH_P_802_EX1);
		put_be64(ping + TURN_AT, turn);
		put_be16(ping + ASKS_FOR_AT, reply_size);
		ping[POLLS_AT] = polls;
		wire_send_frame(first->nic, ping, SMALL_FRAME);
	}
	network_leave(flags);
	while (READ_ONCE(answered_turn) != turn) {
		if (polls) {
			network_poll();
		} else {
			local_irq_disable();
			if (READ_ONCE(answered_turn) != turn)
				cpu_nap(100 * clock_info.khz, true);
			local_irq_enable();
		}
		if (clock_passed(deadline))
			return false;
	}
	return true;
}

static u64 bench_time_bare_link(const struct bench_case *one)
{
	u64 start = clock_ticks();
	struct ping_pong *ping_pong = one->context;

	ping_pong->lost =
		ping_pong->lost || !bench_bare_round_trip(one->argument, ping_pong->polls);
	return clock_ticks() - start;
}

static int bench_bare_row(struct report *report, const char *name, u32 reply_size)
{
	struct ping_pong halting = { .polls = false }, polling = { .polls = true };
	struct bench_case ways[] = { { bench_time_bare_link, reply_size, &halting, { 0 } },
				     { bench_time_bare_link, reply_size, &polling, { 0 } } };
	/* One after the other: polling leaves the peer's interrupts off for a while. */
	int status = bench_measure(report->out, &ways[0], 1, RUNS, BUDGET_MS) ?:
			     bench_measure(report->out, &ways[1], 1, RUNS, BUDGET_MS);

	if (!status && (halting.lost || polling.lost)) {
		report_note(report, "No %s row: a bare frame was lost, or the peer is lego-memd.",
			    name);
	} else if (!status) {
		const struct bench_samples *best = &ways[bench_quantile(&ways[1].samples, 500) <
							 bench_quantile(&ways[0].samples, 500)]
							    .samples;

		table_row(report, name, bench_quantile_ns(best, 500), bench_quantile_ns(best, 0),
			  bench_quantile_ns(best, 990), best->count);
	}
	bench_release(ways, ARRAY_SIZE(ways));
	return status;
}

static int bench_measure_link(struct report *report)
{
	struct connection *first = network.connections[0];

	if (!first || first->link->is_server || first->state != CONNECTED)
		return 0;
	if (bench_bare_row(report, "link_small", SMALL_FRAME))
		return -1;
	return first->nic->mtu < PAGE_SIZE ?
		       0 :
		       bench_bare_row(report, "link_page", ETHER_HEADER + PAGE_SIZE);
}
DEFINE_FLOOR(link, bench_measure_link);
