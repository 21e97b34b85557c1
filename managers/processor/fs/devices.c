/* /dev, and a job's standard streams. */
#include <lib/string.h>

#include "../proc/process.h"
#include "fs.h"

static long read_nothing(struct file *file, struct io *io)
{
	return 0;
}

static long read_zeros(struct file *file, struct io *io)
{
	memset(io->bytes, 0, io->size);
	return io->size;
}

static long read_random(struct file *file, struct io *io)
{
	fill_random(io->bytes, io->size);
	return io->size;
}

static long write_nowhere(struct file *file, struct io *io)
{
	return io->size;
}

static long write_full(struct file *file, struct io *io)
{
	return -ENOSPC;
}

#define DEVICE(reader, writer)                                    \
	{                                                         \
		.read = reader, .write = writer, .seekable = true \
	}

const struct file_operations zero_operations = DEVICE(read_zeros, write_nowhere);
static const struct file_operations null_operations = DEVICE(read_nothing, write_nowhere),
				    full_operations = DEVICE(read_zeros, write_full),
				    random_operations = DEVICE(read_random, write_nowhere),
				    streams[] = { { .read = stdin_read },
						  { .write = stdout_write },
						  { .write = stderr_write } };

/* With Linux's minor numbers; the major one is 1. /dev/tty is there, and no terminal is. */
static const struct device {
	const char *path;
	const struct file_operations *ops;
	int minor;
} devices[] = { { "/dev/null", &null_operations, 3 },	   { "/dev/zero", &zero_operations, 5 },
		{ "/dev/full", &full_operations, 7 },	   { "/dev/random", &random_operations, 8 },
		{ "/dev/urandom", &random_operations, 9 }, { "/dev/tty", NULL, 0 } };

bool devices_add(void)
{
	for (const struct device *device = devices; device < devices + ARRAY_SIZE(devices);
	     device++) {
		struct inode *inode = tree_add(device->path, S_IFCHR | 0666);

		if (!inode)
			return false;
		inode->ops = device->ops;
		inode->argument = 1 << 8 | device->minor;
	}
	return tree_add("/dev/shm", S_IFDIR | S_ISVTX | 0777) &&
	       tree_add_link("/dev/fd", "/proc/self/fd") &&
	       tree_add_link("/dev/stdin", "/proc/self/fd/0") &&
	       tree_add_link("/dev/stdout", "/proc/self/fd/1") &&
	       tree_add_link("/dev/stderr", "/proc/self/fd/2");
}

int descriptors_open_standard(void)
{
	for (int fd = 0; fd < 3; fd++) {
		struct file *file =
			file_new(&streams[fd], S_IFIFO | 0666, fd ? O_WRONLY : O_RDONLY, "pipe");

		if (file)
			file->inode->ops = file->ops;
		if (fd_alloc(file, 0, 0) < 0)
			return -ENOMEM;
	}
	return 0;
}
