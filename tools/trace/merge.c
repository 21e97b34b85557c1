#include "merge.h"

/* A key is a time and a stream's number, so equal times go by node, then by CPU. */
#define STREAM_BITS 10
#define NO_KEY S64_MAX
#define END_OF_BLOCK S64_MIN

struct block {
	struct block *next;
	struct entry {
		s64 key;
		struct trace_record record;
	} entries[]; /* the last has only the key END_OF_BLOCK */
};

/* One stream's waiting records. The next round of the tournament needs only `following`. */
struct queue {
	s64 following; /* the key of the entry after `next` */
	const struct entry *next;
	struct block *first, *last;
	struct stream *stream;
} __aligned(64);

/*
 * A tournament: leaf N has the key of stream N's next record, and every other entry the smaller of
 * its two children's. Unlike a heap's, its updates have no branch to mispredict.
 */
static s64 tree[2 << STREAM_BITS];
static unsigned int nr_leaves;
static struct queue queues[1 << STREAM_BITS];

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

static void build_tournament(const struct merge *merge)
{
	unsigned int count = 0;

	for (int i = 0; i < merge->nr_nodes; i++) {
		for (int cpu = 0; cpu < merge->nodes[i]->cpus; cpu++) {
			queues[count].stream = &merge->nodes[i]->pass.streams[cpu];
			queues[count].stream->number = count;
			count++;
		}
	}
	for (nr_leaves = 1; nr_leaves < count;)
		nr_leaves *= 2;
	for (unsigned int at = 0; at < 2 * nr_leaves; at++)
		tree[at] = NO_KEY;
}

/* Returns the block's first key. */
static s64 start_block(struct queue *queue, struct block *block)
{
	queue->first = block;
	if (!block)
		return NO_KEY;
	queue->next = block->entries;
	queue->following = block->entries[1].key;
	return block->entries[0].key;
}

/* With no branch, since RPCs' events lie among the others at random. */
static size_t find_rpcs(const struct node *node, const struct trace_record *records, size_t count,
			u16 *found)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		found[kept] = i;
		kept += node->is_rpc_event[records[i].event];
	}
	return kept;
}

void merge_enqueue(struct stream *stream, const struct trace_record *records, size_t count)
{
	static u16 rpcs[TRACE_MAX_PAYLOAD / sizeof(*records)];
	size_t kept = only_rpcs ? find_rpcs(stream->node, records, count, rpcs) : count;
	const struct node_clock clock = stream->node->clock;
	const unsigned int number = stream->number;
	const u16 *chosen = only_rpcs ? rpcs : NULL;
	struct queue *queue = &queues[number];
	struct block *block;

	if (!kept)
		return;
	block = resize(NULL, sizeof(*block) + (kept + 1) * sizeof(struct entry));
	block->next = NULL;
	for (size_t i = 0; i < kept; i++) {
		const struct trace_record *record = &records[chosen ? chosen[i] : i];
		struct entry *entry = &block->entries[i];

		entry->key = clock_time(&clock, record->ticks) * (1 << STREAM_BITS) + number;
		memcpy(&entry->record, record, sizeof(*record));
	}
	block->entries[kept].key = END_OF_BLOCK;
	held += kept;
	if (queue->first)
		queue->last->next = block;
	else
		set_leaf(number, start_block(queue, block));
	queue->last = block;
}

/* Returns the earliest key that is left in any stream. */
static __always_inline s64 advance(struct queue *queue, unsigned int number)
{
	s64 key = queue->following;

	if (unlikely(key == END_OF_BLOCK)) {
		struct block *block = queue->first;

		key = start_block(queue, block->next);
		free(block);
	} else {
		queue->following = (++queue->next)[1].key;
	}
	return set_leaf(number, key);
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
	s64 end_key =
		clamp(limit, S64_MIN >> STREAM_BITS, NO_KEY >> STREAM_BITS) * (1 << STREAM_BITS);
	u64 released = 0;

	merge->most_held = max(merge->most_held, held);
	for (s64 key = tree[1]; key < end_key; released++) {
		unsigned int number = key & ((1 << STREAM_BITS) - 1);
		struct queue *queue = &queues[number];
		struct stream *stream = queue->stream;
		const struct trace_record *record = &queue->next->record;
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
		key = advance(queue, number);
	}
	held -= released;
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
	build_tournament(merge);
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
