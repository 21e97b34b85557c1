/* Writes the trace's rings to the host, in the chunks that Documentation/trace.md describes. */
#include <lego/param.h>
#include <lego/profile_point.h>
#include <lib/string.h>

#include "trace.h"

#define BUFFER_SIZE KIT_OR(16UL << 10, 2 * TRACE_MAX_PAYLOAD)
#define SMALLEST_RING KIT_OR(4UL << 10, 64UL << 10)
#define ABOUT_SIZE (BUFFER_SIZE / 2 - sizeof(struct trace_chunk))
#define ABOUT_LINE_MAX 512

/* Far longer than a CPU's store can stay unseen by the others, which is all that we rely on. */
#define WATERMARK_LAG (ns_to_ticks(NSEC_PER_MSEC) + KIT_OR(0, clock_info.skew_ticks))

static u64 ring_bytes, drain_ms = 10, limit_mb = 2048;

DEFINE_BOOT_PARAM(trace_ring_size, "trace.ring_size", &ring_bytes, SMALLEST_RING, 32 << 20,
		  "bytes in each CPU's trace ring; rounded down to a power of two");
DEFINE_PARAM(trace_drain_ms, "trace.drain_ms", &drain_ms, 1, 3600000,
	     "milliseconds between two visits to the trace rings");
DEFINE_BOOT_PARAM(trace_limit_mb, "trace.limit_mb", &limit_mb, 2, 1 << 30,
		  "MiB that this node's trace file may take");

static PORT_DEFINE_PER_CPU(struct ring, trace_ring);
PORT_DEFINE_PER_CPU(struct ring *, trace_this_ring);

/* One more round and the last one may each send all of every ring, with headers and symbols. */
static u64 room_to_finish(void)
{
	u64 rings = port_nr_cpus() * ring_size(stream_ring(&trace_stream, 0)) *
		    sizeof(struct trace_record);

	return 2 * rings + rings / 64 + (1 << 20);
}

bool trace_file_is_full(void)
{
	return READ_ONCE(trace_stream.bytes_sent) + room_to_finish() > limit_mb << 20;
}

static bool warn_if_full(void)
{
	static bool warned;

	if (!warned && (warned = trace_file_is_full()))
		out_line(
			&log_output,
			"trace: the file is at its limit, trace.limit_mb=%llu; later events are lost",
			limit_mb);
	return warned;
}

/* Returns where a payload of up to `room` bytes goes. */
static void *begin_chunk(size_t room)
{
	return (struct trace_chunk *)stream_reserve(&trace_stream,
						    sizeof(struct trace_chunk) + room) +
	       1;
}

static void end_chunk(enum trace_chunk_kind kind, size_t size, int cpu, u64 position)
{
	struct trace_chunk *chunk = stream_reserve(&trace_stream, 0);

	*chunk = (struct trace_chunk){ TRACE_MAGIC, TRACE_VERSION, kind, size, cpu, position, 0 };
	chunk->checksum = trace_checksum(chunk);
	trace_stream.used += sizeof(*chunk) + size;
}

static void end_about(size_t *length)
{
	char *text = begin_chunk(ABOUT_SIZE);

	while (*length % 8)
		text[(*length)++] = '\n';
	if (*length)
		end_chunk(TRACE_CHUNK_ABOUT, *length, 0, 0);
	*length = 0;
}

static __printf(2, 3) void about_line(size_t *length, const char *fmt, ...)
{
	char *text = begin_chunk(ABOUT_SIZE);
	va_list args;

	va_start(args, fmt);
	*length += min(format_va(text + *length, ABOUT_LINE_MAX, fmt, args), ABOUT_LINE_MAX - 1UL);
	va_end(args);
	text[(*length)++] = '\n';
	if (*length + 2 * ABOUT_LINE_MAX > ABOUT_SIZE)
		end_about(length);
}

/* The symbols get chunks of their own: the trace can be read without them. */
static void describe_node(void)
{
	const struct trace_event *event;
	struct symbol symbol;
	size_t length = 0;

	about_line(&length, "node %d\ncpus %d\nkhz %llu\nboot_ticks %llu\nunit %s", port_node_id(),
		   port_nr_cpus(), port_ticks_khz(), port_boot_ticks(), clock_unit());
	for_each_registered(trace_event, event)
		about_line(&length, "event %u %s %s", event->id, event->name, event->fields);
	end_about(&length);
	for (unsigned int index = 0; port_symbol_at(index, &symbol); index++)
		about_line(&length, "symbol %lx %lx %s", symbol.start, symbol.size, symbol.name);
#ifdef CONFIG_PROFILING_POINTS
	const struct profile_point *point;

	for_each_profile_point(point)
		about_line(&length, "string %lx %s", (unsigned long)point->name, point->name);
#endif
	end_about(&length);
}

