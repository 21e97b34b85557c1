/* The RPC benchmark: pinned threads call a memory node in a loop, and check what comes back. */
#include <lego/cut_short.h>
#include <lego/mm.h>
#include <lego/profile.h>
#include <lego/rpc.h>
#include <lego/rpc/echo.h>
#include <lego/smp.h>
#include <lego/spin_wait.h>
#include <lib/string.h>

#include "manager.h"
#include "rpc_profile.h"

#define WARM_UP_CALLS 500
#define WHOLE_CHECK_EVERY 16
#define SPACE_PAGES 8
#define UNTIMED_CALLS 32

static struct param_list thread_counts = { { 1, 2, 4 }, 3 };
static struct param_list send_sizes = { { 32, 4200 }, 2 }, reply_sizes = { { 4, 4096 }, 2 };
static u64 runs = 100000, budget_ms = 500, peer = 1;
static bool untimed; /* the pass that shows the profile points their spans */

DEFINE_LIST_PARAM(bench_rpc_threads, "rpc.threads", &thread_counts, 1, MAX_CALLERS,
		  "thread counts of bench rpc");
DEFINE_LIST_PARAM(bench_rpc_send, "rpc.send", &send_sizes, ECHO_MIN_REQUEST, RPC_MAX_PAYLOAD,
		  "request sizes of bench rpc");
DEFINE_LIST_PARAM(bench_rpc_reply, "rpc.reply", &reply_sizes, ECHO_MIN_REPLY, RPC_MAX_PAYLOAD,
		  "reply sizes of bench rpc");
DEFINE_PARAM(bench_rpc_runs, "rpc.runs", &runs, 1, 1000000, "timed calls a thread in each case");
DEFINE_PARAM(bench_rpc_budget, "rpc.budget_ms", &budget_ms, 1, 600000, "time for each case");
DEFINE_PARAM(bench_rpc_peer, "rpc.peer", &peer, 1, MAX_MEMORY_NODES,
	     "the node that bench rpc calls");

/* Page n of the benchmark's address space holds echo_pattern(n). */
static u32 prepare_request(struct caller *caller, u32 sequence)
{
	const struct rpc_case *all = caller->all;
	struct space_message *message = caller->request;

	if (all->opcode == RPC_ECHO) {
		*(struct echo_message *)caller->request =
			(struct echo_message){ all->reply, sequence };
		return echo_checksum(caller->request, all->send);
	}
	*message = (struct space_message){ .space = all->space,
					   .address = sequence % SPACE_PAGES * PAGE_SIZE };
	memcpy(message + 1, echo_pattern(sequence % SPACE_PAGES), all->send - sizeof(*message));
	return 0;
}

static bool reply_is_right(const struct caller *caller, u32 sequence, u32 checksum)
{
	const struct rpc_case *all = caller->all;
	bool whole = sequence % WHOLE_CHECK_EVERY == 1;

	if (all->opcode == RPC_ECHO)
		return echo_reply_is_right(caller->request, checksum, caller->reply, whole);
	return !memcmp(caller->reply, echo_pattern(sequence % SPACE_PAGES),
		       whole ? all->reply : min(all->reply, 8U));
}

/* Returns the ticks of the call alone. */
static __always_inline u64 call_once(struct caller *caller, u32 sequence, u64 *end)
{
	struct rpc_case *all = caller->all;
	u32 checksum = prepare_request(caller, sequence);
	u64 start = clock_ticks();
	int result = rpc_call(peer, all->opcode, caller->request, all->send, caller->reply,
			      all->reply, RPC_DEFAULT_DEADLINE);

	*end = clock_ticks();
	if (unlikely(result != (int)all->reply || !reply_is_right(caller, sequence, checksum)))
		WRITE_ONCE(all->error, result < 0 ? result : -EBADMSG);
	return *end - start;
}

