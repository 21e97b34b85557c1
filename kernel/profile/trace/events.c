/* The events that come through hooks: context switches, locks and markers. */
#include <lego/lock_probe.h>
#include <lib/string.h>

#include "trace.h"

DEFINE_PER_CPU(u64, trace_thread_tag);

DEFINE_TRACE_EVENT(switch, "next:t previous_sleeps:u", "the CPU turns to another thread");
DEFINE_TRACE_EVENT(marker, "text:t", "text written to /prof/kpoprofile");
DEFINE_TRACE_EVENT(lock_wait, "lock:p caller:p type:u", "a lock is found taken");
DEFINE_TRACE_EVENT(lock_acquire, "lock:p caller:p type:u", "a lock has been taken");
DEFINE_TRACE_EVENT(lock_release, "lock:p caller:- type:u", "a lock is about to be released");

static void record_text(const struct trace_event *event, const char *text, size_t length, u16 small)
{
	u64 words[2] = { 0 };

	memcpy(words, text, min(length, sizeof(words)));
	trace_record(&event->id_if_on, words[0], words[1], small);
}

void trace_tag_current_thread(void *unused)
{
	this_cpu_write(trace_thread_tag, (u64)current->id << 32);
}

/* The event belongs to the thread that comes in, which gives that thread's number a name. */
static void trace_switch(struct thread *previous, struct thread *next)
{
	this_cpu_write(trace_thread_tag, (u64)next->id << 32);
	if (trace_enabled(switch))
		record_text(&trace_switch_event, next->name, TRACE_TEXT_PIECE, previous->parked);
}
DEFINE_SWITCH_HOOK(trace_switch);

void trace_marker(const char *text)
{
	size_t length = strnlen(text, TRACE_TEXT_MAX);
	int pieces = max(DIV_ROUND_UP(length, TRACE_TEXT_PIECE), 1UL);
	unsigned long flags;

	if (!trace_enabled(marker))
		return;
	local_irq_save(flags);
	for (int piece = 0; piece < pieces; piece++)
		record_text(&trace_marker_event, text + piece * TRACE_TEXT_PIECE,
			    length - piece * TRACE_TEXT_PIECE, TRACE_PIECE(piece, pieces));
	local_irq_restore(flags);
}

static void trace_lock_waiting(void *lock, enum lock_type type, const struct lock_frame *frame)
{
	trace_event(lock_wait, lock, lock_probe_caller(frame), type);
}

static void trace_lock_acquired(void *lock, enum lock_type type, const struct lock_frame *frame)
{
	trace_event(lock_acquire, lock, lock_probe_caller(frame), type);
}

static void trace_lock_waited(void *lock, enum lock_type type, const struct lock_frame *frame,
			      const struct lock_wait *wait)
{
	trace_event(lock_acquire, lock, lock_probe_caller(frame), type);
}

static void trace_lock_releasing(void *lock, enum lock_type type)
{
	trace_event(lock_release, lock, 0, type);
}

/* Its name puts it before the lock profiler, whose work on a wait would count as more waiting. */
DEFINE_LOCK_OBSERVER(event_tracer, .acquired = trace_lock_acquired, .waiting = trace_lock_waiting,
		     .waited = trace_lock_waited, .releasing = trace_lock_releasing);

void trace_lock_events_changed(void)
{
	lock_observer_switch(&event_tracer, trace_enabled(lock_wait) ||
						    trace_enabled(lock_acquire) ||
						    trace_enabled(lock_release));
}
