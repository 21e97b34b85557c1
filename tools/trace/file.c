#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "file.h"

#define LARGEST_CHUNK (sizeof(struct trace_chunk) + TRACE_MAX_PAYLOAD)
#define READ_AHEAD (128 << 10)
#define BUFFER_SIZE (LARGEST_CHUNK + READ_AHEAD)

void file_open(struct trace_file *file, const char *path)
{
	*file = (struct trace_file){ .path = path, .fd = open(path, O_RDONLY) };
	if (file->fd < 0)
		fatal("cannot read %s: %s", path, strerror(errno));
	file->buffer = zeroed(BUFFER_SIZE);
}

void file_rewind(struct trace_file *file)
{
	if (lseek(file->fd, 0, SEEK_SET))
		fatal("%s is read more than once to align the clocks; save it as a plain file",
		      file->path);
	*file = (struct trace_file){ .path = file->path, .fd = file->fd, .buffer = file->buffer };
}

/* Makes `size` bytes available at an aligned address. False if the file has fewer left. */
static bool have(struct trace_file *file, size_t size)
{
	if (file->end - file->at >= size && file->at % 8 == 0)
		return true;
	file->end -= file->at;
	memmove(file->buffer, file->buffer + file->at, file->end);
	file->at = 0;
	while (file->end < size) {
		/* Little more than is asked for: it stays in the cache, and little is left to move. */
		ssize_t got =
			read(file->fd, file->buffer + file->end, size - file->end + READ_AHEAD);

		if (got < 0)
			fatal("cannot read %s: %s", file->path, strerror(errno));
		if (!got)
			return false;
		file->end += got;
	}
	return true;
}

static const struct trace_chunk *good_chunk_here(struct trace_file *file)
{
	const struct trace_chunk *chunk = (const void *)(file->buffer + file->at);

	if (chunk->magic != TRACE_MAGIC)
		return NULL;
	if (chunk->version != TRACE_VERSION) {
		file->other_version = file->offset ? file->other_version : chunk->version;
		return NULL;
	}
	if (chunk->size > TRACE_MAX_PAYLOAD || chunk->size % 8 ||
	    !have(file, sizeof(*chunk) + chunk->size))
		return NULL;
	chunk = (const void *)(file->buffer + file->at);
	return chunk->checksum == trace_checksum(chunk) ? chunk : NULL;
}

static void pass_over(struct trace_file *file, size_t size)
{
	file->at += size;
	file->offset += size;
}

static void seek_magic(struct trace_file *file)
{
	const u32 magic = TRACE_MAGIC;

	do
		pass_over(file, 1);
	while (file->end - file->at >= sizeof(magic) &&
	       memcmp(file->buffer + file->at, &magic, sizeof(magic)));
}

const struct trace_chunk *file_next(struct trace_file *file)
{
	while (have(file, sizeof(struct trace_chunk))) {
		const struct trace_chunk *chunk = good_chunk_here(file);

		if (!chunk) {
			seek_magic(file);
			continue;
		}
		if (file->offset != file->readable_to && file->nr_damages++ < MAX_DAMAGES)
			file->damages[file->nr_damages - 1] =
				(struct damage){ file->readable_to, file->offset };
		pass_over(file, sizeof(*chunk) + chunk->size);
		file->readable_to = file->offset;
		return chunk;
	}
	pass_over(file, file->end - file->at);
	return NULL;
}
