/*
 * Which events are on. An event records when this node has selected it and `opstart` is in force,
 * or when the processor records it. A recording lasts as long as any event does.
 */
#include <lego/kpctl.h>
#include <lego/node.h>
#include <lego/rpc/wire.h>
#include <lego/smp.h>
#include <lego/trace_cluster.h>
#include <lib/string.h>

#include "trace.h"

#define NAME_MAX 64
#define USAGE "usage: trace EVENT|all on|off, or trace mode stream|flight"

static const struct trace_event *events_by_id[TRACE_MAX_EVENTS];
static u64 whole_cluster = 1;

/* Guarded by profile_control_mutex: */
static bool flight_mode, recording, leading;

DEFINE_PARAM(trace_cluster, "trace.cluster", &whole_cluster, 0, 1,
	     "the memory nodes trace whatever the processor traces");

/* Always on. It tells a reader where sequences of other events may start or stop halfway. */
DEFINE_TRACE_EVENT(recording, "events:u",
		   "this many events are on from here; 0 while that changes");

const struct trace_event *trace_event_of(unsigned int id)
{
	return events_by_id[id % TRACE_MAX_EVENTS];
}

static bool is_wanted(const struct trace_event *event)
{
	if (event == &trace_recording_event)
		return false;
	return (event->selected && profile_collecting()) || event->wanted_by_processor;
}

static bool flies(void)
{
	return flight_mode || !trace_drain_works();
}

static void announce(int nr_events)
{
	WRITE_ONCE(trace_recording_event.id_if_on, trace_recording_event.id);
	trace_event(recording, nr_events);
	WRITE_ONCE(trace_recording_event.id_if_on, 0);
}

static void set_flags(bool allowed)
{
	struct trace_event *event;
	bool changed = false;
	int count = 0;

	for_each_registered(trace_event, event) {
		u8 id = allowed && is_wanted(event) ? event->id : 0;

		if (id != event->id_if_on && !changed)
			announce(0);
		changed |= id != event->id_if_on;
		count += !!id;
		WRITE_ONCE(event->id_if_on, id);
	}
	trace_lock_events_changed();
	if (changed && count)
		announce(count);
}

static void time_trips(void)
{
	static struct trace_trip trips[TRACE_TRIPS];
	const struct trace_peers *peers;

	for_each_registered(trace_peers, peers)
		for (u64 node = 1;
		     this_node.role == ROLE_PROCESSOR && node <= this_node.memory_nodes; node++)
			trace_drain_trips(trips, peers->time_trips(node, trips));
}

static void lead_peers(bool lead)
{
	static char names[RPC_TRACE_EVENTS_MAX];
	const struct trace_peers *peers;
	const struct trace_event *event;

	names[0] = 0;
	for_each_registered(trace_event, event)
		if (lead && is_wanted(event))
			format_append(names, sizeof(names), "%s%s", names[0] ? "," : "",
				      event->name);
	for_each_registered(trace_peers, peers)
		if (this_node.role == ROLE_PROCESSOR && (lead || leading))
			peers->follow(names, flight_mode);
	leading = lead;
}

static void apply_selection(void)
{
	const struct trace_event *event;
	bool wanted = false;

	for_each_registered(trace_event, event)
		wanted |= is_wanted(event);
	if (wanted) {
		if (!recording) {
			trace_drain_start(flies());
			time_trips();
		}
		recording = true;
		lead_peers(whole_cluster);
		set_flags(!profile_paused());
	} else if (recording) {
		recording = false;
		set_flags(false);
		trace_rings_settle();
		lead_peers(false);
		time_trips();
		trace_drain_stop();
	}
}

static int allocate(struct output *out)
{
	return trace_flight_allocate(out) ?: trace_rings_allocate(out) ?: trace_drain_allocate(out);
}

/* Copies the first of a list's patterns, and returns the rest, or NULL if it was the last. */
static const char *next_pattern(const char *list, char *pattern)
{
	const char *comma = strchr(list, ',');

	format(pattern, NAME_MAX, "%.*s", (int)(comma ? (size_t)(comma - list) : strlen(list)),
	       list);
	return comma ? comma + 1 : NULL;
}

static int check_patterns(struct output *out, const char *list)
{
	const struct trace_event *event;
	char pattern[NAME_MAX];

	while (list) {
		bool found = false;

		list = next_pattern(list, pattern);
		for_each_registered(trace_event, event)
			found |= trace_event_matches(pattern, event->name);
		if (!found)
			return fail(out,
				    "no trace event matches '%s'; /prof/trace_events lists them",
				    pattern);
	}
	return 0;
}

static int select_events(struct output *out, const char *list, const char *action)
{
	bool on = !strcmp(action, "on");
	struct trace_event *event;
	char pattern[NAME_MAX];

	if (!on && strcmp(action, "off"))
		return fail(out, "unknown action '%.200s'; " USAGE, action);
	if (check_patterns(out, list) || (on && allocate(out)))
		return -1;
	while (list) {
		list = next_pattern(list, pattern);
		for_each_registered(trace_event, event)
			if (trace_event_matches(pattern, event->name))
				event->selected = on;
	}
	apply_selection();
	return 0;
}

static int set_mode(struct output *out, const char *mode)
{
	bool flight = !strcmp(mode, "flight");

	if (!flight && strcmp(mode, "stream"))
		return fail(out, "unknown mode '%.200s'; " USAGE, mode);
	if (recording && flight != flight_mode)
		return fail(out, "the mode cannot change during a recording; write opstop first");
	flight_mode = flight;
	return 0;
}

static int trace_verb(struct output *out, int argc, const char **argv)
{
	return strcmp(argv[0], "mode") ? select_events(out, argv[0], argv[1]) :
					 set_mode(out, argv[1]);
}
DEFINE_KPCTL_VERB(trace, trace_verb, 2, 2, "EVENT|all on|off",
		  "select events for opstart; or: trace mode stream|flight");

int trace_follow(struct output *out, const char *events, bool flight)
{
	struct trace_event *event;
	char name[NAME_MAX];
	int status;

	mutex_lock(&profile_control_mutex);
	status = events[0] ? allocate(out) : 0;
	for_each_registered(trace_event, event) {
		event->wanted_by_processor = false;
		for (const char *list = status ? NULL : events; list;) {
			list = next_pattern(list, name);
			event->wanted_by_processor |= !strcmp(name, event->name);
		}
	}
	if (!recording)
		flight_mode = flight;
	apply_selection();
	mutex_unlock(&profile_control_mutex);
	return status;
}

static void pause_changed(void)
{
	set_flags(recording && !profile_paused());
}

static int init_trace(struct output *out)
{
	unsigned int id = TRACE_FIRST_EVENT;
	struct trace_event *event;

	for_each_registered(trace_event, event) {
		if (id == TRACE_MAX_EVENTS)
			return fail(out, "the kernel defines more than %d trace events",
				    TRACE_MAX_EVENTS - TRACE_FIRST_EVENT);
		event->id = id;
		events_by_id[id++] = event;
	}
	on_each_cpu(trace_tag_current_thread, NULL);
	return 0;
}
DEFINE_PROFILE_FACILITY(trace, .init = init_trace, .pause_changed = pause_changed,
			.collecting_changed = apply_selection, .marker = trace_marker);
