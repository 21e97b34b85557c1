#include <lib/math.h>
#include <lib/string.h>
#include <lib/text.h>
#include <lib/trace_format.h>

/* Fletcher's two sums, over 64-bit words: cheap enough to run on every record under an emulator. */
u64 trace_checksum(const struct trace_chunk *chunk)
{
	const u64 *header = (const u64 *)chunk, *word = (const u64 *)(chunk + 1);
	u64 sum = 0, sum_of_sums = 0;

	for (size_t i = 0; i < offsetof(struct trace_chunk, checksum) / 8; i++)
		sum_of_sums += sum += header[i];
#pragma GCC unroll 4
	for (const u64 *end = word + chunk->size / 8; word < end; word++)
		sum_of_sums += sum += *word;
	return random_next(&sum) ^ sum_of_sums;
}

void trace_line_text(struct trace_line *line, const char *text, size_t limit)
{
	char *at = line->at;

	for (limit = min(limit, (size_t)(line->last - at)); limit && *text; limit--)
		*at++ = *text++;
	*at = 0;
	line->at = at;
}

void trace_line_decimal(struct trace_line *line, u64 value, int width, char filler)
{
	char digits[24], *end = digits + sizeof(digits), *first = end;

	do
		*--first = '0' + value % 10;
	while (value /= 10);
	while (end - first < width && first > digits)
		*--first = filler;
	trace_line_text(line, first, end - first);
}

static void add_hex(struct trace_line *line, u64 value)
{
	char digits[18], *end = digits + sizeof(digits), *first = end;

	do
		*--first = "0123456789abcdef"[value % 16];
	while (value /= 16);
	*--first = 'x';
	*--first = '0';
	trace_line_text(line, first, end - first);
}

void trace_line_address(struct trace_line *line, char type, u64 address, trace_lookup_t *lookup)
{
	struct symbol symbol;

	if ((type == 'p' || type == 's') && lookup(type, address, &symbol)) {
		trace_line_text(line, symbol.name, WHOLE_TEXT);
		address -= symbol.start;
		if (!address)
			return;
		trace_line_text(line, "+", 1);
	}
	add_hex(line, address);
}

void trace_line_fields(struct trace_line *line, const char *fields,
		       const struct trace_record *record, const char *text, u64 khz,
		       trace_lookup_t *lookup)
{
	const u64 values[] = { record->values[0], record->values[1], record->small };
	const char *colon;

	for (size_t i = 0; i < ARRAY_SIZE(values) && (colon = strchr(fields, ':')) && colon[1];
	     i++) {
		const char *name = fields;
		char type = colon[1];

		fields = colon + 2 + (colon[2] == ' ');
		if (type == '-')
			continue;
		trace_line_text(line, " ", 1);
		trace_line_text(line, name, colon - name);
		trace_line_text(line, "=", 1);
		if (type == 'u')
			trace_line_decimal(line, values[i], 0, 0);
		else if (type == 'd')
			trace_line_decimal(
				line,
				scale(record->ticks - min(values[i], record->ticks), 1000000, khz),
				0, 0);
		else if (type == 't')
			trace_line_text(line, text, WHOLE_TEXT);
		else
			trace_line_address(line, type, values[i], lookup);
		i += type == 't';
	}
}

static void append(struct trace_text *text, const char *bytes, size_t count)
{
	for (size_t i = 0; i < count && bytes[i] && text->length + 1 < sizeof(text->text); i++)
		text->text[text->length++] = (u8)bytes[i] < ' ' || bytes[i] == 127 ? '?' : bytes[i];
	text->text[text->length] = 0;
}

const char *trace_text_add(struct trace_text *text, const char *fields,
			   const struct trace_record *record)
{
	const char *colon = strchr(fields, ':');
	unsigned int piece;

	if (!colon || colon[1] != 't')
		return "";
	piece = colon[2] ? 0 : record->small;
	if (piece >> 8 == 0 || piece != text->next_piece) {
		text->length = 0;
		append(text, "...", piece >> 8 ? 3 : 0);
	}
	append(text, (const char *)record->values, TRACE_TEXT_PIECE);
	text->next_piece = piece & 0xff ? piece + 0x100 - 1 : 0;
	return piece & 0xff ? NULL : text->text;
}

const char *trace_context_name(unsigned int context)
{
	return context & TRACE_IN_NMI ? "nmi" : context & TRACE_IN_IRQ ? "irq" : "-";
}

bool trace_event_matches(const char *pattern, const char *name)
{
	size_t length = strlen(pattern);

	return !strcmp(pattern, "all") || glob_match(pattern, name) ||
	       (!strncmp(pattern, name, length) && name[length] == '_');
}
