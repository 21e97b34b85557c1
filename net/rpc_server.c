/*
 * The serving side: a pool of workers. One polls, and runs short handlers itself, since a hand-over
 * would cost more than they do. It calls another to poll when it starts a slow handler, or when
 * requests pile up and the host has a core to spare. With nothing to do, all of them sleep.
 */
#include <lego/mm.h>
#include <lego/node.h>
#include <lego/profile.h>
#include <lego/smp.h>
#include <lego/spin_wait.h>

#include "rpc_core.h"

#define TURNS_PER_FULL_SCAN 32

static struct rpc_link link;
static const struct rpc_service *services[RPC_OPCODES];
static u64 nr_workers = 8, max_pollers, injected_ns;

static u32 served_ids[RPC_SLOTS] __aligned(CACHE_LINE); /* atomic */
static u64 pollers;	   /* atomic: workers that are awake, and not in a slow handler */
static bool worker_called; /* atomic */
static struct wait_queue idle_workers;

DEFINE_BOOT_PARAM(rpc_workers, "rpc.workers", &nr_workers, 2, 64,
		  "worker threads on a memory node");
DEFINE_BOOT_PARAM(rpc_pollers, "rpc.pollers", &max_pollers, 0, 64,
		  "workers that may poll at once; 0 for half the host's cores");
DEFINE_PARAM(inject_rpc_handler, "inject.rpc_handler_ns", &injected_ns, 0, NSEC_PER_MSEC,
	     "delay planted in every RPC handler");

DEFINE_PROFILE_POINT(rpc_queue_wait);
DEFINE_TRACE_EVENT(rpc_receive, "id:u opcode:u node:u", "a worker sees a request");
DEFINE_TRACE_EVENT(rpc_handle, "id:u opcode:u node:u", "its handler starts");
DEFINE_TRACE_EVENT(rpc_reply, "id:u length:u node:u", "its reply goes out");

static void call_worker(void)
{
	WRITE_ONCE(worker_called, true);
	wake_up_one(&idle_workers);
}

void rpc_server_wake(void)
{
	if (READ_ONCE(pollers))
		return;
	WRITE_ONCE(worker_called, true);
	wake_up_one_in_turn(&idle_workers);
}

static __always_inline u32 find_requests(u32 slots)
{
	u32 found = 0;
	int slot;

	for_each_set_bit(slot, slots)
		if (READ_ONCE(rpc_frame_at(link.incoming, slot)->id) != READ_ONCE(served_ids[slot]))
			found |= 1U << slot;
	return found;
}

static noinline int run_slow_handler(const struct rpc_service *service,
				     const struct rpc_request *request)
{
	int result;

	if (!__atomic_sub_fetch(&pollers, 1, __ATOMIC_SEQ_CST))
		call_worker();
	result = service->handle(request);
	__atomic_fetch_add(&pollers, 1, __ATOMIC_SEQ_CST);
	return result;
}

static __always_inline int run_handler(const struct rpc_service *service,
				       const struct rpc_request *request)
{
	PROFILE_POINT(rpc_handler);

	if (unlikely(injected_ns))
		ndelay(injected_ns);
	return service->handle(request);
}

