/*
 * Puts the memory nodes on the processor's clock. The round trips at the start of the recording give
 * a rough fit, good enough to bring the two ends of each traced RPC near each other in a first
 * merge. Every one of those then bounds the real fit, so none can arrive before it left. If no
 * straight line fits, a second merge bends it.
 */
#include <math.h>

#include <lego/rpc/wire.h>

#include "merge.h"

#define CALLS_REMEMBERED (1 << 16)

/* One end of a message, until the other is seen. */
struct half_message {
	u32 id;
	bool seen, at_processor;
	u64 ticks;
};

static struct node *by_id[MAX_NODES];
static struct half_message (*halves[MAX_NODES])[2];
static struct clock_bend bends[MAX_NODES];

/* `here` is the processor's uptime at its end of a message, and `there` the node's at the other. */
static void (*take_message)(struct node *node, bool is_reply, double here, double there);

static void bound_line(struct node *node, bool is_reply, double here, double there)
{
	if (is_reply)
		clock_add_reply(&node->bounds, there, here);
	else
		clock_add_request(&node->bounds, here, there);
}

static void limit_bend(struct node *node, bool is_reply, double here, double there)
{
	if (bends[node->id].knots)
		bend_limit(&bends[node->id], clock_on_line(&node->fit, there),
			   is_reply ? -INFINITY : here, is_reply ? here : INFINITY);
}

static void add_trips(const struct trace_chunk *chunk)
{
	const struct trace_trip *trip = (const void *)(chunk + 1);

	for (size_t left = chunk->size / sizeof(*trip); left--; trip++) {
		struct node *node = trip->node && trip->node < MAX_NODES ? by_id[trip->node] : NULL;

		if (!node)
			continue;
		take_message(node, false, node_uptime(by_id[0], trip->sent),
			     node_uptime(node, trip->remote));
		take_message(node, true, node_uptime(by_id[0], trip->returned),
			     node_uptime(node, trip->remote));
	}
}

static void add_message(const struct event *event)
{
	enum event_kind kind = event->type->kind;
	bool is_reply = kind == EVENT_rpc_reply || kind == EVENT_rpc_return;
	bool at_processor = kind == EVENT_rpc_send || kind == EVENT_rpc_return;
	unsigned int link = event->record->small;
	u32 id = event->record->values[0];
	struct half_message *other;
	double here, there;

	if ((!is_reply && !at_processor && kind != EVENT_rpc_receive) || !link ||
	    link >= MAX_NODES || !by_id[link] || event->node != by_id[at_processor ? 0 : link])
		return;
	/* The ids of one slot lie RPC_SLOTS apart. */
	other = &halves[link][(id / RPC_SLOTS + id % RPC_SLOTS * 2053) % CALLS_REMEMBERED]
		       [is_reply];
	if (!other->seen || other->id != id || other->at_processor == at_processor) {
		/* Two workers may see one request, and the first bounds best. */
		if (!other->seen || other->id != id)
			*other = (struct half_message){ id, true, at_processor,
							event->record->ticks };
		return;
	}
	other->seen = false;
	here = node_uptime(by_id[0], at_processor ? event->record->ticks : other->ticks);
	there = node_uptime(by_id[link], at_processor ? other->ticks : event->record->ticks);
	take_message(by_id[link], is_reply, here, there);
}

/* One burst says little about rates. Counters that tick alike are likely to be the same host's. */
static void fit_roughly(struct node *node)
{
	double slope = (double)node->khz / by_id[0]->khz - 1;

	slope = fabs(slope) < CLOCK_MAX_DRIFT ? slope : 0;
	if (node->bounds.below.count)
		node_set_clock(node, (struct clock_fit){
					     .offset = clock_offset_at_slope(&node->bounds, slope),
					     .slope = slope });
	free(node->bounds.below.points);
	free(node->bounds.above.points);
	node->bounds = (struct clock_bounds){ 0 };
}

/* Returns whether the line needs a bend. */
static bool fit_exactly(struct node *node)
{
	bool has_events = node->pass.last_ticks;
	struct clock_fit fit = { 0 };
	bool found = clock_fit(
		&node->bounds, has_events ? node_uptime(node, node->pass.first_ticks) : INFINITY,
		has_events ? node_uptime(node, node->pass.last_ticks) : -INFINITY, &fit);

	node_set_clock(node, fit);
	if (!found || fit.room >= CLOCK_ROUNDING_NS)
		return false;
	bend_begin(&bends[node->id], clock_on_line(&fit, fit.first), clock_on_line(&fit, fit.last));
	return true;
}

/* Merges the files from their start, and hands each message to take_message. */
static void read_messages(const struct merge *merge)
{
	struct merge pass = *merge;

	for (int i = 0; i < merge->nr_nodes; i++) {
		node_rewind(merge->nodes[i]);
		halves[merge->nodes[i]->id] = zeroed(CALLS_REMEMBERED * sizeof(*halves[0]));
	}
	pass.flush_period = BY_WATERMARKS;
	pass.only_rpcs = true;
	merge_run(&pass, add_message, add_trips);
	for (int i = 0; i < merge->nr_nodes; i++)
		free(halves[merge->nodes[i]->id]);
}

static void bend_lines(const struct merge *merge)
{
	take_message = limit_bend;
	read_messages(merge);
	for (int i = 1; i < merge->nr_nodes; i++) {
		struct node *node = merge->nodes[i];

		if (!bends[node->id].knots)
			continue;
		bend_finish(&bends[node->id], &node->fit);
		node->clock.bend = bends[node->id];
		bends[node->id].knots = NULL;
	}
}

void align_clocks(struct merge *merge)
{
	struct node *processor = merge->nodes[0];
	bool unsteady = false;

	if (merge->nr_nodes < 2 || processor->id)
		return;
	for (int i = 0; i < merge->nr_nodes; i++)
		by_id[merge->nodes[i]->id] = merge->nodes[i];
	take_message = bound_line;
	for (const struct trace_chunk *chunk = processor->pass.unread;
	     chunk && chunk->kind != TRACE_CHUNK_RECORDS; chunk = file_next(&processor->file))
		if (chunk->kind == TRACE_CHUNK_TRIPS)
			add_trips(chunk);
	for (int i = 1; i < merge->nr_nodes; i++)
		fit_roughly(merge->nodes[i]);
	read_messages(merge);
	for (int i = 1; i < merge->nr_nodes; i++)
		unsteady |= fit_exactly(merge->nodes[i]);
	if (unsteady)
		bend_lines(merge);
	for (int i = 0; i < merge->nr_nodes; i++)
		node_rewind(merge->nodes[i]);
}
