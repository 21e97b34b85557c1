/* The outputs that this kernel has: its log, and a buffer. */
#include <lego/mm.h>
#include <lego/output.h>
#include <lego/printk.h>
#include <lib/string.h>

static void write_to_log(struct output *out, const char *line)
{
	if (strncmp(line, ERROR_PREFIX, strlen(ERROR_PREFIX)))
		pr_info("%s\n", line);
	else
		pr_err("%s\n", line);
}

struct output log_output = { write_to_log, .reaches_log = true };

static void write_to_buffer(struct output *out, const char *line)
{
	struct buffer_output *buffer = container_of(out, struct buffer_output, output);
	size_t length = strlen(line), needed = buffer->length + length + 1;

	if (needed > buffer->capacity) {
		char *larger = buffer->out_of_memory ?
				       NULL :
				       kgrow(buffer->text, buffer->length, 2 * needed);

		buffer->out_of_memory = !larger;
		if (!larger)
			return;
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
