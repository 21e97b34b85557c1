/*
 * Events as slices and arrows, on a track for each CPU. A span lies there only if its thread had that
 * CPU from start to end; otherwise it goes on a track of the thread's own. An arrow needs a slice at
 * each end, so an RPC's two events on the processor are slices of 1 ns.
 */
#include <lego/rpc/wire.h>

#include "tracks.h"
#include "views.h"

struct cpu {
	struct track track;
	u32 thread;
	s64 since;	  /* no other thread has been seen on it after this */
	bool switched_in; /* and that was a switch to `thread` */
	s64 last_seen, gap_start;
};

struct thread {
	struct track track;
	char name[TRACE_TEXT_PIECE + 1];

	/* What it is in the middle of, unless the node's epoch has changed since: */
	u64 epoch;
	bool in_miss;
	u64 awaited_lock;
	s64 miss_start, wait_start;
};

struct call {
	u64 id, opcode;
	bool handling;
	s64 handler_start;
	struct anchor sent, replied;
};

static struct cpu cpus[MAX_NODES][TRACE_MAX_CPUS];
static struct map threads;
static struct call calls[MAX_NODES][RPC_SLOTS];

static struct cpu *cpu_of(const struct event *event)
{
	return &cpus[event->node->id][event->cpu];
}

static struct thread *thread_of(const struct event *event, u32 id)
{
	return map_get(&threads, (u64)event->node->id << 32 | id, sizeof(struct thread));
}

/* Names all of the node's CPUs at once, which keeps them in order. */
static struct track *cpu_track(const struct event *event)
{
	struct cpu *first = cpus[event->node->id];
	char name[32];

	for (int cpu = 0; !first[event->node->cpus - 1].track.id; cpu++) {
		snprintf(name, sizeof(name), "CPU %d", cpu);
		track_name(&first[cpu].track, event->node->id, name);
	}
	return &cpu_of(event)->track;
}

static struct anchor add_span(const struct event *event, const char *name, s64 start,
			      const char *values)
{
	struct thread *thread = thread_of(event, event->record->thread);
	struct track *track = cpu_track(event);
	char title[64];

	if (start < cpu_of(event)->since)
		track = &thread->track;
	if (!track->id) {
		snprintf(title, sizeof(title), "thread %u %s", event->record->thread, thread->name);
		track_name(track, event->node->id, title);
	}
	return track_slice(track, name, start, event->time, values);
}

/* A switch ends the slice of the thread that ran. Without switches, its events show who runs. */
static void follow_threads(const struct event *event)
{
	bool is_switch = event->type->kind == EVENT_switch;
	bool is_exact = is_switch || event->record->event < TRACE_FIRST_EVENT;
	struct cpu *cpu = cpu_of(event);

	if (is_switch) {
		const char *ran = thread_of(event, cpu->thread)->name;

		if (cpu->switched_in && is_selected(event) && strcmp(ran, "idle"))
			track_slice(cpu_track(event), ran, cpu->since, event->time, "runs");
		memcpy(thread_of(event, event->record->thread)->name, event->record->values,
		       TRACE_TEXT_PIECE);
	}
	if (is_exact || cpu->thread != event->record->thread) {
		cpu->since = is_exact ? event->time : cpu->last_seen;
		cpu->switched_in = is_switch;
		cpu->thread = event->record->thread;
		cpu->track.count = 0;
	}
	cpu->last_seen = event->time + 1;
}

static const char *handler_name(u64 opcode)
{
	if (opcode == RPC_PAGE_READ)
		return "handler: read page";
	return opcode == RPC_PAGE_WRITE ? "handler: write page" : "handler";
}

static void add_rpc_event(const struct event *event, const char *values)
{
	const struct trace_record *record = event->record;
	struct call *call = &calls[record->small % MAX_NODES][record->values[0] % RPC_SLOTS];
	enum event_kind kind = event->type->kind;
	struct anchor here;

	if (call->id != record->values[0])
		*call = (struct call){ .id = record->values[0] };
	if (kind == EVENT_rpc_send || kind == EVENT_rpc_return) {
		here = track_slice(cpu_track(event), event->type->name, event->time,
				   event->time + 1, values);
		if (kind == EVENT_rpc_send)
			call->sent = here;
		else
			track_arrow("reply", call->replied, here);
	} else if (kind == EVENT_rpc_handle) {
		call->handling = true;
		call->opcode = record->values[1];
		call->handler_start = event->time;
	} else if (call->handling) {
		here = add_span(event, handler_name(call->opcode), call->handler_start, values);
		track_arrow("request", call->sent, here);
		call->replied = (struct anchor){ here.track, max(here.time, event->time - 1) };
	}
}

/* Draws the slices that two events enclose. */
static void add_pair(const struct event *event, const char *values)
{
	struct thread *thread = thread_of(event, event->record->thread);
	enum event_kind kind = event->type->kind;
	char name[32];

	if (thread->epoch != event->node->pass.epoch) {
		thread->epoch = event->node->pass.epoch;
		thread->in_miss = false;
		thread->awaited_lock = 0;
	}
	if (kind == EVENT_gap) {
		cpu_of(event)->gap_start = event->time;
	} else if (kind == EVENT_gap_end) {
		snprintf(name, sizeof(name), "gap on CPU %d", event->cpu);
		track_async(cpu_track(event), name, max(cpu_of(event)->gap_start, options.from),
			    event->time, values);
	} else if (kind == EVENT_pcache_miss || kind == EVENT_pcache_mapped) {
		if (kind == EVENT_pcache_mapped && thread->in_miss)
			track_async(cpu_track(event), "miss", thread->miss_start, event->time,
				    values);
		thread->in_miss = kind == EVENT_pcache_miss;
		thread->miss_start = event->time;
	} else if (kind == EVENT_lock_wait && !thread->awaited_lock) {
		thread->awaited_lock = event->record->values[0];
		thread->wait_start = event->time;
	} else if (kind == EVENT_lock_acquire && thread->awaited_lock == event->record->values[0]) {
		add_span(event, "lock wait", thread->wait_start, values);
		thread->awaited_lock = 0;
	}
}

void perfetto_event(const struct event *event)
{
	enum event_kind kind = event->type->kind;
	const char *values, *name = event->type->name;
	char buffer[VALUES_SIZE];

	follow_threads(event);
	if (kind == EVENT_switch || !is_selected(event) || !(values = event_values(event, buffer)))
		return;
	if (kind == EVENT_point)
		name = address_name(event->node, 's', event->record->values[1]);
	if (kind == EVENT_marker && strchr(values, '='))
		name = strchr(values, '=') + 1;
	if (event->type->is_span)
		add_span(event, name, span_start(event), values);
	else if (kind >= EVENT_rpc_send && kind <= EVENT_rpc_return && kind != EVENT_rpc_receive)
		add_rpc_event(event, values);
	else
		track_instant(cpu_track(event), name, event->time, values);
	add_pair(event, values);
}
