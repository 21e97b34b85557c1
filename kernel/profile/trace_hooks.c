/* What the tracer takes from this kernel beyond the port: switches, locks, panics and a ring size. */
#include <lego/lock_probe.h>
#include <lego/mm.h>
#include <lego/panic.h>
#include <lego/sched.h>

#include "trace.h"

DEFINE_PER_CPU(u64, trace_thread_tag);

DEFINE_TRACE_EVENT(switch, "next:t previous_sleeps:u", "the CPU turns to another thread");
DEFINE_TRACE_EVENT(lock_wait, "lock:p caller:p type:u", "a lock is found taken");
DEFINE_TRACE_EVENT(lock_acquire, "lock:p caller:p type:u", "a lock has been taken");
DEFINE_TRACE_EVENT(lock_release, "lock:p caller:- type:u", "a lock is about to be released");

static void trace_tag_current_thread(void *unused)
{
	this_cpu_write(trace_thread_tag, (u64)current->id << 32);
}

/* The event belongs to the thread that comes in, which gives that thread's number a name. */
static void trace_switch(struct thread *previous, struct thread *next)
{
	this_cpu_write(trace_thread_tag, (u64)next->id << 32);
	if (trace_enabled(switch))
		trace_record_text(&trace_switch_event, next->name, TRACE_TEXT_PIECE,
				  previous->parked);
}
DEFINE_SWITCH_HOOK(trace_switch);

/* Until each CPU's first switch. */
static int tag_threads(struct output *out)
{
	on_each_cpu(trace_tag_current_thread, NULL);
	return 0;
}
DEFINE_PROFILE_FACILITY(trace_hooks, .init = tag_threads);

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

static void trace_print_at_panic(void)
{
	trace_flight_print(&log_output);
}
DEFINE_PANIC_REPORT(trace_print_at_panic);

u64 trace_usual_ring_bytes(void)
{
	return clamp(nr_total_pages() * PAGE_SIZE / 8 / num_online_cpus(), 64UL << 10, 4UL << 20);
}