/* All stop at one count, so that the header is true of each: the leader's. */
static noinline void cut_short(struct rpc_case *all)
{
	u64 uncut = runs, furthest = 0;

	for (int i = 0; i < all->nr_callers; i++)
		furthest = max(furthest, READ_ONCE(all->callers[i].samples.count));
	__atomic_compare_exchange_n(&all->target, &uncut, furthest, false, __ATOMIC_SEQ_CST,
				    __ATOMIC_SEQ_CST);
}

static void arrive(struct rpc_case *all)
{
	if (__atomic_add_fetch(&all->arrived, 1, __ATOMIC_SEQ_CST) < all->nr_callers)
		return;
	WRITE_ONCE(all->deadline, deadline_in_ms(budget_ms));
	wake_up_all(&all->start_line);
}

static void bench_rpc_caller(void *argument)
{
	struct caller *caller = argument;
	struct rpc_case *all = caller->all;
	u64 now = 0, warm_by = deadline_in_ms(budget_ms / 8);
	u32 sequence = 0;

	while (!READ_ONCE(all->error) && !untimed &&
	       (sequence < SPACE_PAGES || (sequence < min(runs, WARM_UP_CALLS) && now < warm_by)))
		call_once(caller, sequence++, &now);
	arrive(all);
	wait_event(&all->start_line, READ_ONCE(all->deadline));
	caller->stalls = this_cpu_read(spins_given_up);
	caller->started = clock_ticks();
	while (caller->samples.count < READ_ONCE(all->target) && !READ_ONCE(all->error)) {
		bench_samples_add(&caller->samples, call_once(caller, sequence++, &now));
		if (unlikely(now > all->deadline || is_cut_short()) &&
		    READ_ONCE(all->target) == runs)
			cut_short(all);
	}
	caller->ended = now;
	caller->stalls = this_cpu_read(spins_given_up) - caller->stalls;
}

static int run_callers(struct output *out, struct rpc_case *all)
{
	bool have_memory = true;

	all->target = untimed ? min(runs, UNTIMED_CALLS) : runs;
	for (int i = 0; i < all->nr_callers; i++) {
		struct caller *caller = &all->callers[i];

		caller->all = all;
		caller->cpu = bench_caller_cpu(i, num_node_cpus());
		/* Whole pages, so that where the allocator puts them cannot change a row. */
		caller->request = kmalloc(max(all->send, PAGE_SIZE));
		caller->reply = kzalloc(max(all->reply, PAGE_SIZE));
		have_memory &= caller->request && caller->reply &&
			       bench_samples_init(&caller->samples, all->target);
		if (have_memory) {
			memcpy(caller->request, echo_pattern(i), all->send);
			caller->thread =
				thread_start("bench_rpc", caller->cpu, bench_rpc_caller, caller);
		}
		if (!caller->thread) {
			have_memory = false;
			WRITE_ONCE(all->error, -EAGAIN);
			arrive(all);
		}
	}
	for (int i = 0; i < all->nr_callers; i++)
		if (all->callers[i].thread)
			thread_join(all->callers[i].thread);
	if (!have_memory)
		return fail(out, "out of memory for %d threads of %llu runs: lower rpc.runs",
			    all->nr_callers, runs);
	return all->error ? fail(out, "bench rpc: memory node %llu %s", peer,
				 rpc_error_text(all->error)) :
			    0;
}

static int run_case(struct report *report, struct rpc_case *all)
{
	int status;

	if (is_cut_short())
		return 0;
	status = run_callers(report->out, all);
	if (!status && !untimed)
		bench_rpc_print_case(report, all, peer);
	for (int i = 0; i < all->nr_callers; i++) {
		kfree(all->callers[i].request);
		kfree(all->callers[i].reply);
		bench_samples_free(&all->callers[i].samples);
	}
	return status;
}

