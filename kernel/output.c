/* Formats a line for any output. The kit has this file too. */
#include <lego/output.h>
#include <lib/string.h>
#include <lib/text.h>

static __printf(3, 0) void emit(struct output *out, const char *prefix, const char *fmt,
				va_list args)
{
	char line[LOG_LINE_MAX - 1];
	size_t used = format(line, sizeof(line), "%s", prefix);

	if (used + format_va(line + used, sizeof(line) - used, fmt, args) >= sizeof(line))
		memcpy(line + sizeof(line) - 4, "...", 4);
	make_printable(line);
	out->write_line(out, line);
}

void out_line(struct output *out, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	emit(out, "", fmt, args);
	va_end(args);
}

int fail(struct output *out, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	emit(out, ERROR_PREFIX, fmt, args);
	va_end(args);
	return -1;
}
