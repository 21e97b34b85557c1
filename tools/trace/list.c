/* The events themselves: as text, as CSV, or as records for another program. */
#include "views.h"

#define SECOND 1000000000
#define IN_THREAD(record) (!((record)->context & (TRACE_IN_IRQ | TRACE_IN_NMI)))

/* False for a piece of a text that has more to come. */
static bool add_values(struct trace_line *line, const struct event *event)
{
	struct node *node = event->node;
	const char *text = trace_text_add(&node->pass.streams[event->cpu].text, event->type->fields,
					  event->record);

	if (text)
		trace_line_fields(line, event->type->fields, event->record, text, node->khz,
				  node_lookup(node));
	return text;
}

const char *event_values(const struct event *event, char values[VALUES_SIZE])
{
	struct trace_line line = TRACE_LINE(values, VALUES_SIZE);

	return add_values(&line, event) ? values + !!values[0] : NULL;
}

const char *address_name(struct node *node, char type, u64 address)
{
	static char text[VALUES_SIZE];
	struct trace_line line = TRACE_LINE(text, sizeof(text));

	trace_line_address(&line, type, address, node_lookup(node));
	return text;
}

static void add_column(struct trace_line *line, u64 value, int width, char filler,
		       const char *after)
{
	trace_line_decimal(line, value, width, filler);
	trace_line_text(line, after, WHOLE_TEXT);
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
	char buffer[VALUES_SIZE];
	struct trace_line line = TRACE_LINE(buffer, sizeof(buffer));

	if (!is_selected(event))
		return;
	trace_line_text(&line, "-", event->time < 0);
	add_column(&line, llabs(event->time) / SECOND, event->time < 0 ? 0 : 6, ' ', ".");
	add_column(&line, llabs(event->time) % SECOND, 9, '0', " ");
	if (options.raw)
		add_column(&line, record->ticks, 18, ' ', " ");
	add_column(&line, event->node->id, 4, ' ', " ");
	add_column(&line, event->cpu, 3, ' ', " ");
	add_column(&line, record->thread, 6, ' ', " ");
	trace_line_text(&line, trace_context_name(record->context), WHOLE_TEXT);
	trace_line_text(&line, IN_THREAD(record) ? "   " : " ", WHOLE_TEXT);
	trace_line_text(&line, event->type->name, WHOLE_TEXT);
	if (!add_values(&line, event))
		return;
	*line.at++ = '\n';
	fwrite_unlocked(buffer, line.at - buffer, 1, stdout);
}

void csv_begin(void)
{
	puts("time_ns,ticks,node,cpu,thread,context,event,values");
}

/* The apostrophe keeps a spreadsheet from taking it for a formula. */
static void csv_text(const char *text)
{
	char first = text[strspn(text, " ")];

	putchar_unlocked('"');
	if (first && strchr("=+-@", first))
		putchar_unlocked('\'');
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
	       record->thread, IN_THREAD(record) ? "thread" : trace_context_name(record->context),
	       event->type->name);
	csv_text(values);
	putchar_unlocked('\n');
}

static struct placed_record {
	s64 time;
	u32 node, cpu;
	struct trace_record record;
} batch[256];
static size_t batched;

void binary_flush(void)
{
	fwrite_unlocked(batch, sizeof(*batch), batched, stdout);
	batched = 0;
}

/* Takes no filter: it is the bare merge, for tests and the benchmark. */
void binary_event(const struct event *event)
{
	struct placed_record *placed = &batch[batched++];

	placed->time = event->time;
	placed->node = event->node->id;
	placed->cpu = event->cpu;
	memcpy(&placed->record, event->record, sizeof(placed->record));
	if (batched == ARRAY_SIZE(batch))
		binary_flush();
}