static __always_inline void serve_slot(int slot, u64 seen_at)
{
	const struct rpc_frame *frame = rpc_frame_at(link.incoming, slot);
	struct rpc_frame *reply = rpc_frame_at(link.outgoing, slot);
	u32 served = READ_ONCE(served_ids[slot]),
	    id = __atomic_load_n(&frame->id, __ATOMIC_ACQUIRE);
	struct rpc_request request = { frame->payload, READ_ONCE(frame->length), reply->payload };
	u16 opcode = READ_ONCE(frame->opcode);
	const struct rpc_service *service = opcode < RPC_OPCODES ? services[opcode] : NULL;
	int result;

	if (id == served || !__atomic_compare_exchange_n(&served_ids[slot], &served, id, false,
							 __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
		return;
	if (unlikely(!service || request.length > RPC_MAX_PAYLOAD)) {
		rpc_count(bad_frames);
		result = service ? -EMSGSIZE : -ENOSYS;
	} else if (unlikely(service->slow)) {
		trace_event(rpc_handle, id, opcode, link.memory_node);
		result = run_slow_handler(service, &request);
	} else {
		profile_point_since(rpc_queue_wait, seen_at);
		trace_event(rpc_handle, id, opcode, link.memory_node);
		result = run_handler(service, &request);
	}
	reply->opcode = opcode;
	reply->error = max(-result, 0);
	reply->length = max(result, 0);
	trace_event(rpc_reply, id, reply->length, link.memory_node);
	__atomic_store_n(&reply->id, id, __ATOMIC_RELEASE);
	link.transport->transmit(&link, slot);
}

static noinline void trace_requests(u32 found)
{
	int slot;

	for_each_set_bit(slot, found) {
		const struct rpc_frame *frame = rpc_frame_at(link.incoming, slot);
		u32 id = __atomic_load_n(&frame->id, __ATOMIC_ACQUIRE);

		trace_event(rpc_receive, id, READ_ONCE(frame->opcode), link.memory_node);
	}
}

/* Serves until there has been nothing to do for a while. Slots in recent use get most looks. */
static void poll_for_requests(void)
{
	struct spin_wait spin = { 0 };
	u32 recent = 1;
	int slot;

	for (u32 turn = 0;; turn++) {
		u32 found;
		u64 seen_at;

		rpc_link_poll(&link);
		found = find_requests(turn % TURNS_PER_FULL_SCAN ? recent :
				      turn ? recent | 1U << turn / TURNS_PER_FULL_SCAN % RPC_SLOTS :
					     ALL_SLOTS);
		if (!found) {
			if (!spin_for_peer(&spin))
				return;
			continue;
		}
		if (trace_enabled(rpc_receive))
			trace_requests(found);
		seen_at = profile_point_now(rpc_queue_wait);
		if (unlikely(found & (found - 1)) && READ_ONCE(pollers) < max_pollers)
			call_worker();
		for_each_set_bit(slot, found)
			serve_slot(slot, seen_at);
		/* Callers take the lowest free slot, so the next one up is worth a look too. */
		recent |= found | (found & ~1U) << 1;
		spin = (struct spin_wait){ 0 };
		if (unlikely(READ_ONCE(pollers) > max_pollers))
			return;
	}
}

static bool worker_is_needed(void)
{
	if (__atomic_exchange_n(&worker_called, false, __ATOMIC_SEQ_CST))
		return true;
	if (READ_ONCE(pollers))
		return false;
	link.transport->want_wakeup(&link, ALL_SLOTS, true);
	rpc_link_poll(&link);
	return find_requests(ALL_SLOTS);
}

static void rpc_worker(void *first)
{
	for (;;) {
		while (!wait_event_deadline(&idle_workers, worker_is_needed(),
					    first ? rpc_link_sleep_limit(&link) : NO_DEADLINE))
			continue;
		__atomic_fetch_add(&pollers, 1, __ATOMIC_SEQ_CST);
		link.transport->want_wakeup(&link, ALL_SLOTS, false);
		poll_for_requests();
		__atomic_fetch_sub(&pollers, 1, __ATOMIC_SEQ_CST);
	}
}

static int handle_hello(const struct rpc_request *request)
{
	struct hello_message *hello = request->reply;

	*hello = (struct hello_message){ RPC_WIRE_VERSION, link.memory_node, nr_free_pages() };
	return sizeof(*hello);
}
DEFINE_RPC_HANDLER(RPC_HELLO, handle_hello, true);

int rpc_serve(struct output *out)
{
	bool shares_node = this_node.role == ROLE_BOTH;
	u64 cpus = num_online_cpus();
	const struct rpc_service *service;

	for_each_registered(rpc_service, service) {
		if (service->opcode >= RPC_OPCODES || services[service->opcode])
			return fail(out, "RPC opcode %u of %ps is taken or out of range",
				    service->opcode, service->handle);
		services[service->opcode] = service;
	}
	if (rpc_link_attach(&link, out, shares_node ? 1 : this_node.id, true))
		return -1;
	if (!max_pollers)
		max_pollers =
			shares_node ? 1 : clamp((this_node.host_cores ?: 2 * cpus) / 2, 1ULL, cpus);
	/* Beside a processor, the workers keep to CPU 0 and leave the others to its threads. */
	for (u64 i = 0; i < nr_workers; i++)
		if (!thread_start("rpc_worker", shares_node ? 0 : ANY_CPU, rpc_worker,
				  i ? NULL : &link))
			return fail(out, "out of memory for the RPC workers");
	return 0;
}
