#include "merge.h"

/* A key is a time and a stream's number, so equal times go by node, then by CPU. */
#define STREAM_BITS 10
#define NO_KEY S64_MAX

struct block {
	struct block *next;
	const s64 *keys_end;
	struct trace_record *records; /* behind the keys */
	s64 keys[];
};

/*
 * A tournament: leaf N has the key of stream N's next record, and every other entry the smaller of
 * its two children's. Unlike a heap's, its updates have no branch to mispredict.
 */
static s64 tree[2 << STREAM_BITS];
static unsigned int nr_leaves;
static struct stream *streams[1 << STREAM_BITS];

static bool only_rpcs;
static u64 held;
static s64 last_released;

static __always_inline s64 set_leaf(unsigned int number, s64 key)
{
	for (size_t at = nr_leaves + number; at > 1; at /= 2) {
		tree[at] = key;
		key = min(key, tree[at ^ 1]);
	}
	return tree[1] = key;
}

static void plant_tree(const struct merge *merge)
{
	unsigned int count = 0;

	for (int i = 0; i < merge->nr_nodes; i++) {
		for (int cpu = 0; cpu < merge->nodes[i]->cpus; cpu++) {
			streams[count] = &merge->nodes[i]->pass.streams[cpu];
			streams[count]->number = count;
			count++;
		}
	}
	for (nr_leaves = 1; nr_leaves < count;)
		nr_leaves *= 2;
	for (unsigned int at = 0; at < 2 * nr_leaves; at++)
		tree[at] = NO_KEY;
}

static void start_block(struct stream *stream, struct block *block)
{
	static const s64 no_key = NO_KEY;

	stream->first = block;
	stream->next = block ? block->records : NULL;
	stream->next_key = block ? block->keys : &no_key;
}

void merge_enqueue(struct stream *stream, const struct trace_record *records, size_t count)
{
	struct block *block =
		resize(NULL, sizeof(*block) + count * (sizeof(s64) + sizeof(*records)));
	struct trace_record *copies = (struct trace_record *)(block->keys + count);
	const struct node *node = stream->node;
	size_t kept = 0;

	if (only_rpcs) {
		for (size_t i = 0; i < count; i++) {
			enum event_kind kind = node->types[records[i].event].kind;

			copies[kept] = records[i];
			kept += (kind >= EVENT_rpc_send) & (kind <= EVENT_rpc_return);
		}
	} else {
		memcpy(copies, records, (kept = count) * sizeof(*records));
	}
	if (!kept) {
		free(block);
		return;
	}
	*block = (struct block){ NULL, block->keys + kept, copies };
	for (size_t i = 0; i < kept; i++)
		block->keys[i] =
			node_time(node, copies[i].ticks) * (1 << STREAM_BITS) + stream->number;
	held += kept;
	if (stream->first) {
		stream->last->next = block;
	} else {
		start_block(stream, block);
		set_leaf(stream->number, block->keys[0]);
	}
	stream->last = block;
}

/* Returns the earliest key that is left in any stream. */
static __always_inline s64 advance(struct stream *stream)
{
	struct block *block = stream->first;

	stream->next++;
	if (unlikely(++stream->next_key == block->keys_end)) {
		start_block(stream, block->next);
		free(block);
	}
	return set_leaf(stream->number, *stream->next_key);
}

/* False for a mark that says nothing new. */
static bool follow_gap(struct stream *stream, struct trace_record *record)
{
	struct pass *pass = &stream->node->pass;
	bool opens = record->event == TRACE_GAP, was_open = stream->gap_in_order;

	/* The kernel writes its total; intake_chunk() adds what is missing from the file. */
	if (!opens) {
		u64 total = max(record->values[0], stream->lost_marked);

		record->values[0] = total - stream->lost_marked + record->values[1];
		stream->lost_marked = total;
	}
	if (opens == was_open && (opens || !record->values[0]))
		return false;
	stream->gap_in_order = opens;
	pass->open_gaps += opens - was_open;
	pass->epoch++;
	return true;
}

static noinline void release_gap_mark(struct stream *stream, struct event event,
				      void (*on_event)(const struct event *))
{
	struct trace_record mark = *event.record;

	event.record = &mark;
	if (follow_gap(stream, &mark))
		on_event(&event);
}

static __always_inline void guard(struct merge *merge, s64 time)
{
	if (likely(time >= last_released)) {
		last_released = time;
		return;
	}
	merge->late++;
	merge->latest_by = max(merge->latest_by, last_released - time);
}

static void release_before(struct merge *merge, s64 limit, void (*on_event)(const struct event *))
{
	merge->most_held = max(merge->most_held, held);
	for (s64 key = tree[1]; key >> STREAM_BITS < min(limit, NO_KEY >> STREAM_BITS); held--) {
		struct stream *stream = streams[key & ((1 << STREAM_BITS) - 1)];
		const struct trace_record *record = stream->next;
		struct node *node = stream->node;
		struct event event = { key >> STREAM_BITS, record, &node->types[record->event],
				       node, stream->cpu };

		if (unlikely(record->event == TRACE_GAP || record->event == TRACE_GAP_END)) {
			release_gap_mark(stream, event, on_event);
		} else {
			if (unlikely(event.type->kind == EVENT_recording)) {
				node->pass.changing = !record->values[0];
				node->pass.epoch++;
			}
			guard(merge, event.time);
			stream->kept++;
			merge->events++;
			on_event(&event);
		}
		key = advance(stream);
	}
}

/* The file that holds the others up; NULL when all have ended. */
static struct node *furthest_behind(const struct merge *merge)
{
	struct node *found = NULL;

	for (int i = 0; i < merge->nr_nodes; i++) {
		struct node *node = merge->nodes[i];

		if (!node->pass.ended && (!found || node->pass.mark < found->pass.mark))
			found = node;
	}
	return found;
}

void merge_run(struct merge *merge, void (*on_event)(const struct event *event),
	       void (*on_trips)(const struct trace_chunk *chunk))
{
	s64 period = merge->flush_period, newest = S64_MIN / 2;
	struct node *node;

	merge->events = merge->late = merge->most_held = merge->latest_by = 0;
	last_released = S64_MIN;
	only_rpcs = merge->only_rpcs;
	plant_tree(merge);
	while ((node = furthest_behind(merge))) {
		if (period == BY_WATERMARKS)
			release_before(merge, node->pass.mark, on_event);
		intake_chunk(node, on_trips);
		newest = max(newest, node->pass.newest);
		while (period != BY_WATERMARKS && held &&
		       newest - (tree[1] >> STREAM_BITS) >= 2 * period)
			release_before(merge, (tree[1] >> STREAM_BITS) + max(period, 1), on_event);
	}
	release_before(merge, S64_MAX, on_event);
}
