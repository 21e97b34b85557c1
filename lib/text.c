#include <lib/string.h>
#include <lib/text.h>

const char split_redirect[] = ">";

static bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* Removes the quoting of the word at *cursor. Returns the character that ended it, or -1. */
static int unquote_word(char **cursor)
{
	char *in = *cursor, *out = in, quote = 0, end;

	for (; *in && (quote || !(is_blank(*in) || *in == '>')); in++) {
		bool escape = *in == '\\' && in[1] &&
			      (!quote || (quote == '"' && strchr("\"\\$`", in[1])));

		if (escape)
			*out++ = *++in;
		else if (*in == quote)
			quote = 0;
		else if (!quote && (*in == '\'' || *in == '"'))
			quote = *in;
		else
			*out++ = *in;
	}
	end = *in;
	*out = 0;
	*cursor = end ? in + 1 : in;
	return quote ? -1 : end;
}

int split_words(char *line, const char **words, int max_words)
{
	int count = 0, end = ' ';

	for (;;) {
		while (end != '>' && is_blank(*line))
			line++;
		if (end != '>' && !*line)
			return count;
		if (count == max_words)
			return SPLIT_TOO_MANY_WORDS;
		if (end == '>' || *line == '>') {
			line += end != '>';
			words[count++] = split_redirect;
			end = ' ';
			continue;
		}
		words[count++] = line;
		end = unquote_word(&line);
		if (end < 0)
			return SPLIT_OPEN_QUOTE;
	}
}

static void add(char *buffer, size_t size, size_t *length, char c)
{
	if (*length < size)
		buffer[*length] = c;
	++*length;
}

bool join_words(char *buffer, size_t size, int count, const char *const *words)
{
	size_t length = 0;

	for (int i = 0; i < count; i++) {
		if (i)
			add(buffer, size, &length, ' ');
		for (int quote = 0; quote < 2 && !*words[i]; quote++)
			add(buffer, size, &length, '\'');
		for (const char *c = words[i]; *c; c++) {
			if (words[i] != split_redirect && (is_blank(*c) || strchr("'\"\\>", *c)))
				add(buffer, size, &length, '\\');
			add(buffer, size, &length, *c);
		}
	}
	add(buffer, size, &length, 0);
	return length <= size;
}

static unsigned int digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	c |= 0x20;
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : 16;
}

/* Returns the first character after the number, or NULL. */
static const char *scan_number(const char *text, u64 *value)
{
	static const char suffixes[] = "kmg";
	unsigned int base = 10;
	const char *suffix;

	if (text[0] == '0' && (text[1] | 0x20) == 'x') {
		base = 16;
		text += 2;
	}
	if (digit_value(*text) >= base)
		return NULL;
	for (*value = 0; digit_value(*text) < base; text++)
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit_value(*text), value))
			return NULL;
	suffix = strchr(suffixes, *text | 0x20);
	if (!suffix)
		return text;
	if (__builtin_mul_overflow(*value, 1ULL << (10 * (suffix - suffixes + 1)), value))
		return NULL;
	return text + 1;
}

bool parse_number(const char *text, u64 *value)
{
	return parse_number_list(text, value, 1) == 1;
}

int parse_number_list(const char *text, u64 *values, int max_values)
{
	for (int count = 0; count < max_values; text++) {
		u64 value;

		text = scan_number(text, &value);
		if (!text || (*text && *text != ','))
			break;
		values[count++] = value;
		if (!*text)
			return count;
	}
	return -1;
}

int parse_number_set(const char *text, u64 *values, int max_values, u64 low, u64 high)
{
	int count = parse_number_list(text, values, max_values);

	for (int i = 0; i < count; i++) {
		if (values[i] < low || values[i] > high)
			return -1;
		for (int earlier = 0; earlier < i; earlier++)
			if (values[earlier] == values[i])
				return -1;
	}
	return count;
}

bool next_line(struct lines *lines, int max_length)
{
	size_t length = 0;
	bool ends;

	if (!lines->left)
		return false;
	while (length < min(lines->left, (size_t)max_length) && lines->rest[length] != '\n')
		length++;
	ends = length < lines->left && lines->rest[length] == '\n';
	lines->line = lines->rest;
	lines->length = length - (ends && length && lines->rest[length - 1] == '\r');
	lines->rest += length + ends;
	lines->left -= length + ends;
	return true;
}

bool glob_match(const char *pattern, const char *text)
{
	const char *after_star = NULL, *retry = NULL;

	while (*text) {
		if (*pattern == '*') {
			after_star = ++pattern;
			retry = text;
		} else if (*pattern == '?' || *pattern == *text) {
			pattern++;
			text++;
		} else if (after_star) {
			pattern = after_star;
			text = ++retry;
		} else {
			return false;
		}
	}
	while (*pattern == '*')
		pattern++;
	return !*pattern;
}

void make_printable(char *text)
{
	for (u8 *at = (u8 *)text; *at; at++) {
		if ((*at < ' ' && *at != '\t') || *at == 0x7f)
			*at = '?';
		else if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) /* the C1 controls */
			memset(at, '?', 2);
		else if (at[0] == 0xe2 && at[1] == 0x80 && at[2] >= 0xa8 && at[2] <= 0xae)
			memset(at, '?',
			       3); /* ends a line or a paragraph, or turns the text round */
	}
}
