/*
 * Which trace events are on, and what became of them. A recording lasts while the tracer is on and
 * has an event to record. A pause only turns the events off.
 */
#include <lego/param.h>
#include <lego/trace_cluster.h>
#include <lib/string.h>

#include "trace.h"

#define NAME_SIZE 64
#define USAGE "usage: trace on|off|reset, trace EVENT|all on|off, or trace mode stream|flight"

DECLARE_PROFILER(trace);

static PORT_DEFINE_PER_CPU(struct trace_account, trace_at_reset);
u64 trace_reset_ticks;

static u64 whole_cluster = 1;
static bool flight_mode, in_recording, leading;
static bool only_selected = true; /* false after `trace on` with none selected: it records all */

DEFINE_PARAM(trace_cluster, "trace.cluster", &whole_cluster, 0, 1,
	     "the memory nodes trace whatever the processor traces");

/* Always on. It tells a reader where sequences of other events may start or stop halfway. */
DEFINE_TRACE_EVENT(recording, "events:u",
		   "this many events are on from here; 0 while that changes");
DEFINE_TRACE_EVENT(marker, "text:t", "text written to /prof/kpoprofile");

void trace_record_text(const struct trace_event *event, const char *text, size_t length, u16 third)
{
	u64 words[2] = { 0 };

	memcpy(words, text, min(length, sizeof(words)));
	trace_record(&event->id_if_on, words[0], words[1], third);
}

void trace_marker(const char *text)
{
	size_t length = strnlen(text, TRACE_TEXT_MAX);
	int pieces = max(DIV_ROUND_UP(length, TRACE_TEXT_PIECE), 1UL);
	unsigned long flags;

	if (!trace_enabled(marker))
		return;
	flags = port_irq_save();
	for (int piece = 0; piece < pieces; piece++)
		trace_record_text(&trace_marker_event, text + piece * TRACE_TEXT_PIECE,
				  length - piece * TRACE_TEXT_PIECE, TRACE_PIECE(piece, pieces));
	port_irq_restore(flags);
}

static bool take_marker(const char *text)
{
	trace_marker(text);
	return trace_enabled(marker);
}

static bool is_wanted(const struct trace_event *event)
{
	return event != &trace_recording_event &&
	       (event->selected || event->wanted_by_processor || !only_selected);
}

static int count_wanted(void)
{
	const struct trace_event *event;
	int count = 0;

	for_each_registered(trace_event, event)
		count += is_wanted(event);
	return count;
}

static void announce(int nr_events)
{
	WRITE_ONCE(trace_recording_event.id_if_on, trace_recording_event.id);
	trace_event(recording, nr_events);
	WRITE_ONCE(trace_recording_event.id_if_on, 0);
}

static void update_flags(void)
{
	bool allowed = in_recording && profiler_recording(trace), changed = false;
	struct trace_event *event;

	for_each_registered(trace_event, event) {
		u8 id = allowed && is_wanted(event) ? event->id : 0;

		if (id != event->id_if_on && !changed)
			announce(0);
		changed |= id != event->id_if_on;
		WRITE_ONCE(event->id_if_on, id);
	}
	KIT_OR((void)0, trace_lock_events_changed());
	if (changed && allowed)
		announce(count_wanted());
}

static void time_trips(void)
{
	const struct trace_peers *peers;

	for_each_registered(trace_peers, peers)
		peers->time_trips(trace_file_add_trips);
}

static void lead_peers(bool lead)
{
	const struct trace_peers *peers;

	for_each_registered(trace_peers, peers)
		if (lead || leading)
			peers->follow(lead ? is_wanted : NULL, flight_mode);
	leading = lead;
}

static void end_recording(void)
{
	if (!in_recording)
		return;
	in_recording = false;
	update_flags();
	profile_quiesce();
	lead_peers(false);
	time_trips();
	trace_file_end();
}

static void end_recording_if_off(void)
{
	if (!trace_profiler.on || !count_wanted())
		end_recording();
}

