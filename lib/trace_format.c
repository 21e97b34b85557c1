#include <lib/math.h>
#include <lib/string.h>
#include <lib/text.h>
#include <lib/trace_format.h>

#ifdef __SSE2__
/* For the host: the same sums, eight words at a time. Returns the first word that is left over. */
static const u64 *add_in_lanes(const u64 *word, const u64 *end, u64 *sum, u64 *sum_of_sums)
{
	typedef u64 pair_t __attribute__((vector_size(16), aligned(8)));
	pair_t sums[4] = { 0 }, sums_of_sums[4] = { 0 };

	*sum_of_sums += *sum * ALIGN_DOWN(end - word, 8);
	for (; end - word >= 8; word += 8)
#pragma GCC unroll 4
		for (int i = 0; i < 4; i++)
			sums_of_sums[i] += sums[i] += ((const pair_t *)word)[i];
	for (int lane = 0; lane < 8; lane++) {
		*sum += sums[lane / 2][lane % 2];
		*sum_of_sums +=
			8 * sums_of_sums[lane / 2][lane % 2] - lane * sums[lane / 2][lane % 2];
	}
	return word;
}
#endif

/* Fletcher's two sums, over 64-bit words: cheap enough to run on every record under an emulator. */
u64 trace_checksum(const struct trace_chunk *chunk)
{
	const u64 *header = (const u64 *)chunk, *word = (const u64 *)(chunk + 1);
	const u64 *end = word + chunk->size / 8;
	u64 sum = 0, sum_of_sums = 0;

	for (size_t i = 0; i < offsetof(struct trace_chunk, checksum) / 8; i++)
		sum_of_sums += sum += header[i];
#ifdef __SSE2__
	word = add_in_lanes(word, end, &sum, &sum_of_sums);
#endif
#pragma GCC unroll 4
	for (; word < end; word++)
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

/* Eight digits, the first in the lowest byte, as values from 0 to 9. Each step halves every group. */
static u64 eight_digits(u32 value)
{
	u64 fours = value / 10000 | (u64)(value % 10000) << 32;
	u64 hundreds = fours * 10486 >> 20 & 0x7f0000007f;
	u64 twos = hundreds | (fours - 100 * hundreds) << 16;
	u64 tens = twos * 103 >> 10 & 0xf000f000f000f;

	return tens | (twos - 10 * tens) << 8;
}

void trace_line_decimal(struct trace_line *line, u64 value, int width, char filler)
{
	char digits[24], *end = digits + sizeof(digits), *first = end;

	/* Nearly every number of a trace is this short, and then needs no loop. */
	if (value < 100000000 && (!width || (width == 8 && filler == '0')) &&
	    line->last - line->at >= 8) {
		u64 word = eight_digits(value);
		int zeros = width ? 0 : __builtin_ctzll(word | 1ULL << 56) / 8;

		word = (word + 0x3030303030303030) >> 8 * zeros;
		__builtin_memcpy(line->at, &word, 8);
		line->at += 8 - zeros;
		*line->at = 0;
		return;
	}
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

bool trace_next_field(struct trace_field *field)
{
	do {
		const char *colon = strchr(field->rest, ':');

		if (field->next_slot > 2 || !colon || !colon[1])
			return false;
		field->name = field->rest;
		field->name_length = colon - field->rest;
		field->type = colon[1];
		field->slot = field->next_slot;
		field->next_slot += 1 + (field->type == 't');
		field->rest = colon + 2 + (colon[2] == ' ');
	} while (field->type == '-');
	return true;
}

void trace_line_value(struct trace_line *line, const struct trace_field *field,
		      const struct trace_record *record, const char *text, u64 khz,
		      trace_lookup_t *lookup)
{
	u64 value = trace_field_value(field, record);

	if (field->type == 'd')
		value = scale(record->ticks - min(value, record->ticks), 1000000, khz);
	if (field->type == 'u' || field->type == 'd')
		trace_line_decimal(line, value, 0, 0);
	else if (field->type == 't')
		trace_line_text(line, text, WHOLE_TEXT);
	else
		trace_line_address(line, field->type, value, lookup);
}

void trace_line_fields(struct trace_line *line, const char *fields,
		       const struct trace_record *record, const char *text, u64 khz,
		       trace_lookup_t *lookup)
{
	for (struct trace_field field = { .rest = fields }; trace_next_field(&field);) {
		trace_line_text(line, " ", 1);
		trace_line_text(line, field.name, field.name_length);
		trace_line_text(line, "=", 1);
		trace_line_value(line, &field, record, text, khz, lookup);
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
