/*
 * The serving side: a pool of workers. One polls, and runs short handlers itself, since a hand-over
 * would cost more than they do. It calls another to poll when it starts a slow handler, or when
 * requests pile up and the host has a core to spare. With nothing to do, all of them sleep.
 */
#include <lego/inject.h>
#include <lego/mm.h>
#include <lego/node.h>
#include <lego/profile.h>
#include <lego/smp.h>
#include <lego/spin_wait.h>
#include <lego/steal.h>

#include "rpc_core.h"

#define TURNS_PER_LOOK_ELSEWHERE 4
#define FIRST_SLOTS 3U
#define ROUNDS_REMEMBERED 64

struct server {
	struct rpc_link link;
	u32 served_ids[RPC_SLOTS] __aligned(CACHE_LINE); /* atomic */
	u64 pollers;	    /* atomic: workers that are awake, and not in a slow handler */
	bool worker_called; /* atomic */
	bool has_watchman;  /* atomic: a worker that looks even if no wake-up comes */
	u32 program_cpus;   /* as a program's last request had it */
	struct wait_queue idle_workers;
};

/* A simulated machine holds all the memory nodes. */
static struct server servers[IS_ENABLED(CONFIG_SIMULATION) ? MAX_MEMORY_NODES : 1];
static const struct rpc_service *services[RPC_OPCODES];
static u64 nr_workers = 8, max_pollers;

DEFINE_BOOT_PARAM(rpc_workers, "rpc.workers", &nr_workers, 2, 64,
		  "worker threads on a memory node");
DEFINE_BOOT_PARAM(rpc_pollers, "rpc.pollers", &max_pollers, 0, 64,
		  "workers that may poll at once; 0 for half the host's cores");

DEFINE_KEYED_PROFILE_POINT(rpc_handler, rpc_opcode_name);
DEFINE_PROFILE_POINT(rpc_queue_wait);
DEFINE_TRACE_EVENT(rpc_receive, "id:u opcode:u node:u", "a worker sees a request");
DEFINE_TRACE_EVENT(rpc_handle, "id:u opcode:u node:u", "its handler starts");
DEFINE_TRACE_EVENT(rpc_reply, "id:u length:u node:u", "its reply goes out");

static void wake_worker(struct server *server)
{
	WRITE_ONCE(server->worker_called, true);
	wake_up_one(&server->idle_workers);
}

void rpc_server_wake(struct rpc_link *link)
{
	struct server *server = container_of(link, struct server, link);

	if (READ_ONCE(server->pollers))
		return;
	WRITE_ONCE(server->worker_called, true);
	wake_up_one_in_turn(&server->idle_workers);
}

static __always_inline u32 find_requests(const struct server *server, u32 slots)
{
	u32 found = 0;
	int slot;

	for_each_set_bit(slot, slots)
		if (READ_ONCE(rpc_frame_at(server->link.incoming, slot)->id) !=
		    READ_ONCE(server->served_ids[slot]))
			found |= 1U << slot;
	return found;
}

static noinline int run_slow_handler(struct server *server, const struct rpc_service *service,
				     const struct rpc_request *request)
{
	int result;

	if (!__atomic_sub_fetch(&server->pollers, 1, __ATOMIC_SEQ_CST))
		wake_worker(server);
	result = service->handle(request);
	__atomic_fetch_add(&server->pollers, 1, __ATOMIC_SEQ_CST);
	return result;
}

static __always_inline int run_handler(const struct rpc_service *service,
				       const struct rpc_request *request)
{
	inject_delay(inject_rpc_handler_ns);
	return service->handle(request);
}

/* Tells the caller how much of its wait was not the host's doing. 0 if it is too long to say. */
static __always_inline u32 ticks_at_work(u64 since)
{
	u64 ticks = steal_is_counted ? clock_ticks() - since : 0;

	return ticks <= U32_MAX ? ticks : 0;
}

/*
 * `busy_since` is when the worker took up a program's request, unless it has had a rest since.
 * `free_since` is when it turned to this one, if that is known.
 */
