/* Reads a cpio archive in the "newc" format, in place. */
#ifndef LIB_CPIO_H
#define LIB_CPIO_H

#include <lib/types.h>

struct cpio_file {
	const char *name;
	const void *data;
	size_t size;
	u32 mode, mtime;
};

enum cpio_result {
	CPIO_FILE,
	CPIO_END,
	CPIO_DAMAGED
};

/* Reads the member at *offset, which starts at 0, and moves *offset to the next. */
enum cpio_result cpio_next(const void *archive, size_t size, size_t *offset,
			   struct cpio_file *file);

#endif
