/*
 * Follows each miss from its thread's events and its fetch's. Every moment belongs to one part: the
 * step that the miss is at, unless a span (a lock wait, an eviction) claims it. While the fetch is at
 * the memory node or on its way there, that is what the miss waits for, and spans claim nothing.
 */
#include <lego/rpc/wire.h>

#include "misses.h"

#define HANDLERS_REMEMBERED 8

/* The events of a fetch, which must come in this order. */
enum stage {
	NOT_SENT,
	SENT,
	RECEIVED,
	HANDLING,
	REPLIED,
	RETURNED
};

struct thread {
	/* As one that misses: */
	bool in_miss, whole_fetch;
	u64 epoch;
	enum stage stage;
	s64 charged_to;
	struct miss miss;

	/* As a memory node's worker: */
	struct {
		s64 start, end;
	} handlers[HANDLERS_REMEMBERED];
	unsigned int nr_handled;
};

static const enum miss_part part_at[] = { PART_entry,	PART_request, PART_queue,
					  PART_handler, PART_reply,   PART_mapping };

static struct map threads;
static struct thread *fetchers[MAX_NODES][RPC_SLOTS];
static struct miss_stats *split, *unsplit;
static u64 nr_local, nr_incomplete;
static s64 local_total;

static void charge(struct thread *thread, enum miss_part part, s64 until)
{
	if (until <= thread->charged_to)
		return;
	thread->miss.parts[part] += until - thread->charged_to;
	thread->charged_to = until;
}

static void move_on(struct thread *thread, enum stage stage, s64 now)
{
	charge(thread, part_at[thread->stage], now);
	thread->stage = stage;
}

static void take_span(struct thread *thread, enum miss_part part, const struct event *event)
{
	if (thread->stage != NOT_SENT && thread->stage < REPLIED)
		return;
	charge(thread, part_at[thread->stage], span_start(event));
	charge(thread, part, event->time);
}

static struct thread **fetcher_of(const struct event *event)
{
	return &fetchers[event->record->small % MAX_NODES][event->record->values[0] % RPC_SLOTS];
}

static bool is_its_fetch(const struct thread *thread, const struct event *event)
{
	return thread && thread->in_miss && thread->stage != NOT_SENT &&
	       thread->stage != RETURNED && thread->miss.rpc_id == event->record->values[0] &&
	       thread->miss.memory_node == event->record->small;
}

/* A busy worker does not look for requests: one that waited for it was queued, not on the link. */
static void move_busy_time_to_queue(struct miss *miss, const struct thread *worker, s64 now)
{
	s64 sent = now - miss->parts[PART_request];

	for (int i = 0; i < HANDLERS_REMEMBERED; i++) {
		s64 busy = worker->handlers[i].end - max(worker->handlers[i].start, sent);

		busy = clamp(busy, 0, miss->parts[PART_request]);
		miss->parts[PART_request] -= busy;
		miss->parts[PART_queue] += busy;
	}
}

static void serve(struct thread *worker, enum stage stage, const struct event *event)
{
	struct thread *thread = *fetcher_of(event);

	if (is_its_fetch(thread, event) && thread->stage == stage - 1) {
		move_on(thread, stage, event->time);
		if (stage == RECEIVED)
			move_busy_time_to_queue(&thread->miss, worker, event->time);
	}
	if (stage == HANDLING) {
		worker->nr_handled++;
		worker->handlers[worker->nr_handled % HANDLERS_REMEMBERED].start = event->time;
	}
	if (stage >= HANDLING)
		worker->handlers[worker->nr_handled % HANDLERS_REMEMBERED].end = event->time;
}

static void send(struct thread *thread, const struct event *event)
{
	u64 opcode = event->record->values[1];

	if (thread->stage != NOT_SENT ||
	    (opcode != RPC_PAGE_READ && opcode != RPC_PAGE_EXCHANGE && opcode != RPC_ONE_SIDED))
		return;
	move_on(thread, SENT, event->time);
	thread->miss.rpc_id = event->record->values[0];
	thread->miss.memory_node = event->record->small;
	*fetcher_of(event) = thread;
}

static void take_reply(struct thread *thread, const struct event *event)
{
	s64 *parts = thread->miss.parts;

	if (!is_its_fetch(thread, event))
		return;
	thread->whole_fetch = thread->stage == REPLIED;
	move_on(thread, RETURNED, event->time);
	for (int part = PART_request; part <= PART_reply && !thread->whole_fetch; part++) {
		parts[PART_remote] += parts[part];
		parts[part] = 0;
	}
}

static void begin(struct thread *thread, const struct event *event)
{
	nr_incomplete += thread->in_miss;
	thread->in_miss = in_window(event) && options.cpus >> event->cpu & 1 &&
			  (!options.thread || options.thread == event->record->thread);
	thread->epoch = event->node->pass.epoch;
	thread->stage = NOT_SENT;
	thread->charged_to = event->time;
	thread->miss = (struct miss){ .start = event->time,
				      .address = event->record->values[0],
				      .code = event->record->values[1],
				      .thread = event->record->thread,
				      .cpu = event->cpu };
}

static void finish(struct thread *thread, const struct event *event)
{
	struct miss_stats **stats = thread->whole_fetch ? &split : &unsplit;

	thread->in_miss = false;
	thread->miss.whole = event->time - thread->miss.start;
	charge(thread, part_at[thread->stage], event->time);
	if (thread->epoch != event->node->pass.epoch || !node_is_complete(event->node) ||
	    thread->miss.whole < 0 || (thread->stage != NOT_SENT && thread->stage != RETURNED)) {
		nr_incomplete++;
	} else if (thread->stage == NOT_SENT) {
		nr_local++;
		local_total += thread->miss.whole;
	} else if (options.nodes >> thread->miss.memory_node % MAX_NODES & 1) {
		*stats = *stats ?: miss_stats_new();
		miss_stats_add(*stats, &thread->miss);
	}
}

void misses_event(const struct event *event)
{
	enum event_kind kind = event->type->kind;
	struct thread *thread;

	if (kind < EVENT_rpc_send)
		return;
	thread = map_get(&threads, thread_key(event), sizeof(*thread));
	if (kind >= EVENT_rpc_receive && kind <= EVENT_rpc_reply)
		serve(thread, RECEIVED + kind - EVENT_rpc_receive, event);
	else if (kind == EVENT_pcache_miss)
		begin(thread, event);
	else if (!thread->in_miss)
		return;
	else if (kind == EVENT_rpc_send)
		send(thread, event);
	else if (kind == EVENT_rpc_return)
		take_reply(thread, event);
	else if (kind == EVENT_pcache_mapped)
		finish(thread, event);
	else if (kind == EVENT_pcache_lock)
		take_span(thread, PART_lock, event);
	else
		take_span(thread, kind == EVENT_pcache_prefetch ? PART_prefetch : PART_eviction,
			  event);
}

/* Misses that lack the memory node's events are shown only if all of them do. */
void misses_print(FILE *out)
{
	const struct miss_stats *shown = split ?: unsplit;

	map_for_each(slot, &threads) nr_incomplete += ((struct thread *)slot->value)->in_miss;
	fprintf(out,
		"{\"remote\": %llu, \"local\": %llu, \"local_total\": %lld, \"incomplete\": %llu, "
		"\"without_memory_node\": %llu",
		shown ? miss_stats_count(shown) : 0, nr_local, local_total, nr_incomplete,
		split && unsplit ? miss_stats_count(unsplit) : 0);
	if (shown)
		miss_stats_print(shown, out);
	fputs("}", out);
}
