#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include <lego/rpc/echo.h>
#include <lib/format.h>
#include <lib/math.h>
#include <lib/sort.h>

#include "benchmark.h"
#include "client.h"
#include "tool.h"

#define WARM_UP_CALLS 500
#define WHOLE_CHECK_EVERY 16
#define SPACE 1
#define SPACE_PAGES 8

struct rpc_case {
	char name[32];
	u16 opcode;
	u32 send, reply;
	int nr_callers;
	u64 target; /* atomic: calls for each caller; lowered once, when the budget ends */
	pthread_barrier_t start_line;
};

static struct caller {
	struct rpc_case *all;
	pthread_t thread;
	int cpu;
	u32 *ns;
	u64 count, started, ended;
	u8 request[RPC_MAX_PAYLOAD] __aligned(64), reply[RPC_MAX_PAYLOAD];
} callers[RPC_SLOTS];

static u64 runs, budget_ms, rows;
static int cpus[CPU_SETSIZE], nr_cpus;

static void require(int result, int wanted)
{
	if (result != wanted)
		die(EXIT_FAILED, "the memory node at " IP_FORMAT " failed a request: %s",
		    IP_ARGS(server_ip), strerror(result < 0 ? -result : EBADMSG));
}

/* Page n of the benchmark's address space holds echo_pattern(n). Returns the time of the call. */
static u64 call_once(struct caller *caller, u32 sequence)
{
	const struct rpc_case *all = caller->all;
	struct echo_message *echo = (void *)caller->request;
	struct space_message *page = (void *)caller->request;
	const u8 *contents = echo_pattern(sequence % SPACE_PAGES);
	bool whole = sequence % WHOLE_CHECK_EVERY == 1, right;
	u64 start;
	int result;

	if (all->opcode == RPC_ECHO) {
		*echo = (struct echo_message){ all->reply, sequence };
	} else {
		*page = (struct space_message){ SPACE, sequence % SPACE_PAGES * RPC_PAGE_SIZE,
						.line = 0 };
		memcpy(page + 1, contents, all->send - sizeof(*page));
	}
	start = now_ns();
	result = client_call(caller - callers, all->opcode, caller->request, all->send,
			     caller->reply, all->reply);
	caller->ended = now_ns();
	require(result, all->reply);
	right = all->opcode == RPC_ECHO ?
			echo_reply_is_right(echo, echo_checksum(echo, all->send), caller->reply,
					    whole) :
			!memcmp(caller->reply, contents, whole ? all->reply : min(all->reply, 8U));
	require(right ? 0 : -EBADMSG, 0);
	return caller->ended - start;
}

/* All stop at one count, so that the header is true of each: the leader's. */
static void cut_short(struct rpc_case *all)
{
	u64 uncut = runs, furthest = 0;

	for (int i = 0; i < all->nr_callers; i++)
		furthest = max(furthest, READ_ONCE(callers[i].count));
	__atomic_compare_exchange_n(&all->target, &uncut, furthest, false, __ATOMIC_SEQ_CST,
				    __ATOMIC_SEQ_CST);
}

static void *run_caller(void *argument)
{
	struct caller *self = argument;
	struct rpc_case *all = self->all;
	u64 warm_by = now_ns() + budget_ms * NSEC_PER_MSEC / 8;
	u32 sequence = 0;
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(self->cpu, &only);
	sched_setaffinity(0, sizeof(only), &only);
	while (sequence < SPACE_PAGES || (sequence < WARM_UP_CALLS && self->ended < warm_by))
		call_once(self, sequence++);
	pthread_barrier_wait(&all->start_line);
	self->started = now_ns();
	while (self->count < READ_ONCE(all->target)) {
		self->ns[self->count] = min(call_once(self, sequence++), (u64)U32_MAX);
		WRITE_ONCE(self->count, self->count + 1);
		if (self->ended - self->started > budget_ms * NSEC_PER_MSEC &&
		    READ_ONCE(all->target) == runs)
			cut_short(all);
	}
	return NULL;
}

static u32 quantile(const u32 *sorted, u64 count, unsigned int permille)
{
	return sorted[quantile_rank(count, permille) - 1];
}

static void print_all_threads(const struct rpc_case *all, u32 *pool, u32 *scratch)
{
	static const char *const names[] = { "min", "p10", "p25",   "p50", "p75",
					     "p90", "p99", "p99.9", "max" };
	static const unsigned int permilles[] = { 0, 100, 250, 500, 750, 900, 990, 999, 1000 };
	u64 started = U64_MAX, ended = 0, calls = 0, count = all->target * all->nr_callers;
	char line[256] = "";

	for (int i = 0; i < all->nr_callers; i++) {
		memmove(pool + i * all->target, callers[i].ns, all->target * sizeof(*pool));
		started = min(started, callers[i].started);
		ended = max(ended, callers[i].ended);
		calls += callers[i].count;
	}
	sort_u32(pool, scratch, count);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		format_append(line, sizeof(line), " %s: %u", names[i],
			      quantile(pool, count, permilles[i]));
	log_line("    All threads: calls/s: %llu.%s ns.",
		 scale(calls, NSEC_PER_SEC, ended - started), line);
}

