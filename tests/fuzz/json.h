/* Whether a text is JSON, as far as the trace tool writes it: no exponents, and two escapes. */
#ifndef TESTS_FUZZ_JSON_H
#define TESTS_FUZZ_JSON_H

#include <string.h>

#include <lib/types.h>

/* Each of these returns what follows the thing, or NULL. */

static const char *after_mark(const char *at, const char *mark)
{
	if (!at)
		return NULL;
	while (*at == ' ' || *at == '\n')
		at++;
	while (*mark && *at == *mark)
		at++, mark++;
	return *mark ? NULL : at;
}

static const char *after_digits(const char *at)
{
	const char *end = at;

	while (*end >= '0' && *end <= '9')
		end++;
	return end > at ? end : NULL;
}

static const char *after_string(const char *at)
{
	for (at = after_mark(at, "\""); at && *at != '"'; at++)
		if ((u8)*at < ' ' || (*at == '\\' && *++at != '"' && *at != '\\'))
			return NULL;
	return at ? at + 1 : NULL;
}

static const char *after_value(const char *at)
{
	const char *close;

	at = after_mark(at, "");
	if (!at || *at == '"')
		return after_string(at);
	if (*at == '-' || after_digits(at)) {
		at = after_digits(at + (*at == '-'));
		return at && *at == '.' ? after_digits(at + 1) : at;
	}
	if (*at != '{' && *at != '[')
		return after_mark(at, "true") ?: after_mark(at, "false") ?: after_mark(at, "null");
	close = *at++ == '{' ? "}" : "]";
	for (const char *comma = ""; at && !after_mark(at, close); comma = ",") {
		at = after_mark(at, comma);
		at = after_value(*close == '}' ? after_mark(after_string(at), ":") : at);
	}
	return after_mark(at, close);
}

static bool is_json(const char *text)
{
	text = after_mark(after_value(text), "");
	return text && !*text;
}

#endif
