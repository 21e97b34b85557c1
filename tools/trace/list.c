/* The events themselves: as text, as CSV, or as records for another program. */
#include "snippet.h"
#include "views.h"

#define SECOND 1000000000
#define TENTH (SECOND / 10)
#define LONGEST_LINE (3 * VALUES_SIZE)

/* Lines and records are made in place here. It stays in the cache, and fills a pipe at once. */
static char batch[(1 << 16) + LONGEST_LINE] __aligned(8);
static size_t batched;

void list_flush(void)
{
	fwrite_unlocked(batch, 1, batched, stdout);
	batched = 0;
}

static inline void keep(size_t size)
{
	batched += size;
	if (unlikely(batched > sizeof(batch) - LONGEST_LINE))
		list_flush();
}

static void keep_line(struct trace_line *line)
{
	*line->at = '\n';
	keep(line->at + 1 - (batch + batched));
}

static bool in_thread(const struct trace_record *record)
{
	return !(record->context & (TRACE_IN_IRQ | TRACE_IN_NMI));
}

static void add_column(struct trace_line *line, u64 value, int width, const char *after)
{
	trace_line_decimal(line, value, width, ' ');
	trace_line_text(line, after, WHOLE_TEXT);
}

/* All but the last eight digits change only ten times a second. */
static void add_time(struct trace_line *line, s64 time)
{
	static struct snippet start;
	static u64 start_key = U64_MAX;
	u64 ns = llabs(time), key = ns / TENTH * 2 + (time < 0);

	if (unlikely(key != start_key)) {
		struct trace_line text = SNIPPET_LINE(&start);

		trace_line_text(&text, "-", time < 0);
		add_column(&text, ns / SECOND, time < 0 ? 0 : 6, ".");
		add_column(&text, ns / TENTH % 10, 0, "");
		snippet_end(&start, &text);
		start_key = key;
	}
	add_snippet(line, &start);
	trace_line_decimal(line, ns % TENTH, 8, '0');
}

static void format_text_place(struct trace_line *line, const struct event *event)
{
	trace_line_text(line, " ", 1);
	add_column(line, event->node->id, 4, " ");
	add_column(line, event->cpu, 3, " ");
	add_column(line, event->record->thread, 6, " ");
	trace_line_text(line, trace_context_name(event->record->context), WHOLE_TEXT);
	trace_line_text(line, in_thread(event->record) ? "   " : " ", WHOLE_TEXT);
}

static void format_csv_place(struct trace_line *line, const struct event *event)
{
	const struct trace_record *record = event->record;

	trace_line_text(line, ",", 1);
	add_column(line, event->node->id, 0, ",");
	add_column(line, event->cpu, 0, ",");
	add_column(line, record->thread, 0, ",");
	trace_line_text(line, in_thread(record) ? "thread" : trace_context_name(record->context),
			WHOLE_TEXT);
	trace_line_text(line, ",", 1);
}

/* Node, CPU, thread and context. A CPU's next event mostly has the same. */
static inline void add_place(struct trace_line *line, const struct event *event,
			     void (*format_place)(struct trace_line *, const struct event *))
{
	static struct place {
		u64 key;
		struct snippet text;
	} places[MAX_NODES][TRACE_MAX_CPUS][4];
	const struct trace_record *record = event->record;
	struct place *place = &places[event->node->id][event->cpu][record->thread % 4];
	u64 key = (u64)record->thread << 32 | record->context << 1 | 1;

	if (unlikely(place->key != key)) {
		struct trace_line text = SNIPPET_LINE(&place->text);

		format_place(&text, event);
		snippet_end(&place->text, &text);
		place->key = key;
	}
	add_snippet(line, &place->text);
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
	struct trace_line line = TRACE_LINE(batch + batched, VALUES_SIZE);

	if (!is_selected(event))
		return;
	add_time(&line, event->time);
	if (options.raw) {
		trace_line_text(&line, " ", 1);
		add_column(&line, event->record->ticks, 18, "");
	}
	add_place(&line, event, format_text_place);
	add_event_name(&line, event);
	if (add_event_values(&line, event))
		keep_line(&line);
}

void csv_begin(void)
{
	puts("time_ns,ticks,node,cpu,thread,context,event,values");
}

/* The apostrophe keeps a spreadsheet from taking it for a formula. The line has room for it all. */
static void add_quoted(struct trace_line *line, const char *text)
{
	char first = text[strspn(text, " ")], *at = line->at;

	*at++ = '"';
	if (first && strchr("=+-@", first))
		*at++ = '\'';
	for (; *text; *at++ = *text++)
		if (*text == '"')
			*at++ = '"';
	*at++ = '"';
	line->at = at;
}

void csv_event(const struct event *event)
{
	struct trace_line line = TRACE_LINE(batch + batched, LONGEST_LINE);
	char buffer[VALUES_SIZE];
	const char *values = is_selected(event) ? event_values(event, buffer) : NULL;

	if (!values)
		return;
	trace_line_text(&line, "-", event->time < 0);
	add_column(&line, llabs(event->time), 0, ",");
	add_column(&line, event->record->ticks, 0, "");
	add_place(&line, event, format_csv_place);
	add_event_name(&line, event);
	trace_line_text(&line, ",", 1);
	add_quoted(&line, values);
	keep_line(&line);
}

/* Takes no filter: it is the bare merge, for tests and the benchmark. */
void binary_event(const struct event *event)
{
	struct placed_record {
		s64 time;
		u32 node, cpu;
		struct trace_record record;
	} *placed = (void *)(batch + batched);

	placed->time = event->time;
	placed->node = event->node->id;
	placed->cpu = event->cpu;
	memcpy(&placed->record, event->record, sizeof(placed->record));
	keep(sizeof(*placed));
}
