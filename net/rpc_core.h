/* What the two halves of the RPC core share. */
#ifndef NET_RPC_CORE_H
#define NET_RPC_CORE_H

#include <lego/profile/profiler.h>
#include <lego/rpc_transport.h>

struct rpc_counters {
	u64 timeouts, late_replies, bad_frames; /* atomic */
};

extern struct rpc_counters rpc_counters;

#define rpc_count(counter) __atomic_fetch_add(&rpc_counters.counter, 1, __ATOMIC_RELAXED)

/* Attaches the link to the transport that the command line names. */
int rpc_link_attach(struct rpc_link *link, struct output *out, int memory_node, bool is_server);
void rpc_client_wake(struct rpc_link *link);
void rpc_server_wake(struct rpc_link *link);

int sim_link_attach(struct rpc_link *link, struct output *out);
sim_service_t sim_do_send_frame, sim_do_read;

/* Completes an outgoing frame with its id, and sends it. */
static __always_inline void rpc_link_send(struct rpc_link *link, int slot, struct rpc_frame *frame,
					  u32 id, u32 manner)
{
	if (simulated()) {
		/* The copy carries the frame's last id. The link brings the new one, on time. */
		if (unlikely(link->sim_copy)) {
			link->sim_copy(link, slot);
			frame->id = id;
		}
		sim_call(sim_do_send_frame, (u64)link, slot, id, manner);
		return;
	}
	__atomic_store_n(&frame->id, id, __ATOMIC_RELEASE);
	link->transport->transmit(link, slot);
}

static __always_inline void rpc_link_poll(struct rpc_link *link)
{
	if (link->transport->poll)
		link->transport->poll(link);
}

static __always_inline bool rpc_has_reply(struct rpc_link *link, int slot)
{
	return __atomic_load_n(&rpc_frame_at(link->incoming, slot)->id, __ATOMIC_ACQUIRE) ==
	       link->slots[slot].id;
}

extern u64 rpc_timeout_ms;
void rpc_declare_dead(struct rpc_link *link);

/* rpc_slots.c. Waiting returns the slot, or a negative error number. */
void rpc_slots_init(struct rpc_link *link);
int rpc_wait_for_slot(struct rpc_link *link, u64 deadline);
void rpc_hand_over_slot(struct rpc_link *link, int slot);
bool rpc_reclaim_slot(struct rpc_link *link, int slot);

/* The lowest free slot, or -1. */
static __always_inline int rpc_take_slot(struct rpc_link *link)
{
	for (int index = 0; index < RPC_SLOTS; index++) {
		struct rpc_slot *slot = &link->slots[index];

		if (!READ_ONCE(slot->taken) &&
		    !__atomic_exchange_n(&slot->taken, true, __ATOMIC_ACQUIRE) &&
		    (likely(!slot->abandoned) || rpc_reclaim_slot(link, index)))
			return index;
	}
	return -1;
}

extern u64 profile_link_delay_ns;
void profile_link_log_delay(void);
bool profile_link_reply_is_due(struct rpc_link *link, int slot);
/* Returns whether another thread has run meanwhile. */
bool profile_link_hold_reply(struct rpc_link *link, int slot);

/* A simulated link has delayed a reply already when it comes. */
static __always_inline bool rpc_link_is_delayed(void)
{
	return IS_ENABLED(CONFIG_PROFILING) && unlikely(profile_link_delay_ns) && !simulated();
}

#ifdef CONFIG_PROFILING
struct worker_counts {
	u64 requests, busy, first, last;
};

DECLARE_PER_CPU(struct worker_counts, profile_workers);
DECLARE_PROFILER(workers);

/* For a program's request, which the worker took up at that time. Gives the time now. */
static __always_inline u64 workers_profile_add(u64 since)
{
	u64 now = clock_ticks();

	if (!profiler_recording(workers))
		return now;
	this_cpu_inc(profile_workers.requests);
	this_cpu_add(profile_workers.busy, now - since);
	this_cpu_write(profile_workers.last, now);
	if (unlikely(!this_cpu_read(profile_workers.first)))
		this_cpu_write(profile_workers.first, since);
	return now;
}
#else
#define workers_profile_add(since) (since)
#endif

static inline u64 rpc_link_sleep_limit(const struct rpc_link *link)
{
	return link->poll_interval_ns ? clock_ticks() + ns_to_ticks(link->poll_interval_ns) :
					NO_DEADLINE;
}

#endif
