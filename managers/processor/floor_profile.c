/* The floor under an RPC: a flag goes to the memory node and back, with or without a page. */
#include <asm/copy_page.h>
#include <lego/bench.h>
#include <lego/mm.h>
#include <lego/report.h>
#include <lego/rpc.h>
#include <lego/rpc/floor_wire.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lego/spin_wait.h>

#include "manager.h"

#define PEER 1

struct ping_pong {
	struct rpc_call call;
	void *page; /* where the page is copied to, or NULL */
	u64 turn;
	bool broken;
};

static u64 time_round_trip(const struct bench_case *one)
{
	struct ping_pong *ping_pong = one->context;
	struct floor_message *ping = ping_pong->call.request;
	const struct floor_message *pong = ping_pong->call.reply;
	struct spin_wait wait = { 0 };
	u64 turn = ++ping_pong->turn, start = clock_ticks();

	__atomic_store_n(&ping->turn, turn, __ATOMIC_RELEASE);
	while (__atomic_load_n(&pong->turn, __ATOMIC_ACQUIRE) != turn && !ping_pong->broken)
		if (!spin_or_nap(&wait))
			ping_pong->broken = true;
	if (ping_pong->page)
		copy_page(ping_pong->page, pong->page);
	return clock_ticks() - start;
}

static int measure_ping_pong(struct report *report, const char *name, void *page)
{
	struct ping_pong ping_pong = { .page = page };
	struct floor_message *ping;
	int result = rpc_begin(&ping_pong.call, PEER, RPC_DEFAULT_DEADLINE), status = 0;

	if (!result) {
		ping = ping_pong.call.request;
		ping->turn = ((struct floor_message *)ping_pong.call.reply)->turn = 0;
		ping->copies_page = !!page;
		rpc_submit(&ping_pong.call, RPC_FLOOR, sizeof(*ping));
		status = bench_floor_row(
			report, name,
			&(struct bench_case){ time_round_trip, 0, &ping_pong, { 0 } });
		WRITE_ONCE(ping->turn, FLOOR_STOP);
		result = rpc_wait(&ping_pong.call, RPC_DEFAULT_DEADLINE) ?:
				 ping_pong.broken			 ? -ETIMEDOUT :
									   0;
		rpc_end(&ping_pong.call);
	}
	return result < 0 ? fail(report->out, "memory node %d %s", PEER, rpc_error_text(result)) :
			    status;
}

static int measure_shared_memory(struct report *report)
{
	int pinned_before, status;
	void *page;

	if (!node_has_role(ROLE_PROCESSOR) || !rpc_shares_memory() ||
	    (workers_share_our_cpus() && num_node_cpus() == 1)) {
		report_note(
			report,
			"No shm rows: they need a processor that shares memory with a peer on another CPU.");
		return 0;
	}
	page = alloc_zeroed_page();
	if (!page)
		return fail(report->out, "out of memory for the round trip's page");
	pinned_before = thread_pin(bench_caller_cpu(0, num_node_cpus()));
	status = bench_pause_peer(report->out, PEER, true);
	if (!status) {
		status = measure_ping_pong(report, "shm_small", NULL) ?:
				 measure_ping_pong(report, "shm_page", page);
		status |= bench_pause_peer(report->out, PEER, false);
	}
	thread_pin(pinned_before);
	free_page(page);
	return status;
}
DEFINE_FLOOR(shm, measure_shared_memory);