static __always_inline void serve_slot(struct server *server, int slot, struct profile_mark seen,
				       u64 *busy_since, u64 *free_since)
{
	const struct rpc_frame *frame = rpc_frame_at(server->link.incoming, slot);
	struct rpc_frame *reply = rpc_frame_at(server->link.outgoing, slot);
	u32 served = READ_ONCE(server->served_ids[slot]),
	    id = __atomic_load_n(&frame->id, __ATOMIC_ACQUIRE);
	struct rpc_request request = { frame->payload, READ_ONCE(frame->length), reply->payload,
				       0 };
	u16 opcode = READ_ONCE(frame->opcode);
	const struct rpc_service *service = opcode < RPC_OPCODES ? services[opcode] : NULL;
	struct profile_mark began = { 0 }, ended = { 0 };
	u32 program_cpus;
	int result;

	if (id == served || !__atomic_compare_exchange_n(&server->served_ids[slot], &served, id,
							 false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
		return;
	program_cpus = frame->program_cpus;
	if (program_cpus) {
		WRITE_ONCE(server->program_cpus, program_cpus);
		*free_since = *free_since ?: clock_ticks();
		*busy_since = *busy_since ?: *free_since;
	}
	if (unlikely(!service || request.length > RPC_MAX_PAYLOAD)) {
		rpc_count(bad_frames);
		result = service ? -EMSGSIZE : -ENOSYS;
	} else if (unlikely(service->slow)) {
		trace_event(rpc_handle, id, opcode, server->link.memory_node);
		result = run_slow_handler(server, service, &request);
	} else {
		trace_event(rpc_handle, id, opcode, server->link.memory_node);
		began = profile_mark();
		result = run_handler(service, &request);
		ended = profile_mark();
	}
	reply->opcode = opcode;
	reply->error = max(-result, 0);
	reply->length = max(result, 0);
	reply->busy_ticks = *busy_since ? ticks_at_work(*busy_since) : 0;
	trace_event(rpc_reply, id, reply->length, server->link.memory_node);
	rpc_link_send(&server->link, slot, reply, id, 0);
	/* Only now, when the caller no longer waits for it. */
	*free_since = program_cpus ? workers_profile_add(*free_since) : 0;
	if (ended.ticks && service->record) {
		u64 self = service->record(began, ended);

		ended.covered += self;
		profile_cover(self);
	}
	profile_cover(profile_point_between(rpc_queue_wait, seen, began) +
		      profile_point_between_key(rpc_handler, began, ended, opcode));
}

static noinline void trace_requests(struct server *server, u32 found)
{
	int slot;

	for_each_set_bit(slot, found) {
		const struct rpc_frame *frame = rpc_frame_at(server->link.incoming, slot);
		u32 id = __atomic_load_n(&frame->id, __ATOMIC_ACQUIRE);

		trace_event(rpc_receive, id, READ_ONCE(frame->opcode), server->link.memory_node);
	}
}

static bool has_requests(const void *argument)
{
	const struct server *server = argument;

	return find_requests(server, server->link.arrived);
}

/*
 * Waking a node takes ten times as long as a miss, so one worker stays up for a program's next one.
 * That needs a core for each busy CPU and memory node, and on a network for each end's card.
 */
static bool may_linger(const struct server *server)
{
	/* Beside a processor, the worker's own CPU is among the busy ones. */
	u64 cpus = max(READ_ONCE(server->program_cpus) - (this_node.role == ROLE_BOTH), 1U);

	return READ_ONCE(server->pollers) == 1 &&
	       !oversubscribed(cpus + this_node.memory_nodes + (rpc_shares_memory() ? 0 : 2));
}

/* Serves until there has been nothing to do for a while. Slots in recent use get most looks. */
static void poll_for_requests(struct server *server)
{
	struct spin_wait spin = { 0 };
	struct thread *self = current;
	u64 busy_since = 0;
	u32 recent = FIRST_SLOTS, lately = FIRST_SLOTS, rounds = 0;
	int slot;

	for (u32 turn = 0;; turn++) {
		struct profile_mark seen;
		u64 free_since;
		u32 found;

		rpc_link_poll(&server->link);
		found = find_requests(server, turn ? recent : ALL_SLOTS);
		if (!found && !(turn % TURNS_PER_LOOK_ELSEWHERE))
			found = find_requests(server,
					      1U << turn / TURNS_PER_LOOK_ELSEWHERE % RPC_SLOTS);
		if (!found) {
			busy_since = 0;
			/* Its samples would lead the heatmap that a simulated machine's nodes share. */
			self->polling = simulated();
			if (!spin_for_peer(&spin))
				return;
			spin_skip(&spin, &server->link.watchers, has_requests, server);
			continue;
		}
		self->polling = false;
		spin_for_peer_end(&spin);
		if (trace_enabled(rpc_receive))
			trace_requests(server, found);
		seen = profile_mark();
		free_since = seen.ticks;
		if (unlikely(found & (found - 1)) && READ_ONCE(server->pollers) < max_pollers)
			wake_worker(server);
		for_each_set_bit(slot, found)
			serve_slot(server, slot, seen, &busy_since, &free_since);
		/* Callers take the lowest free slot, so the next one up is worth a look too. */
		lately |= found | found << 1;
		recent |= lately;
		if (!(++rounds % ROUNDS_REMEMBERED)) {
			recent = lately;
			lately = FIRST_SLOTS;
		}
		spin = (struct spin_wait){ .lingers = busy_since && may_linger(server) };
		if (unlikely(READ_ONCE(server->pollers) > max_pollers))
			return;
	}
}

static bool worker_is_needed(struct server *server)
{
	if (__atomic_exchange_n(&server->worker_called, false, __ATOMIC_SEQ_CST))
		return true;
	if (READ_ONCE(server->pollers))
		return false;
	server->link.transport->want_wakeup(&server->link, ALL_SLOTS, true);
	rpc_link_poll(&server->link);
	return find_requests(server, ALL_SLOTS);
}

static void rpc_worker(void *argument)
{
	struct server *server = argument;
	bool first = !__atomic_exchange_n(&server->has_watchman, true, __ATOMIC_RELAXED);

	/* It was pinned only to start on the right node. */
	if (simulated())
		thread_pin(ANY_CPU);
	for (;;) {
		while (!wait_event_deadline(&server->idle_workers, worker_is_needed(server),
					    first ? rpc_link_sleep_limit(&server->link) :
						    NO_DEADLINE))
			continue;
		__atomic_fetch_add(&server->pollers, 1, __ATOMIC_SEQ_CST);
		server->link.transport->want_wakeup(&server->link, ALL_SLOTS, false);
		poll_for_requests(server);
		current->polling = false;
		__atomic_fetch_sub(&server->pollers, 1, __ATOMIC_SEQ_CST);
	}
}

static int handle_hello(const struct rpc_request *request)
{
	struct hello_message *hello = request->reply;

	*hello = (struct hello_message){ RPC_WIRE_VERSION,
					 this_cpu_read(cpu_node) ?: servers->link.memory_node,
					 min(nr_free_pages(), this_node.memory_limit / PAGE_SIZE) };
	return sizeof(*hello);
}
DEFINE_RPC_HANDLER(RPC_HELLO, handle_hello, true);

static int start_server(struct output *out, struct server *server, int node, int cpu)
{
	if (rpc_link_attach(&server->link, out, node, true))
		return -1;
	for (u64 i = 0; i < nr_workers; i++)
		if (!thread_start("rpc_worker", cpu, rpc_worker, server))
			return fail(out, "out of memory for the RPC workers");
	return 0;
}

int rpc_serve(struct output *out)
{
	u64 cpus = num_node_cpus();
	const struct rpc_service *service;

	for_each_registered(rpc_service, service) {
		if (service->opcode >= RPC_OPCODES || services[service->opcode])
			return fail(out, "RPC opcode %u of %ps is taken or out of range",
				    service->opcode, service->handle);
		services[service->opcode] = service;
	}
	if (simulated()) {
		max_pollers = max_pollers ?: (u64)sim_memory_cpus();
		for (u64 node = 1; node <= this_node.memory_nodes; node++)
			if (start_server(out, &servers[node - 1], node, first_cpu_of_node(node)))
				return -1;
		return 0;
	}
	/* Beside a processor, the workers keep to CPU 0 and leave the others to its threads. */
	if (this_node.role == ROLE_BOTH) {
		max_pollers = max_pollers ?: 1;
		return start_server(out, servers, 1, 0);
	}
	max_pollers = max_pollers ?: clamp((this_node.host_cores ?: 2 * cpus) / 2, 1ULL, cpus);
	return start_server(out, servers, this_node.id, ANY_CPU);
}
