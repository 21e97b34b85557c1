/* The events themselves: as text, as CSV, or as records for another program. */
#include "views.h"

const char *event_values(const struct event *event, char values[VALUES_SIZE])
{
	struct node *node = event->node;
	const char *text = trace_text_add(&node->pass.streams[event->cpu].text, event->type->fields,
					  event->record);

	if (!text)
		return NULL;
	return values + !!trace_format_fields(values, VALUES_SIZE, event->type->fields,
					      event->record, text, node->khz, node_lookup(node));
}

const char *address_name(struct node *node, char type, u64 address)
{
	static char text[VALUES_SIZE];
	const struct trace_record record = { .values = { address } };

	trace_format_fields(text, sizeof(text), (char[]){ ':', type, 0 }, &record, "", node->khz,
			    node_lookup(node));
	return text + strlen(" =");
}

void text_begin(void)
{
	printf("# %14s ", "time(s)");
	if (options.raw)
		printf("%18s ", "ticks");
	printf("%4s %3s %6s %-3s %s\n", "node", "cpu", "thread", "in", "event");
}

void text_event(const struct event *event)
{
	const struct trace_record *record = event->record;
	char buffer[VALUES_SIZE], seconds[32];
	const char *values = is_selected(event) ? event_values(event, buffer) : NULL;

	if (!values)
		return;
	format(seconds, sizeof(seconds), "%s%lld.%09lld", event->time < 0 ? "-" : "",
	       llabs(event->time) / 1000000000, llabs(event->time) % 1000000000);
	printf("%16s ", seconds);
	if (options.raw)
		printf("%18llu ", record->ticks);
	printf("%4d %3d %6u %-3s %s%s%s\n", event->node->id, event->cpu, record->thread,
	       trace_context_name(record->context), event->type->name, values[0] ? " " : "",
	       values);
}

void csv_begin(void)
{
	puts("time_ns,ticks,node,cpu,thread,context,event,values");
}

static void csv_text(const char *text)
{
	putchar_unlocked('"');
	for (; *text; text++) {
		if (*text == '"')
			putchar_unlocked('"');
		putchar_unlocked(*text);
	}
	putchar_unlocked('"');
}

void csv_event(const struct event *event)
{
	const struct trace_record *record = event->record;
	char buffer[VALUES_SIZE];
	const char *values = is_selected(event) ? event_values(event, buffer) : NULL;

	if (!values)
		return;
	printf("%lld,%llu,%d,%d,%u,%s,%s,", event->time, record->ticks, event->node->id, event->cpu,
	       record->thread, record->context ? trace_context_name(record->context) : "thread",
	       event->type->name);
	csv_text(values);
	putchar_unlocked('\n');
}

void binary_event(const struct event *event)
{
	const struct {
		s64 time;
		u32 node, cpu;
		struct trace_record record;
	} placed = { event->time, event->node->id, event->cpu, *event->record };

	if (is_selected(event))
		fwrite_unlocked(&placed, sizeof(placed), 1, stdout);
}