static void print_case(const struct rpc_case *all, u32 *pool, u32 *scratch)
{
	char count[32] = "";

	if (all->opcode == RPC_ECHO)
		log_line(
			"RPC Profile. [Peer node: %u. nr_threads: %d. nr_run/case: %llu. send: %u reply %u]",
			server_node, all->nr_callers, all->target, all->send, all->reply);
	else
		format(count, sizeof(count), " n: %llu.", all->target);
	for (struct caller *each = callers; each < callers + all->nr_callers; each++, rows++) {
		u64 total = 0;

		sort_u32(each->ns, scratch, all->target);
		for (u64 i = 0; i < all->target; i++)
			total += each->ns[i];
		log_line(
			"    CPU%2d Profile: %s. Avg: %llu ns. p50: %u ns. p99: %u ns. calls/s: %llu.%s%s",
			each->cpu, all->name, scale(total, 1, all->target),
			quantile(each->ns, all->target, 500), quantile(each->ns, all->target, 990),
			scale(each->count, NSEC_PER_SEC, each->ended - each->started), count,
			all->nr_callers > nr_cpus ? " [oversubscribed]" : "");
	}
	if (all->opcode == RPC_ECHO)
		print_all_threads(all, pool, scratch);
}

static void run_case(struct rpc_case all)
{
	size_t samples = runs * all.nr_callers;
	u32 *pool = malloc(2 * samples * sizeof(*pool));

	if (!pool)
		die(EXIT_FAILED, "out of memory for %zu samples: lower --runs", samples);
	memset(pool, 0xff, samples * sizeof(*pool)); /* keeps first touches out of the timing */
	if (all.opcode == RPC_ECHO)
		format(all.name, sizeof(all.name), "s%4u-r%4u", all.send, all.reply);
	all.target = runs;
	pthread_barrier_init(&all.start_line, NULL, all.nr_callers);
	for (int i = 0; i < all.nr_callers; i++) {
		callers[i] =
			(struct caller){ &all, .cpu = cpus[i % nr_cpus], .ns = pool + i * runs };
		memcpy(callers[i].request, echo_pattern(i), all.send);
		if (pthread_create(&callers[i].thread, NULL, run_caller, &callers[i]))
			die(EXIT_FAILED, "cannot start %d threads: lower --threads",
			    all.nr_callers);
	}
	for (int i = 0; i < all.nr_callers; i++)
		pthread_join(callers[i].thread, NULL);
	pthread_barrier_destroy(&all.start_line);
	print_case(&all, pool, pool + samples);
	free(pool);
}

static void find_cpus(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		die(EXIT_FAILED, "cannot tell which CPUs to use: %m");
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			cpus[nr_cpus++] = cpu;
}

void run_benchmark(const struct plan *plan)
{
	struct space_message space = { .space = SPACE };
	struct rpc_case miss = { "pcache_miss", RPC_PAGE_READ, sizeof(space), RPC_PAGE_SIZE,
				 .nr_callers = 1 };
	struct rpc_case flush = { "pcache_flush", RPC_PAGE_WRITE, sizeof(space) + RPC_PAGE_SIZE,
				  .nr_callers = 1 };

	runs = plan->runs;
	budget_ms = plan->budget_ms;
	find_cpus();
	log_line("RPC benchmark: transport verbs, up to %llu calls a thread or %llu ms a case",
		 runs, budget_ms);
	for (int s = 0; s < plan->send_sizes.count; s++)
		for (int r = 0; r < plan->reply_sizes.count; r++)
			for (int t = 0; t < plan->thread_counts.count; t++)
				run_case((struct rpc_case){
					.opcode = RPC_ECHO,
					.send = plan->send_sizes.values[s],
					.reply = plan->reply_sizes.values[r],
					.nr_callers = plan->thread_counts.values[t] });
	require(client_call(0, RPC_SPACE_CREATE, &space, sizeof(space), NULL, 0), 0);
	callers[0].all = &flush;
	for (u32 page = 0; page < SPACE_PAGES; page++)
		call_once(&callers[0], page);
	run_case(miss);
	run_case(flush);
	require(client_call(0, RPC_SPACE_DESTROY, &space, sizeof(space), NULL, 0), 0);
	log_line("End of rpc: rows=%llu lost=0 unit=ns", rows);
}
