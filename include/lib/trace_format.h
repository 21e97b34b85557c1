/* The trace file, and how an event reads as text. Documentation/trace.md is the reference. */
#ifndef LIB_TRACE_FORMAT_H
#define LIB_TRACE_FORMAT_H

#include <lib/format.h>

#define TRACE_VERSION 1
#define TRACE_MAGIC 0x4352544cU /* "LTRC" */
#define TRACE_MAX_CPUS 128
#define TRACE_MAX_EVENTS 256
#define TRACE_MAX_PAYLOAD (256U << 10)
#define TRACE_TEXT_PIECE 16
#define TRACE_TEXT_MAX 240

/* The two events that the ring itself writes. They count neither as kept nor as emitted. */
enum {
	TRACE_GAP = 1, /* the ring is full from here on */
	TRACE_GAP_END, /* it has room again; values[0] is all that this CPU has lost so far */
	TRACE_FIRST_EVENT
};

enum {
	TRACE_IN_IRQ = 1,
	TRACE_IN_NMI = 2
};

struct trace_record {
	u64 ticks; /* never falls on one CPU */
	union {
		struct {
			u8 event, context;
			u16 small; /* the third field */
			u32 thread;
		};
		u64 tag;
	};
	u64 values[2];
};

enum trace_chunk_kind {
	TRACE_CHUNK_ABOUT = 1, /* lines of text that describe the node, its events and symbols */
	TRACE_CHUNK_RECORDS,   /* of one CPU */
	TRACE_CHUNK_MARKS,     /* for each CPU, a tick that no later record of it is before */
	TRACE_CHUNK_TRIPS,     /* struct trace_trip */
	TRACE_CHUNK_END,       /* for each CPU, a struct trace_account; recording has stopped */
};

struct trace_chunk {
	u32 magic;
	u16 version, kind;
	u32 size;     /* of the payload that follows; a multiple of 8 */
	u32 cpu;      /* of records */
	u64 position; /* of records: how many this CPU wrote before the first one */
	u64 checksum;
};

/* The node read `remote` on its clock between our `sent` and `returned`. */
struct trace_trip {
	u64 node, sent, remote, returned;
};

/* Since the boot. */
struct trace_account {
	u64 emitted, lost, overwritten;
};

/* Covers the header, but for this field, and the payload behind it. */
u64 trace_checksum(const struct trace_chunk *chunk);

/* Names an address for a field of type 'p' or 's'. */
typedef bool trace_lookup_t(char type, unsigned long address, struct symbol *symbol);

/* A line in the making, always ended by a NUL; what does not fit is cut. Far faster than format(). */
struct trace_line {
	char *at, *last;
};

#define TRACE_LINE(buffer, size) \
	((buffer)[0] = 0, (struct trace_line){ buffer, (buffer) + (size)-1 })
#define WHOLE_TEXT (~0UL)

void trace_line_text(struct trace_line *line, const char *text, size_t limit);
void trace_line_decimal(struct trace_line *line, u64 value, int width, char filler);
void trace_line_address(struct trace_line *line, char type, u64 address, trace_lookup_t *lookup);

/* Walks through an event's "name:type name:type". Set `rest`; zero the others. */
struct trace_field {
	const char *rest, *name;
	size_t name_length;
	char type;
	unsigned int slot, next_slot; /* 0 and 1 are the record's values, and 2 is `small` */
};

/* False at the end. Passes over the fields of type '-'. */
bool trace_next_field(struct trace_field *field);

static inline u64 trace_field_value(const struct trace_field *field,
				    const struct trace_record *record)
{
	return field->slot < 2 ? record->values[field->slot] : record->small;
}

/* The value alone. `text` stands for a field of type 't'. */
void trace_line_value(struct trace_line *line, const struct trace_field *field,
		      const struct trace_record *record, const char *text, u64 khz,
		      trace_lookup_t *lookup);

/* Adds " name=value" for each field. */
void trace_line_fields(struct trace_line *line, const char *fields,
		       const struct trace_record *record, const char *text, u64 khz,
		       trace_lookup_t *lookup);

/* One CPU's text in the making. Start with all zeros. */
struct trace_text {
	char text[TRACE_TEXT_MAX + 4];
	unsigned int length, next_piece;
};

/* In `small`, for an event whose only field is a text: which piece this is, from 0, of how many. */
#define TRACE_PIECE(index, count) ((index) << 8 | ((count)-1 - (index)))

/*
 * The text of an event with these fields, or NULL while more pieces are to come. "..." stands for
 * pieces that were lost, and '?' for a control character.
 */
const char *trace_text_add(struct trace_text *text, const char *fields,
			   const struct trace_record *record);

/* A pattern is "all", or a name with * and ?; "rpc" also stands for "rpc_*". */
bool trace_event_matches(const char *pattern, const char *name);

const char *trace_context_name(unsigned int context);

#endif
