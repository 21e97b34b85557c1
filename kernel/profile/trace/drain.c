/*
 * Carries the rings to the host. A thread visits every ring each round, and ends the round with a
 * watermark for each CPU. It interrupts no other CPU, and wakes no idle one.
 */
#include <lego/drivers/virtio_port.h>
#include <lego/mm.h>
#include <lego/node.h>
#include <lego/param.h>
#include <lego/printk.h>
#include <lego/profile.h>
#include <lego/smp.h>
#include <lego/symbols.h>
#include <lib/string.h>

#include "trace.h"

#define BUFFER_SIZE (2 * TRACE_MAX_PAYLOAD)
#define CHUNK_RECORDS 2048ULL
#define ABOUT_LINE_MAX 512

/* Far longer than a CPU's store can stay unseen by the others, which is all that we rely on. */
#define WATERMARK_LAG_NS NSEC_PER_MSEC

static u64 drain_ms = 10, limit_mb = 2048;

DEFINE_PARAM(trace_drain_ms, "trace.drain_ms", &drain_ms, 1, 3600000,
	     "milliseconds between two visits to the trace rings");
DEFINE_BOOT_PARAM(trace_limit_mb, "trace.limit_mb", &limit_mb, 2, 1 << 30,
		  "MiB that this node's trace file may take");

static DEFINE_MUTEX(trace_buffer_mutex); /* guards the next four, and the rings' tails */
static char *buffer;
static size_t buffered;
static u64 bytes_sent;
static bool port_closed;

static struct thread *drain_thread;
static struct wait_queue stop_wait;
static bool stop_asked;

bool trace_drain_works(void)
{
	return virtio_port_present(PORT_TRACE) && !READ_ONCE(port_closed);
}

/* One more round and the last one may each send all of every ring, with headers and symbols. */
static u64 room_to_finish(void)
{
	u64 rings = num_online_cpus() * trace_ring_size(trace_rings) * sizeof(struct trace_record);

	return 2 * rings + rings / 64 + (1 << 20);
}

bool trace_file_is_full(void)
{
	return READ_ONCE(bytes_sent) + room_to_finish() > limit_mb << 20;
}

static void warn_of_full_file(void)
{
	static bool warned;

	if (!warned)
		pr_warn("trace: the file is at its limit, trace.limit_mb=%llu; later events are lost\n",
			limit_mb);
	warned = true;
}

static void send_buffer(void)
{
	if (trace_drain_works())
		WRITE_ONCE(bytes_sent, bytes_sent + buffered);
	if (trace_drain_works() && virtio_port_write(PORT_TRACE, buffer, buffered)) {
		WRITE_ONCE(port_closed, true);
		node_note_failure(fail(&log_output, "the host has stopped taking the trace"));
	}
	buffered = 0;
}

/* Returns where a payload of up to `room` bytes goes. */
static void *begin_chunk(size_t room)
{
	if (buffered + sizeof(struct trace_chunk) + room > BUFFER_SIZE)
		send_buffer();
	return buffer + buffered + sizeof(struct trace_chunk);
}

static void end_chunk(enum trace_chunk_kind kind, size_t size, int cpu, u64 position)
{
	struct trace_chunk *chunk = (struct trace_chunk *)(buffer + buffered);

	*chunk = (struct trace_chunk){ TRACE_MAGIC, TRACE_VERSION, kind, size, cpu, position, 0 };
	chunk->checksum = trace_checksum(chunk);
	buffered += sizeof(*chunk) + size;
}

struct about {
	char *text;
	size_t length;
};

static void end_about(struct about *about)
{
	while (about->length % 8)
		about->text[about->length++] = '\n';
	end_chunk(TRACE_CHUNK_ABOUT, about->length, 0, 0);
	*about = (struct about){ 0 };
}

static __printf(2, 3) void about_line(struct about *about, const char *fmt, ...)
{
	va_list args;

	about->text = about->text ?: begin_chunk(TRACE_MAX_PAYLOAD);
	va_start(args, fmt);
	about->length += min(format_va(about->text + about->length, ABOUT_LINE_MAX, fmt, args),
			     ABOUT_LINE_MAX - 1UL);
	va_end(args);
	about->text[about->length++] = '\n';
	if (about->length + 2 * ABOUT_LINE_MAX > TRACE_MAX_PAYLOAD)
		end_about(about);
}

static void describe_symbols(struct about *about)
{
	struct symbol symbol;

	for (unsigned int index = 0; kernel_symbol_at(index, &symbol); index++)
		about_line(about, "symbol %lx %lx %s", symbol.start, symbol.size, symbol.name);
#ifdef CONFIG_PROFILING_POINTS
	const struct profile_point *point;

	for_each_registered(profile_point, point)
		about_line(about, "string %lx %s", (unsigned long)point->name, point->name);
#endif
}

/* The symbols get chunks of their own: the trace can be read without them. */
static void describe_node(void)
{
	const struct trace_event *event;
	struct about about = { 0 };

	about_line(&about, "node %llu\ncpus %d\nkhz %llu\nboot_ticks %llu\nunit %s", this_node.id,
		   num_online_cpus(), clock_info.khz, clock_info.boot_ticks, clock_unit());
	for_each_registered(trace_event, event)
		about_line(&about, "event %u %s %s", event->id, event->name, event->fields);
	end_about(&about);
	describe_symbols(&about);
	if (about.text)
		end_about(&about);
}

