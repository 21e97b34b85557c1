/*
 * A program's standard streams, over virtio-serial ports. The host reads its own input only when
 * asked: we send a u32 with the most we can take, and get a u32 length and the bytes; 0 ends it.
 */
#include <lego/cut_short.h>
#include <lego/drivers/virtio_port.h>
#include <lego/files.h>
#include <lego/printk.h>
#include <lib/string.h>
#include <lib/text.h>

#include "files.h"

#define ENDING_CHECK_MS 100

/* The state of the exchange outlives a program that ends in the middle of it. */
static DEFINE_MUTEX(stdin_mutex);
static struct {
	bool asked;
	u32 wanted, length, length_bytes;
	size_t file_position;
} input;

static long read_port(void *bytes, size_t size)
{
	long result;

	user_thread_set_active(this_user_thread(), false);
	do
		result = virtio_port_read(PORT_STDIN, bytes, size, deadline_in_ms(ENDING_CHECK_MS));
	while (result == -ETIMEDOUT && !READ_ONCE(process.ending));
	user_thread_set_active(this_user_thread(), true);
	return result < 0 ? -EIO : result;
}

static long read_from_host(char *bytes, size_t size)
{
	long result;

	if (!input.asked) {
		input.wanted = IO_CHUNK;
		if (virtio_port_write(PORT_STDIN, &input.wanted, sizeof(input.wanted)))
			return -EIO;
		input.asked = true;
		input.length_bytes = 0;
	}
	for (; input.length_bytes < sizeof(input.length); input.length_bytes += result) {
		result = read_port((char *)&input.length + input.length_bytes,
				   sizeof(input.length) - input.length_bytes);
		if (result < 0)
			return result;
	}
	result = input.length ? read_port(bytes, min(size, (size_t)input.length)) : 0;
	input.length -= max(result, 0L);
	input.asked = input.length;
	return result;
}

long stdin_read(struct open_file *file, char *bytes, size_t size)
{
	struct cpio_file saved;
	long result = 0;

	mutex_lock(&stdin_mutex);
	if (initrd_find(".stdin", &saved)) {
		result = min(size, saved.size - input.file_position);
		memcpy(bytes, (const char *)saved.data + input.file_position, result);
		input.file_position += result;
	} else if (virtio_port_present(PORT_STDIN)) {
		result = read_from_host(bytes, size);
	} else {
		pr_warn("%s finds its standard input empty: an interactive run has none, and a deterministic one takes only `< FILE`\n",
			process.program->path);
	}
	mutex_unlock(&stdin_mutex);
	return result;
}

/* A machine without the ports still shows the text. */
static long write_port(enum virtio_port port, const char *name, const char *bytes, size_t size)
{
	if (virtio_port_present(port)) {
		if (!virtio_port_write(port, bytes, size))
			return size;
		cut_short_mark("output not taken");
		return -EIO;
	}
	for (struct lines lines = LINES_OF(bytes, size); next_line(&lines, LOG_LINE_MAX / 2);)
		pr_info("%s: %.*s\n", name, lines.length, lines.line);
	return size;
}

long stdout_write(struct open_file *file, char *bytes, size_t size)
{
	return write_port(PORT_STDOUT, "stdout", bytes, size);
}

long stderr_write(struct open_file *file, char *bytes, size_t size)
{
	return write_port(PORT_STDERR, "stderr", bytes, size);
}
