/* Follows each RPC: its time on the link, and what the memory node did for it. */
#include <stdlib.h>
#include <string.h>

#include "thread.h"

#define MAX_NODES 16
#define MAX_SLOTS 64

struct request {
	struct thread *caller;
	struct block *site;
	u64 sent, arrival, bytes;
	bool is_awaited;
};

/* An RPC's spans, with depths from 0. */
struct reply {
	u64 sent, arrival;
	u32 count;
	struct span spans[];
};

static struct request requests[MAX_NODES][MAX_SLOTS];

static struct request *request_in(int node, int slot)
{
	if ((u32)node >= MAX_NODES || (u32)slot >= MAX_SLOTS)
		die("there is no room for slot %d of memory node %d", slot, node);
	return &requests[node][slot];
}

static void add_flight(struct thread *thread, u64 from, u64 to)
{
	struct flight *flights = thread->flights, *end = flights + thread->nr_flights;
	struct flight *first = flights, *last;

	while (first < end && first->to < from)
		first++;
	for (last = first; last < end && last->from <= to; last++) {
		from = min(from, last->from);
		to = max(to, last->to);
	}
	memmove(first + 1, last, (end - last) * sizeof(*flights));
	*first = (struct flight){ from, to };
	thread->nr_flights += 1 - (last - first);
	if (thread->nr_flights == MAX_FLIGHTS)
		memmove(flights, flights + 1, --thread->nr_flights * sizeof(*flights));
}

u64 link_share(struct thread *thread, u64 from, u64 to)
{
	u64 share = 0;
	int kept = 0;

	for (int i = 0; i < thread->nr_flights; i++) {
		struct flight flight = thread->flights[i];

		share += clamp(flight.to, from, to) - clamp(flight.from, from, to);
		if (flight.to > to)
			thread->flights[kept++] = flight;
	}
	thread->nr_flights = kept;
	return share;
}

void link_request(int node, int slot, u64 bytes, u64 sent, u64 arrival, bool is_awaited)
{
	struct thread *thread = now.thread;

	*request_in(node, slot) =
		(struct request){ thread, thread->stop.site, sent, arrival, bytes, is_awaited };
	book_cost(thread->stop.site, RPCS, 1);
	book_cost(thread->stop.site, BYTES, bytes);
	add_flight(thread, sent, arrival);
}

static void add_span(struct reply *reply, enum span_kind kind, u32 value, u64 from, u64 to)
{
	reply->spans[reply->count++] = (struct span){ .start = from,
						      .ticks = max(to, from) - from,
						      .value = value,
						      .depth = 1,
						      .kind = kind };
}

/* The worker's calls since the request arrived, or since its last reply, were for this one. */
static struct reply *describe(const struct request *request, int node, u64 bytes, u64 sent,
			      u64 arrival)
{
	struct thread *worker = now.thread;
	const struct span *first = worker->log.spans + worker->top->spans.first;
	const struct span *end = worker->log.spans + worker->log.count;
	u64 began = max(request->arrival, worker->last_reply);
	u32 depth = thread_depth(worker);
	struct reply *reply;

	for (const struct span *span = first; span < end; span++)
		if (span->depth == depth + 1 && span->start < began + worker->ahead)
			first = span + 1;
	reply = allocate(sizeof(*reply) + (end - first + 5) * sizeof(*first));
	reply->sent = request->sent;
	reply->arrival = arrival;
	add_span(reply, SPAN_REQUEST, request->bytes, request->sent, request->arrival);
	if (began > request->arrival)
		add_span(reply, SPAN_QUEUED, 0, request->arrival, began);
	for (; first < end; first++) {
		struct span *copy = &reply->spans[reply->count++];

		*copy = *first;
		copy->depth -= depth - 1;
		copy->start -= worker->ahead;
	}
	add_span(reply, SPAN_SERVICE, node, began, sent);
	add_span(reply, SPAN_REPLY, bytes, sent, arrival);
	add_span(reply, SPAN_RPC, node, request->sent, arrival);
	reply->spans[reply->count - 1].depth = 0;
	reply->spans[reply->count - 1].site = request->site->id;
	return reply;
}

void link_reply(int node, int slot, u64 bytes, u64 sent, u64 arrival)
{
	struct request *request = request_in(node, slot);
	struct thread *worker = now.thread, *caller = request->caller;

	book_cost(worker->stop.site, BYTES, bytes);
	if (caller) {
		add_flight(caller, sent, arrival);
		if (request->is_awaited && caller->replies.count < MAX_SLOTS)
			list_add(&caller->replies, describe(request, node, bytes, sent, arrival));
	}
	request->caller = NULL;
	worker->last_reply = sent;
	spans_make_room(worker);
}

/* An RPC goes under the innermost call that lasted from its request to its reply. */
void link_adopt_replies(struct thread *thread, u64 time)
{
	struct reply *reply;
	size_t kept = 0;

	list_for_each(reply, thread->replies) {
		if (reply->arrival + thread->ahead <= time &&
		    thread->top->began <= reply->sent + thread->ahead) {
			spans_add_tree(thread, reply->spans, reply->count);
			free(reply);
		} else {
			thread->replies.items[kept++] = reply;
		}
	}
	thread->replies.count = kept;
}

void link_forget(struct thread *thread)
{
	struct reply *reply;

	for (int node = 0; node < MAX_NODES; node++)
		for (int slot = 0; slot < MAX_SLOTS; slot++)
			if (requests[node][slot].caller == thread)
				requests[node][slot].caller = NULL;
	list_for_each(reply, thread->replies)
		free(reply);
	free(thread->replies.items);
}