static int run_echo_cases(struct report *report, struct rpc_case *all)
{
	int per_send = reply_sizes.count * thread_counts.count;

	for (int i = 0; i < send_sizes.count * per_send; i++) {
		*all = (struct rpc_case){
			.opcode = RPC_ECHO,
			.send = send_sizes.values[i / per_send],
			.reply = reply_sizes.values[i % per_send / thread_counts.count],
			.nr_callers = thread_counts.values[i % thread_counts.count],
		};
		format(all->name, sizeof(all->name), "s%4u-r%4u", all->send, all->reply);
		if (run_case(report, all))
			return -1;
	}
	return 0;
}

/* The requests of a pcache miss and of a write-back, served by the memory manager's own handlers. */
static int run_page_cases(struct report *report, struct rpc_case *all)
{
	u64 space = new_space_number();
	struct space_message message = { .space = space };
	struct rpc_call call;
	int error = rpc_call(peer, RPC_SPACE_CREATE, &message, sizeof(message), NULL, 0,
			     RPC_DEFAULT_DEADLINE);
	int status = 0;

	for (u32 page = 0; page < SPACE_PAGES && !error; page++) {
		if ((error = rpc_begin(&call, peer, RPC_DEFAULT_DEADLINE)))
			break;
		*(struct space_message *)call.request =
			(struct space_message){ .space = space, .address = page * PAGE_SIZE };
		memcpy((struct space_message *)call.request + 1, echo_pattern(page), PAGE_SIZE);
		rpc_submit(&call, RPC_PAGE_WRITE, sizeof(message) + PAGE_SIZE);
		error = rpc_wait(&call, RPC_DEFAULT_DEADLINE);
		rpc_end(&call);
	}
	if (!error) {
		*all = (struct rpc_case){
			"pcache_miss", RPC_PAGE_READ, sizeof(message), PAGE_SIZE, 1, .space = space
		};
		status = run_case(report, all);
		*all = (struct rpc_case){
			"pcache_flush", RPC_PAGE_WRITE, sizeof(message) + PAGE_SIZE, 0, 1,
			.space = space
		};
		status = status ?: run_case(report, all);
	}
	rpc_call(peer, RPC_SPACE_DESTROY, &message, sizeof(message), NULL, 0, RPC_DEFAULT_DEADLINE);
	return error ? fail(report->out, "bench rpc: memory node %llu %s", peer,
			    rpc_error_text(error)) :
		       status;
}

static int run_untimed_pass(struct output *out, struct rpc_case *all)
{
	struct report unprinted = { .out = out };
	int status;

	if (bench_keeps_probes() || !profile_points_begin_pass())
		return 0;
	untimed = true;
	status = run_echo_cases(&unprinted, all) ?: run_page_cases(&unprinted, all);
	untimed = false;
	profile_points_end_pass();
	return status;
}

static int bench_rpc(struct output *out, int argc, const char **argv)
{
	struct rpc_case *all;
	struct report report;
	int status;

	if (!node_has_role(ROLE_PROCESSOR) || !this_node.memory_nodes)
		return argv ? fail(out, "bench rpc runs on a processor that has a memory node") : 0;
	if (peer > this_node.memory_nodes)
		return fail(out, "rpc.peer is %llu, but the last memory node is %llu", peer,
			    this_node.memory_nodes);
	all = kmalloc(sizeof(*all));
	if (!all)
		return fail(out, "out of memory for the RPC benchmark");
	status = bench_pause_peer(out, peer, true);
	if (!status) {
		report_begin(&report, out, "rpc");
		report_line(
			&report,
			"RPC benchmark: transport %s, up to %llu calls a thread or %llu ms a case",
			this_node.transport, runs, budget_ms);
		status = run_echo_cases(&report, all) ?: run_page_cases(&report, all);
		report.failed = status;
		report_end(&report);
		status |= bench_pause_peer(out, peer, false);
	}
	status = status ?: run_untimed_pass(out, all);
	kfree(all);
	return status;
}
DEFINE_BOOT_BENCHMARK(2, rpc, bench_rpc, "RPC latency against message size and threads");
