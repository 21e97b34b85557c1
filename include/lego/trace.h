/*
 * Trace events, for threads, interrupt handlers and NMIs alike. One that is off is a flag test.
 *
 *	DEFINE_TRACE_EVENT(page_moved, "from:x to:x order:u", "a page has changed place");
 *	trace_event(page_moved, from, to, order);
 *
 * An event has up to three fields; the third holds 16 bits. Their types are u (decimal), x (hex),
 * p (an address, shown by its symbol) and d (a trace_clock(), shown as the time since; it makes
 * the event a span). Documentation/trace.md has the rest.
 */
#ifndef LEGO_TRACE_H
#define LEGO_TRACE_H

#include <lego/profile/ring.h>
#include <lego/registry.h>

#ifdef CONFIG_PROFILING_TRACE

struct trace_event {
	u8 id_if_on, id;
	const char *name, *fields, *help;

	/* Guarded by profile_control_mutex: */
	bool selected;		  /* by this node's /prof/kpctl */
	bool wanted_by_processor; /* on a memory node */
};

PORT_DECLARE_PER_CPU(struct ring *, trace_this_ring);

/* The running task's number, where a record's tag has it. */
#ifdef PROFILE_KIT
#define trace_task_tag() ((u64)port_task_id() << 32)
#else
DECLARE_PER_CPU(u64, trace_thread_tag);
#define trace_task_tag() this_cpu_read(trace_thread_tag)
#endif

/*
 * Reads the flag again: the caller may have been preempted since it did, and the recording ended. It
 * is inline because, under an emulator, a call costs a third as much as the rest.
 */
static __always_inline void trace_record(const u8 *id_if_on, u64 first, u64 second, u16 third)
{
	unsigned int context;
	unsigned long token = port_write_begin(&context);
	u64 id = READ_ONCE(*id_if_on), on = id != 0;
	u64 tag = id | (u64)context << 8 | (u64)third << 16 | trace_task_tag();
	struct ring *ring = port_this_cpu_read(trace_this_ring);

	port_local_add(&ring->emitted, on);
	if (unlikely(!ring_try_put(ring, READ_ONCE(ring->open_to) & -on, tag, first, second, NULL,
				   0)) &&
	    on)
		ring_put(ring, tag, first, second, NULL, 0);
	port_write_end(token);
}

#define DECLARE_TRACE_EVENT(event) extern struct trace_event trace_##event##_event

#define DEFINE_TRACE_EVENT(event, its_fields, its_help)                    \
	DECLARE_TRACE_EVENT(event);                                        \
	struct trace_event trace_##event##_event = { .name = #event,       \
						     .fields = its_fields, \
						     .help = its_help };   \
	REGISTER(trace_event, event, trace_##event##_event)

#define trace_enabled(event) unlikely(READ_ONCE(trace_##event##_event.id_if_on))
#define trace_peek(event) port_peek(trace_##event##_event.id_if_on)
#define trace_write(event, first, second, third, ...) \
	trace_record(&trace_##event##_event.id_if_on, (u64)(first), (u64)(second), third)

/* A `marker` event. Text beyond 240 bytes is cut. */
void trace_marker(const char *text);

#else

#define DECLARE_TRACE_EVENT(event) _Static_assert(1, #event)
#define DEFINE_TRACE_EVENT(event, fields, help) _Static_assert(1, #event)
#define trace_enabled(event) false
#define trace_peek(event) false
#define trace_write(event, first, second, third, ...) ((void)(first), (void)(second), (void)(third))

static inline void trace_marker(const char *text)
{
}

#endif

/* The values are not evaluated while the event is off. */
#define trace_event(event, ...)                                   \
	do {                                                      \
		if (trace_enabled(event))                         \
			trace_write(event, __VA_ARGS__, 0, 0, 0); \
	} while (0)

/* The start of a span, or 0 while the event is off; trace_span() then records nothing. */
#define trace_clock(event) (trace_enabled(event) ? port_ticks() : 0)
#define trace_span(event, start, ...)                           \
	do {                                                    \
		if (unlikely(start))                            \
			trace_event(event, start, __VA_ARGS__); \
	} while (0)

#endif
