#include <lego/mm.h>
#include <lego/output.h>
#include <lego/printk.h>
#include <lib/string.h>
#include <lib/text.h>

static void write_to_log(struct output *out, const char *line)
{
	if (strncmp(line, ERROR_PREFIX, strlen(ERROR_PREFIX)))
		pr_info("%s\n", line);
	else
		pr_err("%s\n", line);
}

struct output log_output = { write_to_log, .reaches_log = true };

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

static void write_to_buffer(struct output *out, const char *line)
{
	struct buffer_output *buffer = container_of(out, struct buffer_output, output);
	size_t length = strlen(line), needed = buffer->length + length + 1;

	if (needed > buffer->capacity) {
		char *larger = buffer->out_of_memory ? NULL : kmalloc(2 * needed);

		buffer->out_of_memory = !larger;
		if (!larger)
			return;
		memcpy(larger, buffer->text, buffer->length);
		kfree(buffer->text);
		buffer->text = larger;
		buffer->capacity = 2 * needed;
	}
	memcpy(buffer->text + buffer->length, line, length);
	buffer->text[needed - 1] = '\n';
	buffer->length = needed;
}

void buffer_output_init(struct buffer_output *buffer)
{
	*buffer = (struct buffer_output){ .output.write_line = write_to_buffer };
}
