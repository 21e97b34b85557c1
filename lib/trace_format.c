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

static size_t format_value(char *buffer, size_t size, char type, u64 value, trace_lookup_t *lookup)
{
	struct symbol symbol;

	if (type == 'u')
		return format(buffer, size, "%llu", value);
	if ((type != 'p' && type != 's') || !lookup(type, value, &symbol))
		return format(buffer, size, "0x%llx", value);
	if (value == symbol.start)
		return format(buffer, size, "%s", symbol.name);
	return format(buffer, size, "%s+0x%llx", symbol.name, value - symbol.start);
}

size_t trace_format_fields(char *buffer, size_t size, const char *fields,
			   const struct trace_record *record, const char *text, u64 khz,
			   trace_lookup_t *lookup)
{
	const u64 values[] = { record->values[0], record->values[1], record->small };
	size_t length = 0, index = 0;
	const char *colon;

	buffer[0] = 0;
	for (; index < ARRAY_SIZE(values) && (colon = strchr(fields, ':')) && colon[1]; index++) {
		char type = colon[1];
		u64 value = values[index];
		const char *name = fields;

		fields = colon + 2 + (colon[2] == ' ');
		if (type == '-')
			continue;
		length +=
			format(buffer + length, size - length, " %.*s=", (int)(colon - name), name);
		length = min(length, size - 1);
		if (type == 'd') {
			type = 'u';
			value = scale(record->ticks - min(value, record->ticks), 1000000, khz);
		}
		if (type == 't') {
			length += format(buffer + length, size - length, "%s", text);
			index++;
		} else {
			length += format_value(buffer + length, size - length, type, value, lookup);
		}
		length = min(length, size - 1);
	}
	return length;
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