static void apply_selection(void)
{
	end_recording_if_off();
	if (!trace_profiler.on || !count_wanted())
		return;
	if (!in_recording) {
		trace_file_begin(flight_mode);
		time_trips();
	}
	in_recording = true;
	lead_peers(whole_cluster);
	update_flags();
}

/* After a pause, the peers have nothing to learn. */
static void start_trace(void)
{
	if (in_recording)
		update_flags();
	else
		apply_selection();
}

static void reset_trace(void)
{
	int cpu;

	end_recording();
	trace_reset_ticks = port_ticks();
	port_for_each_cpu(cpu)
		ring_account(stream_ring(&trace_stream, cpu), &port_per_cpu(trace_at_reset, cpu));
}

static int allocate(struct output *out)
{
	return trace_flight_allocate(out) ?: trace_file_allocate(out);
}

static bool switching_for_selection;

static int enable_trace(struct output *out)
{
	only_selected = true;
	if (switching_for_selection || count_wanted())
		return 0;
	if (allocate(out))
		return -1;
	only_selected = false;
	if (profiler_recording(trace))
		apply_selection();
	return 0;
}

/* For `opstart` and for the processor's word, which start only what they have selected. */
static void switch_for_selection(void)
{
	const struct trace_event *event;
	bool on = profile_collecting();

	for_each_registered(trace_event, event)
		on |= event->wanted_by_processor;
	switching_for_selection = true;
	if (on != trace_profiler.on)
		profiler_switch(&log_output, &trace_profiler, on ? PROFILER_ON : PROFILER_OFF);
	else
		apply_selection();
	switching_for_selection = false;
	end_recording_if_off();
}

static void wind_up_trace(void)
{
	profiler_switch(&log_output, &trace_profiler, PROFILER_OFF);
	end_recording();
}

static int number_events(struct output *out)
{
	unsigned int id = TRACE_FIRST_EVENT;
	struct trace_event *event;

	for_each_registered(trace_event, event) {
		if (id == TRACE_MAX_EVENTS)
			return fail(out, "the kernel defines more than %d trace events",
				    TRACE_MAX_EVENTS - TRACE_FIRST_EVENT);
		event->id = id++;
	}
	return 0;
}
DEFINE_PROFILER(trace, .init = number_events, .enable = enable_trace, .start = start_trace,
		.stop = update_flags, .flush = end_recording_if_off, .reset = reset_trace,
		.pause_changed = end_recording_if_off, .collecting_changed = switch_for_selection,
		.wind_up = wind_up_trace, .marker = take_marker);

/* Copies the first of a list's patterns, and returns the rest, or NULL if it was the last. */
static const char *next_pattern(const char *list, char *pattern)
{
	const char *comma = strchr(list, ',');

	format(pattern, NAME_SIZE, "%.*s", (int)(comma ? (size_t)(comma - list) : strlen(list)),
	       list);
	return comma ? comma + 1 : NULL;
}

static bool is_listed(const char *list, const struct trace_event *event, bool exactly)
{
	char pattern[NAME_SIZE];

	while (list) {
		list = next_pattern(list, pattern);
		if (exactly ? !strcmp(pattern, event->name) :
			      trace_event_matches(pattern, event->name))
			return true;
	}
	return false;
}

static int select_events(struct output *out, const char *list, const char *action)
{
	bool on = !strcmp(action, "on");
	struct trace_event *event;
	char pattern[NAME_SIZE];

	if (!on && strcmp(action, "off"))
		return fail(out, "unknown action '%.200s'; " USAGE, action);
	for (const char *rest = list; rest;) {
		bool found = false;

		rest = next_pattern(rest, pattern);
		for_each_registered(trace_event, event)
			found |= trace_event_matches(pattern, event->name);
		if (!found)
			return fail(out,
				    "no trace event matches '%s'; /prof/trace_events lists them",
				    pattern);
	}
	if (on && allocate(out))
		return -1;
	for_each_registered(trace_event, event) {
		event->selected |= trace_profiler.on && !only_selected;
		if (is_listed(list, event, false))
			event->selected = on;
	}
	only_selected = true;
	apply_selection();
	return 0;
}

