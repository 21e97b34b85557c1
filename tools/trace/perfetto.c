/*
 * The Trace Event JSON that Perfetto opens: a process for each node, and a track for each CPU.
 *
 * Slices on a track must nest. So a span lies on its CPU's track only if its thread had that CPU from
 * start to end, and otherwise on a track of the thread's own. Misses and gaps, which need not nest
 * with anything, are asynchronous slices. An arrow needs a slice at each end, so it is written only
 * once its RPC is whole, and the two ends on the processor are slices of 1 ns.
 */
#include <lib/rpc_wire.h>

#include "views.h"

#define THREAD_TRACKS 1000 /* a thread's own track is its number plus this */

struct place {
	s64 time;
	int node, track;
	bool shown;
};

struct cpu_track {
	bool named;
	u32 thread;
	s64 since;	  /* no other thread has been seen on it after this */
	bool switched_in; /* and that was a switch to `thread` */
	s64 last_seen;
};

struct thread {
	char name[TRACE_TEXT_PIECE + 1];
	bool has_track, in_miss;
	u64 awaited_lock;
	s64 wait_start, miss_start;
};

struct call {
	u64 id, opcode;
	bool handling;
	struct place send, handler;
};

static struct cpu_track cpu_tracks[MAX_NODES][TRACE_MAX_CPUS];
static s64 gap_starts[MAX_NODES][TRACE_MAX_CPUS];
static struct map threads;
static struct call calls[MAX_NODES][RPC_SLOTS];
static u64 last_id;

static void print_microseconds(const char *key, s64 ns)
{
	printf(",\"%s\":%s%lld.%03lld", key, ns < 0 ? "-" : "", llabs(ns) / 1000, llabs(ns) % 1000);
}

/* Leaves the object open. Numbers start at 1: a reader takes process and thread 0 for idle. */
static void open_entry(char phase, const char *name, struct place place)
{
	printf(",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,\"name\":", phase, place.node + 1,
	       place.track);
	json_string(stdout, name);
	print_microseconds("ts", place.time);
}

static void close_entry(const char *key, const char *text)
{
	printf(",\"args\":{\"%s\":", key);
	json_string(stdout, text);
	fputs("}}", stdout);
}

static void name_track(const char *what, struct place place, const char *name)
{
	place.time = 0;
	open_entry('M', what, place);
	close_entry("name", name);
}

/* Track numbers must differ between processes too. */
static int track_number(int node, u32 within_node)
{
	return 1 + node + MAX_NODES * (within_node % 100000000);
}

static struct place on_cpu(const struct event *event, s64 time)
{
	int node = event->node->id;
	struct place place = { time, node, track_number(node, 1 + event->cpu), true };
	char name[32];

	if (cpu_tracks[node][event->cpu].named)
		return place;
	cpu_tracks[node][event->cpu].named = true;
	format(name, sizeof(name), node ? "memory%d" : "processor", node);
	name_track("process_name", place, name);
	format(name, sizeof(name), "CPU %d", event->cpu);
	name_track("thread_name", place, name);
	return place;
}

static struct place place_span(const struct event *event, struct thread *thread, s64 start)
{
	struct place place = on_cpu(event, start);
	char name[64];

	if (start >= cpu_tracks[place.node][event->cpu].since)
		return place;
	place.track = track_number(place.node, THREAD_TRACKS + event->record->thread);
	if (!thread->has_track) {
		format(name, sizeof(name), "thread %u %s", event->record->thread, thread->name);
		name_track("thread_name", place, name);
	}
	thread->has_track = true;
	return place;
}

static struct place slice(const char *name, struct place place, s64 end, const char *values)
{
	open_entry('X', name, place);
	print_microseconds("dur", end - place.time);
	close_entry("values", values);
	return place;
}

static void async_slice(const char *name, const struct event *event, s64 start, const char *values)
{
	last_id++;
	for (const char *phase = "be"; *phase; phase++) {
		open_entry(*phase, name, on_cpu(event, *phase == 'b' ? start : event->time));
		printf(",\"cat\":\"legoprof\",\"id2\":{\"local\":\"0x%llx\"}", last_id);
		close_entry("values", values);
	}
}

static void arrow(const char *name, struct place from, struct place to)
{
	if (!from.shown || !to.shown || to.time < from.time)
		return;
	last_id++;
	open_entry('s', name, from);
	printf(",\"cat\":\"rpc\",\"id\":%llu}", last_id);
	open_entry('f', name, to);
	printf(",\"cat\":\"rpc\",\"id\":%llu,\"bp\":\"e\"}", last_id);
}

