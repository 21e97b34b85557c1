/* What the files of the tracer share. */
#ifndef KERNEL_PROFILE_TRACE_TRACE_H
#define KERNEL_PROFILE_TRACE_TRACE_H

#include <asm/percpu.h>
#include <lego/kpctl.h>
#include <lego/mutex.h>
#include <lego/trace.h>
#include <lib/trace_format.h>

extern struct trace_ring trace_rings[MAX_CPU_IDS];

/* Whether that CPU has an event in the making. */
static inline bool trace_is_writing(int cpu)
{
	return READ_ONCE(per_cpu(preempt_depth, cpu)) & (PREEMPT_IRQ - PREEMPT_TRACE);
}

static inline u64 trace_ring_size(const struct trace_ring *ring)
{
	return ring->mask + 1;
}

/* Each returns 0, or the result of fail(). Allocating again does nothing. */
int trace_rings_allocate(struct output *out);
int trace_drain_allocate(struct output *out);
int trace_flight_allocate(struct output *out);

/* With every event off: waits for those that were in the making. */
void trace_rings_settle(void);

/* The counts of one CPU at one moment. Returns how many events it has kept. */
u64 trace_ring_account(int cpu, struct trace_account *account);

/* Around a recording, with every event off. A flight recording is drained only at its end. */
void trace_drain_start(bool flight);
void trace_drain_stop(void);

/* Whether the host saves what is drained. */
bool trace_drain_works(void);

/* Whether the file has room only for the end of the recording. The rings then fill up. */
bool trace_file_is_full(void);

/* Sends round trips to the host; any thread may. */
void trace_drain_trips(const struct trace_trip *trips, int count);

/* NULL for a number that is not an event's. */
const struct trace_event *trace_event_of(unsigned int id);

/* Gives this CPU's events their thread, until its first switch does. */
void trace_tag_current_thread(void *unused);

/* Listens to the locks while one of their events is on. */
void trace_lock_events_changed(void);

#endif
