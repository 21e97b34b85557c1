/*
 * A program's standard streams, over virtio-serial ports. The host reads its own input only when
 * asked: we send a u32 with the most we can take, and get a u32 length and the bytes; 0 ends it.
 */
#include <lego/cut_short.h>
#include <lego/drivers/virtio_port.h>
#include <lego/files.h>
#include <lego/mm.h>
#include <lego/printk.h>
#include <lib/string.h>
#include <lib/text.h>

#include "../proc/process.h"
#include "fs.h"

#define SIGNAL_CHECK_MS 100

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
		result = virtio_port_read(PORT_STDIN, bytes, size, deadline_in_ms(SIGNAL_CHECK_MS));
	while (result == -ETIMEDOUT && !signal_pending());
	user_thread_set_active(this_user_thread(), true);
	return result == -ETIMEDOUT ? -ERESTARTSYS : result < 0 ? -EIO : result;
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

long stdin_read(struct file *file, struct io *io)
{
	static struct cpio_file saved;
	static bool looked, is_saved;
	long result = 0;

	/* Another process may wait long in here, and this one must still take signals. */
	while (!mutex_trylock(&stdin_mutex))
		if (sleep_interruptible(deadline_in_ms(SIGNAL_CHECK_MS / 10)) == -ERESTARTSYS)
			return -ERESTARTSYS;
	is_saved = looked ? is_saved : initrd_find(".stdin", &saved);
	if (is_saved) {
		result = min(io->size, saved.size - input.file_position);
		memcpy(io->bytes, (const char *)saved.data + input.file_position, result);
		input.file_position += result;
	} else if (virtio_port_present(PORT_STDIN)) {
		result = read_from_host(io->bytes, io->size);
	} else if (!looked) {
		pr_warn("%s finds its standard input empty: an interactive run has none, and a deterministic one takes only `< FILE`\n",
			this_process()->path);
	}
	looked = true;
	mutex_unlock(&stdin_mutex);
	return result;
}

/* A machine without the ports still shows the text. */
static long write_port(enum virtio_port port, const char *name, const char *bytes, size_t size)
{
	if (virtio_port_present(port)) {
		/* The device cannot reach a stack. */
		char *copy = kmalloc(size);
		int error =
			copy ? virtio_port_write(port, memcpy(copy, bytes, size), size) : -ENOMEM;

		kfree(copy);
		if (!error || !copy)
			return error ?: (long)size;
		cut_short_mark("output not taken");
		return -EIO;
	}
	for (struct lines lines = LINES_OF(bytes, size); next_line(&lines, LOG_LINE_MAX / 2);)
		pr_info("%s: %.*s\n", name, lines.length, lines.line);
	return size;
}

long stdout_write(struct file *file, struct io *io)
{
	return write_port(PORT_STDOUT, "stdout", io->bytes, io->size);
}

long stderr_write(struct file *file, struct io *io)
{
	return write_port(PORT_STDERR, "stderr", io->bytes, io->size);
}
