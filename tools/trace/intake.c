/* What each kind of chunk means to the merge. Wherever records are missing, it queues gap marks. */
#include "merge.h"

static void raise_mark(struct stream *stream, u64 ticks)
{
	stream->mark_ticks = max(stream->mark_ticks, ticks);
	stream->mark = node_time(stream->node, stream->mark_ticks);
}

static void open_gap(struct stream *stream)
{
	struct trace_record mark = { .ticks = stream->mark_ticks, .event = TRACE_GAP };

	merge_enqueue(stream, &mark, 1);
	stream->gap_in_file = true;
}

static void close_gap(struct stream *stream, u64 ticks, u64 lost_in_all, u64 missing)
{
	struct trace_record mark = { .ticks = max(ticks, stream->mark_ticks),
				     .event = TRACE_GAP_END,
				     .values = { lost_in_all, missing } };

	merge_enqueue(stream, &mark, 1);
	stream->gap_in_file = false;
}

static void take_records(struct node *node, const struct trace_chunk *chunk)
{
	const struct trace_record *records = (const void *)(chunk + 1);
	size_t count = chunk->size / sizeof(*records);
	struct stream *stream = &node->pass.streams[chunk->cpu % TRACE_MAX_CPUS];

	/* A position that goes back is a piece of the file that stands there twice. */
	if (chunk->cpu >= (u32)node->cpus || !count || chunk->position < stream->position)
		return;
	if (chunk->position > stream->position || stream->gap_in_file) {
		open_gap(stream);
		close_gap(stream, records->ticks, 0, chunk->position - stream->position);
	}
	merge_enqueue(stream, records, count);
	stream->position = chunk->position + count;
	raise_mark(stream, records[count - 1].ticks);
	node->pass.newest = max(node->pass.newest, stream->mark);
	node->pass.first_ticks = min(node->pass.first_ticks, records->ticks);
	node->pass.last_ticks = max(node->pass.last_ticks, stream->mark_ticks);
}

/* A gap that lasts until the end of a recording has no mark from the kernel. */
static void take_accounts(struct node *node, const struct trace_account *accounts)
{
	for (int cpu = 0; cpu < node->cpus; cpu++) {
		node->pass.streams[cpu].account = accounts[cpu];
		close_gap(&node->pass.streams[cpu], node->pass.last_ticks, accounts[cpu].lost, 0);
	}
}

void intake_chunk(struct node *node, void (*on_trips)(const struct trace_chunk *chunk))
{
	struct pass *pass = &node->pass;
	const struct trace_chunk *chunk = pass->unread ?: file_next(&node->file);
	bool cut = !chunk && !pass->closed;

	pass->unread = NULL;
	if (cut || node->file.nr_damages != pass->damages_seen)
		for (int cpu = 0; cpu < node->cpus; cpu++)
			open_gap(&pass->streams[cpu]);
	pass->damages_seen = node->file.nr_damages;
	pass->ended = !chunk;
	if (!chunk)
		return;
	pass->closed = chunk->kind == TRACE_CHUNK_END &&
		       chunk->size == node->cpus * sizeof(struct trace_account);
	if (pass->closed)
		take_accounts(node, (const void *)(chunk + 1));
	else if (chunk->kind == TRACE_CHUNK_RECORDS)
		take_records(node, chunk);
	else if (chunk->kind == TRACE_CHUNK_TRIPS && on_trips && !node->id)
		on_trips(chunk);
	else if (chunk->kind == TRACE_CHUNK_MARKS && chunk->size == node->cpus * sizeof(u64))
		for (int cpu = 0; cpu < node->cpus; cpu++)
			raise_mark(&pass->streams[cpu], ((const u64 *)(chunk + 1))[cpu]);
	pass->mark = S64_MAX;
	for (int cpu = 0; cpu < node->cpus; cpu++)
		pass->mark = min(pass->mark, pass->streams[cpu].mark);
}