static void put_records(int cpu, u64 position, const struct trace_record *records, u64 count)
{
	memcpy(begin_chunk(count * sizeof(*records)), records, count * sizeof(*records));
	end_chunk(TRACE_CHUNK_RECORDS, count * sizeof(*records), cpu, position);
}

static bool at_edge; /* of a recording, for which room_to_finish() keeps room */

/* Visits every ring, and ends with a watermark for each CPU. */
static u64 drain_events(void)
{
	static u64 marks[PORT_MAX_CPUS];
	size_t size = port_nr_cpus() * sizeof(marks[0]);
	u64 lag = WATERMARK_LAG, next_ns = drain_ms * NSEC_PER_MSEC;
	struct trace_account account;
	int cpu;

	if (!at_edge && (warn_if_full() || !stream_reaches_host(&trace_stream)))
		return U64_MAX;
	port_for_each_cpu(cpu) {
		struct ring *ring = stream_ring(&trace_stream, cpu);
		u64 now = port_ticks();
		/* With no writer at work, every event from before `now` is below the head. */
		bool quiet = ring_account(ring, &account);

		if (READ_ONCE(ring->head) - ring->tail > ring_size(ring) / 4)
			next_ns = 0;
		quiet &= stream_read(&trace_stream, cpu, put_records);
		marks[cpu] = max(ring->tail_ticks, quiet ? now - min(lag, now) : 0);
	}
	memcpy(begin_chunk(size), marks, size);
	end_chunk(TRACE_CHUNK_MARKS, size, 0, 0);
	stream_flush(&trace_stream);
	at_edge = false;
	return next_ns;
}
DEFINE_STREAM(trace_stream, .port = PORT_STREAM_TRACE, .ring = &trace_ring,
	      .buffer_size = BUFFER_SIZE, .drain = drain_events);

void trace_file_begin(bool flight)
{
	mutex_lock(&trace_stream.mutex);
	if (!trace_stream.bytes_sent && stream_reaches_host(&trace_stream))
		describe_node();
	/* Sends only watermarks, which tell the host that a recording is under way. */
	at_edge = true;
	stream_start(&trace_stream, flight || !stream_reaches_host(&trace_stream), drain_events());
	mutex_unlock(&trace_stream.mutex);
}

void trace_file_add_trips(const struct trace_trip *trips, int count)
{
	mutex_lock(&trace_stream.mutex);
	memcpy(begin_chunk(count * sizeof(*trips)), trips, count * sizeof(*trips));
	end_chunk(TRACE_CHUNK_TRIPS, count * sizeof(*trips), 0, 0);
	stream_flush(&trace_stream);
	mutex_unlock(&trace_stream.mutex);
}

void trace_file_end(void)
{
	struct trace_account *accounts;
	size_t size = port_nr_cpus() * sizeof(*accounts);
	int cpu;

	mutex_lock(&trace_stream.mutex);
	at_edge = true;
	stream_stop(&trace_stream);
	accounts = begin_chunk(size);
	port_for_each_cpu(cpu)
		ring_account(stream_ring(&trace_stream, cpu), &accounts[cpu]);
	end_chunk(TRACE_CHUNK_END, size, 0, 0);
	stream_flush(&trace_stream);
	trace_stream.closed |= warn_if_full();
	mutex_unlock(&trace_stream.mutex);
}

int trace_file_allocate(struct output *out)
{
	u64 bytes = ring_bytes ?: KIT_OR(16UL << 10, trace_usual_ring_bytes());
	int cpu;

	if (!stream_allocate(&trace_stream, bytes))
		return fail(
			out,
			"no memory for %d trace rings of %llu KiB: boot with a smaller trace.ring_size",
			port_nr_cpus(), bytes >> 10);
	if (room_to_finish() > limit_mb << 20)
		return fail(out, "trace.limit_mb must be at least %llu, for rings of this size",
			    DIV_ROUND_UP(room_to_finish(), 1 << 20));
	port_for_each_cpu(cpu)
		port_per_cpu(trace_this_ring, cpu) = stream_ring(&trace_stream, cpu);
	return 0;
}
