#include "merge.h"

struct heap_entry {
	s64 time; /* of the stream's next record */
	struct stream *stream;
};

/* The streams that have records waiting, the earliest first. */
static struct heap_entry heap[MAX_NODES * TRACE_MAX_CPUS];
static int heap_size;
static u64 held;
static s64 last_released;

/* Equal times go by node, then CPU: nodes lie in one array, by id. */
static __always_inline bool comes_before(struct heap_entry a, struct heap_entry b)
{
	return a.time < b.time || (unlikely(a.time == b.time) && a.stream < b.stream);
}

static void heap_add(struct heap_entry entry)
{
	int at = heap_size++;

	for (; at && comes_before(entry, heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = entry;
}

static __always_inline void heap_replace_top(struct heap_entry entry)
{
	int at = 0;

	for (int child = 1; child < heap_size; at = child, child = 2 * child + 1) {
		child += child + 1 < heap_size && comes_before(heap[child + 1], heap[child]);
		if (!comes_before(heap[child], entry))
			break;
		heap[at] = heap[child];
	}
	heap[at] = entry;
}

void merge_enqueue(struct stream *stream, const struct trace_record *records, size_t count)
{
	struct block *block = resize(NULL, sizeof(*block) + count * sizeof(*records));

	*block = (struct block){ NULL, block->records + count };
	memcpy(block->records, records, count * sizeof(*records));
	held += count;
	if (stream->first) {
		stream->last->next = block;
	} else {
		stream->first = block;
		stream->next = block->records;
		heap_add((struct heap_entry){ node_time(stream->node, records->ticks), stream });
	}
	stream->last = block;
}

/* False if the stream has run dry. */
static __always_inline bool advance(struct stream *stream)
{
	struct block *block = stream->first;

	if (likely(++stream->next < block->end))
		return true;
	stream->first = block->next;
	free(block);
	stream->next = stream->first ? stream->first->records : NULL;
	return stream->next;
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

static void release_before(struct merge *merge, s64 limit, void (*on_event)(const struct event *))
{
	merge->most_held = max(merge->most_held, held);
	while (heap_size && heap[0].time < limit) {
		struct stream *stream = heap[0].stream;
		struct node *node = stream->node;
		struct event event = { heap[0].time, stream->next,
				       &node->types[stream->next->event], node, stream->cpu };

		if (unlikely(event.record->event == TRACE_GAP ||
			     event.record->event == TRACE_GAP_END)) {
			struct trace_record mark = *event.record;

			event.record = &mark;
			if (follow_gap(stream, &mark))
				on_event(&event);
		} else {
			if (unlikely(event.time < last_released)) {
				merge->late++;
				merge->latest_by =
					max(merge->latest_by, last_released - event.time);
			}
			if (unlikely(event.type->kind == EVENT_recording)) {
				node->pass.changing = !event.record->values[0];
				node->pass.epoch++;
			}
			last_released = max(last_released, event.time);
			stream->kept++;
			merge->events++;
			on_event(&event);
		}
		held--;
		if (advance(stream))
			heap_replace_top((struct heap_entry){ node_time(node, stream->next->ticks),
							      stream });
		else
			heap_replace_top(heap[--heap_size]);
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
	while ((node = furthest_behind(merge))) {
		if (period == BY_WATERMARKS)
			release_before(merge, node->pass.mark, on_event);
		intake_chunk(node, on_trips);
		newest = max(newest, node->pass.newest);
		while (period != BY_WATERMARKS && heap_size && newest - heap[0].time >= 2 * period)
			release_before(merge, heap[0].time + max(period, 1), on_event);
	}
	release_before(merge, S64_MAX, on_event);
}