/* Ends the slice of the thread that was running, if a switch or another thread's event says so. */
static void follow_threads(const struct event *event)
{
	struct cpu_track *track = &cpu_tracks[event->node->id][event->cpu];
	bool is_switch = event->type->kind == EVENT_switch,
	     is_gap = event->record->event < TRACE_FIRST_EVENT;
	const struct thread *previous;

	if (is_switch && track->switched_in && is_selected(event)) {
		previous = map_get(&threads, (u64)event->node->id << 32 | track->thread,
				   sizeof(*previous));
		if (strcmp(previous->name, "idle"))
			slice(previous->name, on_cpu(event, track->since), event->time, "runs");
	}
	if (is_switch || is_gap || track->thread != event->record->thread) {
		track->since = is_switch || is_gap ? event->time : track->last_seen;
		track->switched_in = is_switch;
		track->thread = event->record->thread;
	}
	track->last_seen = event->time + 1;
}

static const char *handler_name(u64 opcode)
{
	return opcode == RPC_PAGE_READ	? "handler: read page" :
	       opcode == RPC_PAGE_WRITE ? "handler: write page" :
					  "handler";
}

static void add_rpc_event(const struct event *event, struct thread *thread, const char *values)
{
	const struct trace_record *record = event->record;
	struct call *call = &calls[record->small % MAX_NODES][record->values[0] % RPC_SLOTS];
	struct place here = on_cpu(event, event->time);

	if (call->id != record->values[0])
		*call = (struct call){ .id = record->values[0] };
	if (event->type->kind == EVENT_rpc_send) {
		call->send = slice("rpc_send", here, here.time + 1, values);
	} else if (event->type->kind == EVENT_rpc_return) {
		arrow("reply", call->handler, slice("rpc_return", here, here.time + 1, values));
	} else if (event->type->kind == EVENT_rpc_handle) {
		call->handling = true;
		call->opcode = record->values[1];
		call->handler.time = event->time;
	} else if (call->handling) {
		call->handler =
			slice(handler_name(call->opcode),
			      place_span(event, thread, call->handler.time), here.time, values);
		arrow("request", call->send, call->handler);
		/* The reply leaves from the handler's last nanosecond. */
		call->handler.time = max(call->handler.time, here.time - 1);
	}
}

static void add_instant(const struct event *event, const char *name, const char *values)
{
	open_entry('i', name, on_cpu(event, event->time));
	fputs(",\"s\":\"t\"", stdout);
	close_entry("values", values);
}

/* Draws the slices that two events enclose. */
static void add_pair(const struct event *event, struct thread *thread, const char *values)
{
	s64 *gap_start = &gap_starts[event->node->id][event->cpu];
	enum event_kind kind = event->type->kind;
	char name[32];

	if (kind == EVENT_gap) {
		*gap_start = event->time;
	} else if (kind == EVENT_gap_end) {
		format(name, sizeof(name), "gap on CPU %d", event->cpu);
		async_slice(name, event, max(*gap_start, options.from), values);
	} else if (kind == EVENT_pcache_miss || kind == EVENT_pcache_mapped) {
		if (kind == EVENT_pcache_mapped && thread->in_miss)
			async_slice("miss", event, thread->miss_start, values);
		thread->in_miss = kind == EVENT_pcache_miss;
		thread->miss_start = event->time;
	} else if (kind == EVENT_lock_wait && !thread->awaited_lock) {
		thread->awaited_lock = event->record->values[0];
		thread->wait_start = event->time;
	} else if (kind == EVENT_lock_acquire && thread->awaited_lock == event->record->values[0]) {
		slice("lock wait", place_span(event, thread, thread->wait_start), event->time,
		      values);
		thread->awaited_lock = 0;
	}
}

void perfetto_event(const struct event *event)
{
	struct thread *thread = map_get(&threads, thread_key(event), sizeof(*thread));
	enum event_kind kind = event->type->kind;
	const char *values, *name = event->type->name;
	char buffer[VALUES_SIZE];

	follow_threads(event);
	if (kind == EVENT_switch)
		memcpy(thread->name, event->record->values, TRACE_TEXT_PIECE);
	if (kind == EVENT_gap_end)
		map_for_each(slot, &threads)
			*(struct thread *)slot->value = (struct thread){ 0 };
	if (kind == EVENT_switch || !is_selected(event) || !(values = event_values(event, buffer)))
		return;
	if (kind == EVENT_point)
		name = address_name(event->node, 's', event->record->values[1]);
	if (kind == EVENT_marker && strchr(values, '='))
		name = strchr(values, '=') + 1;
	if (event->type->is_span)
		slice(name, place_span(event, thread, span_start(event)), event->time, values);
	else if (kind >= EVENT_rpc_send && kind <= EVENT_rpc_return && kind != EVENT_rpc_receive)
		add_rpc_event(event, thread, values);
	else
		add_instant(event, name, values);
	add_pair(event, thread, values);
}

void perfetto_begin(void)
{
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
	      "{\"ph\":\"M\",\"pid\":1,\"name\":\"process_sort_index\",\"args\":{\"sort_index\":0}}",
	      stdout);
}

void perfetto_end(void)
{
	fputs("\n]}\n", stdout);
}
