/* What can be made of the ordered events. Each view is given every event, and filters itself. */
#ifndef TRACE_VIEWS_H
#define TRACE_VIEWS_H

#include "merge.h"

#define VALUES_SIZE 1024

struct options {
	u64 nodes, cpus; /* masks */
	s64 from, to;
	u64 thread; /* 0 for all */
	bool events[MAX_NODES][TRACE_MAX_EVENTS];
	bool raw;
	int slowest;
};

extern struct options options;

static inline bool in_window(const struct event *event)
{
	return event->time >= options.from && event->time <= options.to;
}

/* A gap may hide any event of any thread, so it passes those two filters. */
static inline bool is_selected(const struct event *event)
{
	const struct trace_record *record = event->record;

	return in_window(event) && options.nodes >> event->node->id & 1 &&
	       options.cpus >> event->cpu & 1 &&
	       (record->event < TRACE_FIRST_EVENT ||
		(options.events[event->node->id][record->event] &&
		 (!options.thread || options.thread == record->thread)));
}

/* When a span began. */
static inline s64 span_start(const struct event *event)
{
	return min(node_time(event->node, event->record->values[0]), event->time);
}

/* A key for a map that holds something of each node's threads. */
static inline u64 thread_key(const struct event *event)
{
	return (u64)event->node->id << 32 | event->record->thread;
}

void add_event_name(struct trace_line *line, const struct event *event);

/* Adds " name=value" for each field. False for a piece of a text that has more to come. */
bool add_event_values(struct trace_line *line, const struct event *event);

/* "name=value name=value", in `values`; NULL for a piece of a text that has more to come. */
const char *event_values(const struct event *event, char values[VALUES_SIZE]);

/* The symbol, or the address in hex. Good until the next call. */
const char *address_name(struct node *node, char type, u64 address);

/* These write to standard output. All but Perfetto's need list_flush() at the end. */
void text_begin(void);
void text_event(const struct event *event);
void csv_begin(void);
void csv_event(const struct event *event);
void binary_event(const struct event *event);
void list_flush(void);
void perfetto_event(const struct event *event);

/* These write one JSON value at the end. */
void locks_event(const struct event *event);
void locks_print(FILE *out);
void misses_event(const struct event *event);
void misses_print(FILE *out);
void facts_print(FILE *out, const struct merge *merge);

#endif
