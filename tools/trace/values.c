/* An event's name and values as text. Whatever repeats from event to event is formatted once. */
#include "snippet.h"
#include "views.h"

#define ADDRESS_BITS 10

struct event_layout {
	struct snippet name;
	bool has_text;
	int nr_fields;
	struct labelled_field {
		struct trace_field field;
		struct snippet label; /* " name=" */
	} fields[3];
};

/* Addresses that were named lately. */
static struct named_address {
	u64 address;
	const struct labelled_field *field;
	struct snippet text; /* with the label */
} named[1 << ADDRESS_BITS];

static noinline struct event_layout *lay_out(const struct event_type *type)
{
	struct event_layout *layout = zeroed(sizeof(*layout));
	struct trace_line line = SNIPPET_LINE(&layout->name);

	trace_line_text(&line, type->name, WHOLE_TEXT);
	snippet_end(&layout->name, &line);
	for (struct trace_field field = { .rest = type->fields }; trace_next_field(&field);) {
		struct labelled_field *next = &layout->fields[layout->nr_fields++];

		next->field = field;
		line = SNIPPET_LINE(&next->label);
		trace_line_text(&line, " ", 1);
		trace_line_text(&line, field.name, min(field.name_length, (size_t)NAME_SIZE));
		trace_line_text(&line, "=", 1);
		snippet_end(&next->label, &line);
		layout->has_text |= field.type == 't';
	}
	return layout;
}

static const struct event_layout *layout_of(const struct event *event)
{
	struct event_type *type = &event->node->types[event->record->event];

	return likely(type->layout) ? type->layout : (type->layout = lay_out(type));
}

static void add_field(struct trace_line *line, const struct labelled_field *field,
		      const struct event *event, const char *text)
{
	add_snippet(line, &field->label);
	trace_line_value(line, &field->field, event->record, text, event->node->khz,
			 node_lookup(event->node));
}

/* NULL if it is too long to keep. */
static const struct snippet *named_field(const struct labelled_field *field,
					 const struct event *event)
{
	u64 address = trace_field_value(&field->field, event->record);
	struct named_address *known =
		&named[(address + (u64)field) * 0x9e3779b97f4a7c15 >> (64 - ADDRESS_BITS)];

	if (unlikely(known->address != address || known->field != field)) {
		struct trace_line line = SNIPPET_LINE(&known->text);

		add_field(&line, field, event, NULL);
		known->address = address;
		known->field = snippet_end(&known->text, &line) ? field : NULL;
	}
	return known->field ? &known->text : NULL;
}

void add_event_name(struct trace_line *line, const struct event *event)
{
	add_snippet(line, &layout_of(event)->name);
}

bool add_event_values(struct trace_line *line, const struct event *event)
{
	const struct event_layout *layout = layout_of(event);
	const char *text = "";

	if (layout->has_text)
		text = trace_text_add(&event->node->pass.streams[event->cpu].text,
				      event->type->fields, event->record);
	for (int i = 0; text && i < layout->nr_fields; i++) {
		const struct labelled_field *field = &layout->fields[i];
		bool has_name = field->field.type == 'p' || field->field.type == 's';
		const struct snippet *whole = has_name ? named_field(field, event) : NULL;

		if (whole)
			add_snippet(line, whole);
		else
			add_field(line, field, event, text);
	}
	return text;
}

const char *event_values(const struct event *event, char values[VALUES_SIZE])
{
	struct trace_line line = TRACE_LINE(values, VALUES_SIZE);

	return add_event_values(&line, event) ? values + !!values[0] : NULL;
}

const char *address_name(struct node *node, char type, u64 address)
{
	static char text[VALUES_SIZE];
	struct trace_line line = TRACE_LINE(text, sizeof(text));

	trace_line_address(&line, type, address, node_lookup(node));
	return text;
}