/* Sends the finished records before `head`. False if it met one that is still being written. */
static bool drain_ring(int cpu, u64 head)
{
	struct trace_ring *ring = &trace_rings[cpu];

	while (ring->tail < head) {
		u64 at = ring->tail & ring->mask, ticks = ring->tail_ticks, count = 0;
		u64 wanted = min(min(head - ring->tail, trace_ring_size(ring) - at), CHUNK_RECORDS);
		struct trace_record *to = begin_chunk(wanted * sizeof(*to));
		const struct trace_record *from = &ring->records[at];

		for (; count < wanted; count++) {
			u64 next = __atomic_load_n(&from[count].ticks, __ATOMIC_ACQUIRE);

			if (next < ticks)
				break;
			ticks = next;
			to[count] = from[count];
		}
		if (count)
			end_chunk(TRACE_CHUNK_RECORDS, count * sizeof(*to), cpu, ring->tail);
		ring->tail += count;
		ring->tail_ticks = ticks;
		__atomic_store_n(&ring->limit, ring->tail + trace_ring_size(ring),
				 __ATOMIC_RELEASE);
		if (count < wanted)
			return false;
	}
	return true;
}

/* Returns whether a ring had filled so far that the next round must not wait. */
static bool drain_round(void)
{
	u64 marks[MAX_CPU_IDS], lag = ns_to_ticks(WATERMARK_LAG_NS) + clock_info.skew_ticks;
	size_t size = num_online_cpus() * sizeof(marks[0]);
	bool pressed = false;
	int cpu;

	for_each_online_cpu(cpu) {
		struct trace_ring *ring = &trace_rings[cpu];
		u64 now = clock_ticks();
		/* With no writer at work, every event from before `now` is below this head. */
		bool quiet = !trace_is_writing(cpu);
		u64 head = READ_ONCE(ring->head);

		pressed |= head - ring->tail > trace_ring_size(ring) / 4;
		quiet &= drain_ring(cpu, head);
		marks[cpu] = max(ring->tail_ticks, quiet ? now - min(lag, now) : 0);
	}
	memcpy(begin_chunk(size), marks, size);
	end_chunk(TRACE_CHUNK_MARKS, size, 0, 0);
	send_buffer();
	return pressed;
}

static void drain_until_stopped(void *unused)
{
	bool pressed = false;

	while (!wait_event_deadline(&stop_wait, READ_ONCE(stop_asked),
				    pressed ? 0 : deadline_in_ms(drain_ms))) {
		if (trace_file_is_full()) {
			warn_of_full_file();
			return;
		}
		mutex_lock(&trace_buffer_mutex);
		pressed = trace_drain_works() && drain_round();
		mutex_unlock(&trace_buffer_mutex);
	}
}

void trace_drain_trips(const struct trace_trip *trips, int count)
{
	size_t size = count * sizeof(*trips);

	mutex_lock(&trace_buffer_mutex);
	memcpy(begin_chunk(size), trips, size);
	end_chunk(TRACE_CHUNK_TRIPS, size, 0, 0);
	send_buffer();
	mutex_unlock(&trace_buffer_mutex);
}

void trace_drain_start(bool flight)
{
	static bool described;
	int cpu;

	mutex_lock(&trace_buffer_mutex);
	if (!described)
		describe_node();
	described = true;
	/* Sends only watermarks, which tell the host that a recording is under way. */
	drain_round();
	for_each_online_cpu(cpu) {
		struct trace_ring *ring = &trace_rings[cpu];

		ring->lost_marked = ring->lost;
		ring->open_to = 0;
		ring->tail_ticks = max(ring->tail_ticks, 1ULL);
		ring->limit = flight ? U64_MAX : ring->tail + trace_ring_size(ring);
	}
	mutex_unlock(&trace_buffer_mutex);
	stop_asked = false;
	if (flight)
		return;
	drain_thread = thread_start("trace_drain", ANY_CPU, drain_until_stopped, NULL);
	if (!drain_thread)
		pr_warn("trace: no memory for a thread, so the rings are drained only at the end\n");
}

void trace_drain_stop(void)
{
	struct trace_account *accounts;
	int cpu;

	WRITE_ONCE(stop_asked, true);
	wake_up_all(&stop_wait);
	if (drain_thread)
		thread_join(drain_thread);
	drain_thread = NULL;

	mutex_lock(&trace_buffer_mutex);
	for_each_online_cpu(cpu) {
		struct trace_ring *ring = &trace_rings[cpu];
		u64 undrained = ring->head - ring->tail;
		u64 overwritten = undrained - min(undrained, trace_ring_size(ring));

		ring->overwritten += overwritten;
		ring->tail += overwritten;
	}
	drain_round();
	accounts = begin_chunk(num_online_cpus() * sizeof(*accounts));
	for_each_online_cpu(cpu)
		trace_ring_account(cpu, &accounts[cpu]);
	end_chunk(TRACE_CHUNK_END, num_online_cpus() * sizeof(*accounts), 0, 0);
	send_buffer();
	if (trace_file_is_full()) {
		warn_of_full_file();
		WRITE_ONCE(port_closed, true);
	}
	mutex_unlock(&trace_buffer_mutex);
}

int trace_drain_allocate(struct output *out)
{
	if (room_to_finish() > limit_mb << 20)
		return fail(out, "trace.limit_mb must be at least %llu, for rings of this size",
			    DIV_ROUND_UP(room_to_finish(), 1 << 20));
	buffer = buffer ?: kmalloc(BUFFER_SIZE);
	return buffer ? 0 : fail(out, "no memory for the trace's buffer: give the node more");
}
