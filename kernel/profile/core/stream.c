/* The rings beyond their fast path, and the drain. It interrupts no other CPU, and wakes no idle one. */
#include <lego/profile/stream.h>

/* Slots that a record leaves free, so that the start of a gap can always be marked. */
#define ROOM_FOR_GAP 1
#define LONGEST_RUN 2048ULL
#define RETRY_MS 1

/* Extra slots are counted first, so that ring_account() never takes one for a record. */
static bool put_below(struct ring *ring, u64 end, u64 tag, u64 first, u64 second, const u64 *more,
		      u64 more_slots, u64 extra)
{
	port_local_add(&ring->extra_slots, extra);
	while (READ_ONCE(ring->head) + more_slots < end)
		if (ring_try_put(ring, end, tag, first, second, more, more_slots))
			return true;
	port_local_add(&ring->extra_slots, -extra);
	return false;
}

/*
 * Nested writers may each end the same gap; the totals that they write make that harmless. One that
 * opens a gap has found the head at a limit no lower than ours, so our open_to lets nothing past it.
 */
bool ring_put(struct ring *ring, u64 tag, u64 first, u64 second, const u64 *more, u64 more_slots)
{
	u64 end = __atomic_load_n(&ring->limit, __ATOMIC_ACQUIRE) - ROOM_FOR_GAP;
	u64 lost = READ_ONCE(ring->lost), whose = tag & ~0xffff00ffULL;

	if (lost != READ_ONCE(ring->lost_reported) &&
	    put_below(ring, end - 1 - more_slots, whose | TRACE_GAP_END, lost, 0, NULL, 0, 1))
		WRITE_ONCE(ring->lost_reported, lost);
	if (lost == READ_ONCE(ring->lost_reported)) {
		WRITE_ONCE(ring->open_to, end);
		if (put_below(ring, end, tag, first, second, more, more_slots, more_slots))
			return true;
	}
	do
		lost = READ_ONCE(ring->lost);
	while (!port_local_cmpxchg(&ring->lost, lost, lost + 1));
	if (lost == READ_ONCE(ring->lost_reported))
		put_below(ring, READ_ONCE(ring->limit), whose | TRACE_GAP, 0, 0, NULL, 0, 1);
	/* An interrupt may have opened it further meanwhile, and the next record must end the gap. */
	WRITE_ONCE(ring->open_to, 0);
	return false;
}

bool ring_account(const struct ring *ring, struct trace_account *account)
{
	u64 head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE);
	u64 lost = __atomic_load_n(&ring->lost, __ATOMIC_ACQUIRE);
	u64 extra = __atomic_load_n(&ring->extra_slots, __ATOMIC_ACQUIRE);
	u64 unread = ring->limit == U64_MAX ? head - ring->tail : 0;

	*account =
		(struct trace_account){ READ_ONCE(ring->emitted), lost,
					ring->overwritten + unread - min(unread, ring_size(ring)) };
	return account->emitted == head - extra + lost;
}

bool stream_allocate(struct stream *stream, u64 ring_bytes)
{
	u64 slots = 1;
	int cpu;

	while (2 * slots * sizeof(struct trace_record) <= ring_bytes)
		slots *= 2;
	port_for_each_cpu(cpu) {
		struct ring *ring = stream_ring(stream, cpu);

		ring->mask = slots - 1;
		ring->slots = ring->slots ?: port_alloc(slots * sizeof(*ring->slots));
		if (!ring->slots)
			goto no_memory;
	}
	stream->buffer = stream->buffer ?: port_alloc(stream->buffer_size);
	if (stream->buffer)
		return true;
no_memory:
	port_for_each_cpu(cpu) {
		port_free(stream_ring(stream, cpu)->slots);
		stream_ring(stream, cpu)->slots = NULL;
	}
	return false;
}

static void schedule_round(struct stream *stream, u64 ns)
{
	WRITE_ONCE(stream->due, ns == U64_MAX ? 0 : port_ticks() + ns_to_ticks(ns));
}

void stream_start(struct stream *stream, bool overwrite, u64 first_round_ns)
{
	int cpu;

	port_for_each_cpu(cpu) {
		struct ring *ring = stream_ring(stream, cpu);

		ring->lost_reported = ring->lost;
		ring->open_to = 0;
		ring->tail_ticks = max(ring->tail_ticks, 1ULL);
		ring->limit = overwrite ? U64_MAX : ring->tail + ring_size(ring);
	}
	schedule_round(stream, overwrite ? U64_MAX : first_round_ns);
	port_wake_drain();
}

void stream_stop(struct stream *stream)
{
	struct trace_account account;
	int cpu;

	port_for_each_cpu(cpu) {
		struct ring *ring = stream_ring(stream, cpu);

		ring_account(ring, &account);
		ring->tail += account.overwritten - ring->overwritten;
		ring->overwritten = account.overwritten;
		ring->limit = ring->tail + ring_size(ring);
	}
	stream->drain();
	schedule_round(stream, U64_MAX);
}

bool stream_read(struct stream *stream, int cpu, stream_reader_t *reader)
{
	u64 longest = min(LONGEST_RUN, stream->buffer_size / 4 / sizeof(struct trace_record));
	struct ring *ring = stream_ring(stream, cpu);
	u64 head = READ_ONCE(ring->head);

	while (ring->tail < head) {
		u64 at = ring->tail & ring->mask, count = 0, ticks = ring->tail_ticks;
		u64 wanted = min(min(head - ring->tail, ring_size(ring) - at), longest);

		for (u64 next; count < wanted; count++, ticks = next) {
			next = __atomic_load_n(&ring->slots[at + count].ticks, __ATOMIC_ACQUIRE);
			if (next < ticks)
				break;
		}
		if (count)
			reader(cpu, ring->tail, &ring->slots[at], count);
		ring->tail += count;
		ring->tail_ticks = ticks;
		__atomic_store_n(&ring->limit, ring->tail + ring_size(ring), __ATOMIC_RELEASE);
		if (count < wanted)
			return false;
	}
	return true;
}

bool stream_reaches_host(const struct stream *stream)
{
	return port_stream_present(stream->port) && !READ_ONCE(stream->closed);
}

void stream_flush(struct stream *stream)
{
	/* A write sleeps until the host has taken it, which a panic cannot. */
	if (stream->used && stream_reaches_host(stream) && !port_panicking()) {
		WRITE_ONCE(stream->bytes_sent, stream->bytes_sent + stream->used);
		WRITE_ONCE(stream->closed,
			   !port_stream_write(stream->port, stream->buffer, stream->used));
	}
	stream->used = 0;
}

void *stream_reserve(struct stream *stream, size_t size)
{
	if (stream->used + size > stream->buffer_size)
		stream_flush(stream);
	return stream->buffer + stream->used;
}

u64 profile_drain(void)
{
	struct stream *stream;
	u64 next = U64_MAX;

	for_each_registered(stream, stream) {
		u64 due = READ_ONCE(stream->due);

		if (due && clock_passed(due)) {
			due = deadline_in_ms(RETRY_MS);
			if (mutex_trylock(&stream->mutex)) {
				if (stream->due && clock_passed(stream->due))
					schedule_round(stream, stream->drain());
				due = stream->due;
				mutex_unlock(&stream->mutex);
			}
		}
		next = min(next, due ?: U64_MAX);
	}
	return next;
}