static int trace_verb(struct output *out, int argc, const char **argv)
{
	bool flight = !strcmp(argv[1], "flight");

	if (strcmp(argv[0], "mode"))
		return select_events(out, argv[0], argv[1]);
	if (!flight && strcmp(argv[1], "stream"))
		return fail(out, "unknown mode '%.200s'; " USAGE, argv[1]);
	if (in_recording && flight != flight_mode)
		return fail(out, "the mode cannot change during a recording; write %s first",
			    profile_collecting() ? "opstop" : "`trace off`");
	flight_mode = flight;
	return 0;
}
DEFINE_KPCTL_VERB(trace, trace_verb, 2, 2, "EVENT|all on|off",
		  "select events for opstart or `trace on`; or: trace mode stream|flight");

int trace_follow(struct output *out, const char *events, bool flight)
{
	struct trace_event *event;
	int status;

	mutex_lock(&profile_control_mutex);
	status = events[0] ? allocate(out) : 0;
	for_each_registered(trace_event, event)
		event->wanted_by_processor = !status && is_listed(events, event, true);
	only_selected = true;
	if (!in_recording)
		flight_mode = flight;
	switch_for_selection();
	mutex_unlock(&profile_control_mutex);
	return status;
}

static int show_accounts(struct output *out, const char *unused)
{
	static const struct column columns[] = {
		{ "emitted", 0 }, { "kept", 0 }, { "lost", 0 }, { "overwritten", 0 }
	};
	struct report report;
	u64 dropped = 0;
	int cpu;

	table_begin(&report, out, "trace", "each CPU's events", 8, columns);
	port_for_each_cpu(cpu) {
		struct trace_account now, before = port_per_cpu(trace_at_reset, cpu);
		u64 emitted, lost, overwritten;
		char name[16];

		/* An event that is being written counts as kept. */
		ring_account(stream_ring(&trace_stream, cpu), &now);
		emitted = now.emitted - before.emitted;
		overwritten = now.overwritten - before.overwritten;
		lost = now.lost - before.lost + overwritten;
		format(name, sizeof(name), "cpu%d", cpu);
		table_row(&report, name, emitted, emitted - lost, lost, overwritten);
		report.lost += lost;
		dropped += lost - overwritten;
	}
	table_rule(&report);
	if (trace_file_is_full())
		report_note(&report,
			    "The file is full: select fewer events, or raise trace.limit_mb.");
	else if (dropped)
		report_note(&report,
			    "Rings were full: select fewer events, or raise trace.ring_size.");
	if (report.lost > dropped)
		report_note(&report, "The lost include those that the flight recorder overwrote.");
	if (!stream_reaches_host(&trace_stream) && !trace_file_is_full())
		report_note(&report, "No host takes this node's trace; /prof/flight has its end.");
	report_end(&report);
	return 0;
}

static bool has_traced(void)
{
	u64 emitted = 0;
	int cpu;

	port_for_each_cpu(cpu)
		emitted += READ_ONCE(stream_ring(&trace_stream, cpu)->emitted);
	return emitted;
}
DEFINE_PROFILE_REPORT(trace, "/prof/trace", "trace events emitted, kept and lost on each CPU",
		      show_accounts, .closing_rank = 70, .has_news = has_traced);

static int show_events(struct output *out, const char *unused)
{
	const struct trace_event *event;

	report_wait_for_turn(out);
	for_each_registered(trace_event, event)
		out_line(out, "%-16s %-3s  %-32s %s", event->name,
			 event->selected || is_wanted(event) ? "on" : "off", event->fields,
			 event->help);
	report_end_turn(out);
	return 0;
}
DEFINE_FILE(trace_events, "/prof/trace_events", "the events that `trace` can select",
	    .show = show_events);
