/*
 * Prints the latest events of all CPUs in time order: /prof/flight, and at a panic. They are copied
 * out first, since a ring can turn over while the console prints one line. Recording goes on.
 */
#include <lego/param.h>

#include "trace.h"

#define MOST_EVENTS KIT_OR(128, 4096)
#define VALUES_SIZE 512

struct copy {
	struct trace_record record;
	int cpu;
};

/* Walks one ring from its newest record back, over half of it at most. */
struct cursor {
	u64 position, oldest;
	u64 oldest_ticks; /* a record from before is the previous lap's: its writer is at work */
	struct trace_record record;
	bool has_record;
};

static u64 nr_shown = 64;

/* Guarded by profile_control_mutex, or by the panic: */
static struct copy *copies;
static struct trace_text *texts;
static struct cursor *cursors;

DEFINE_PARAM(trace_flight_events, "trace.flight_events", &nr_shown, 1, MOST_EVENTS,
	     "how many events /prof/flight and a panic print");

static void step_back(struct cursor *cursor, const struct ring *ring)
{
	cursor->has_record = false;
	while (!cursor->has_record && cursor->position > cursor->oldest) {
		const struct trace_record *record = &ring->slots[--cursor->position & ring->mask];

		cursor->has_record =
			__atomic_load_n(&record->ticks, __ATOMIC_ACQUIRE) >= cursor->oldest_ticks;
		cursor->record = *record;
		barrier();
		if (READ_ONCE(ring->head) - cursor->position > ring_size(ring))
			*cursor = (struct cursor){ 0 };
	}
}

static void start_cursor(struct cursor *cursor, int cpu)
{
	const struct ring *ring = stream_ring(&trace_stream, cpu);
	u64 head = READ_ONCE(ring->head), oldest = head - min(head, ring_size(ring) / 2);

	*cursor = (struct cursor){ .position = head,
				   .oldest = oldest,
				   .oldest_ticks = ring->slots[oldest & ring->mask].ticks ?: 1 };
	step_back(cursor, ring);
}

/* Newest first. Ends where a CPU's ring does, so that no CPU is silently missing. */
static int copy_latest(void)
{
	int count = 0, cpu;

	port_for_each_cpu(cpu)
		start_cursor(&cursors[cpu], cpu);
	while ((u64)count < nr_shown) {
		int newest = -1;

		port_for_each_cpu(cpu)
			if (cursors[cpu].has_record &&
			    (newest < 0 ||
			     cursors[cpu].record.ticks >= cursors[newest].record.ticks))
				newest = cpu;
		if (newest < 0 || cursors[newest].record.ticks < trace_reset_ticks)
			break;
		copies[count++] = (struct copy){ cursors[newest].record, newest };
		step_back(&cursors[newest], stream_ring(&trace_stream, newest));
		if (!cursors[newest].has_record &&
		    (cursors[newest].oldest || !cursors[newest].oldest_ticks))
			break;
	}
	return count;
}

static bool look_up(char type, unsigned long address, struct symbol *symbol)
{
	if (type != 's')
		return port_symbol(address, symbol);
	*symbol = (struct symbol){ (const char *)address, address, 1 };
	return true;
}

static void print_event(struct output *out, const struct copy *copy)
{
	const struct trace_record *record = &copy->record;
	const struct trace_event *event;
	const char *name = record->event == TRACE_GAP ? "gap" : "gap_end", *text;
	const char *fields = record->event == TRACE_GAP ? "" : "lost_so_far:u";
	u64 ns = ticks_to_ns(record->ticks - port_boot_ticks());
	char values[VALUES_SIZE];
	struct trace_line line = TRACE_LINE(values, sizeof(values));

	for_each_registered(trace_event, event) {
		if (event->id == record->event) {
			name = event->name;
			fields = event->fields;
		}
	}
	text = trace_text_add(&texts[copy->cpu], fields, record);
	if (!text)
		return;
	trace_line_fields(&line, fields, record, text, port_ticks_khz(), look_up);
	out_line(out, "flight: %5llu.%09llu %3d %6u %-3s %s%s", ns / NSEC_PER_SEC,
		 ns % NSEC_PER_SEC, copy->cpu, record->thread, trace_context_name(record->context),
		 name, values);
}

bool trace_flight_print(struct output *out)
{
	int count;

	if (!trace_stream.buffer)
		return false;
	count = copy_latest();
	report_wait_for_turn(out);
	out_line(out, "flight: begin, the latest %d events, oldest first", count);
	out_line(out, "flight: %15s %3s %6s %-3s %s", "time(s)", "cpu", "thread", "in", "event");
	while (count--)
		print_event(out, &copies[count]);
	out_line(out, "flight: end");
	report_end_turn(out);
	return true;
}

static int show_flight(struct output *out, const char *unused)
{
	if (!trace_flight_print(out))
		return fail(out, "nothing has been traced: write `trace on` to /prof/kpctl");
	return 0;
}
DEFINE_PROFILE_REPORT(flight, "/prof/flight", "the latest trace events, in time order",
		      show_flight);

int trace_flight_allocate(struct output *out)
{
	copies = copies ?: port_alloc(MOST_EVENTS * sizeof(*copies));
	texts = texts ?: port_alloc(port_nr_cpus() * sizeof(*texts));
	cursors = cursors ?: port_alloc(port_nr_cpus() * sizeof(*cursors));
	if (!copies || !texts || !cursors)
		return fail(out, "no memory for the flight recorder: give the node more");
	return 0;
}
