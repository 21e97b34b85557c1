#include <lib/cpio.h>
#include <lib/string.h>
#include <lib/text.h>

#define HEADER_SIZE 110
#define MODE_AT 14
#define MTIME_AT 46
#define FILE_SIZE_AT 54
#define NAME_SIZE_AT 94

static bool read_field(const char *field, u64 *value)
{
	char text[11] = "0x";

	memcpy(text + 2, field, 8);
	return (text[9] | 0x20) <= 'f' && parse_number(text, value);
}

enum cpio_result cpio_next(const void *archive, size_t size, size_t *offset, struct cpio_file *file)
{
	u64 name_size, file_size, mode, mtime, data_at;
	const char *header;

	/* Any archive but an empty one ends in a trailer. */
	if (*offset >= size)
		return size ? CPIO_DAMAGED : CPIO_END;
	header = (const char *)archive + *offset;
	if (size - *offset < HEADER_SIZE || memcmp(header, "070701", 6) ||
	    !read_field(header + MODE_AT, &mode) || !read_field(header + MTIME_AT, &mtime) ||
	    !read_field(header + FILE_SIZE_AT, &file_size) ||
	    !read_field(header + NAME_SIZE_AT, &name_size) || !name_size)
		return CPIO_DAMAGED;
	data_at = ALIGN(*offset + HEADER_SIZE + name_size, 4);
	if (data_at + file_size > size || header[HEADER_SIZE + name_size - 1])
		return CPIO_DAMAGED;
	file->name = header + HEADER_SIZE;
	file->data = (const char *)archive + data_at;
	file->size = file_size;
	file->mode = mode;
	file->mtime = mtime;
	*offset = ALIGN(data_at + file_size, 4);
	return strcmp(file->name, "TRAILER!!!") ? CPIO_FILE : CPIO_END;
}
