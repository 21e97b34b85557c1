/* One node's trace file, read as a stream of chunks whose checksums are right. */
#ifndef TRACE_FILE_H
#define TRACE_FILE_H

#include <lib/trace_format.h>

#include "support.h"

#define MAX_DAMAGES 8

struct trace_file {
	const char *path;
	int fd;
	char *buffer;
	size_t at, end; /* the unread part of the buffer */
	u64 offset;	/* in the file, of `at` */

	/* What was wrong with it: */
	u64 nr_damages;
	struct damage {
		u64 from, to;
	} damages[MAX_DAMAGES];
	u64 readable_to; /* the end of the last good chunk */
	unsigned int other_version;
};

void file_open(struct trace_file *file, const char *path);
void file_rewind(struct trace_file *file);

/* Good until the next call; NULL at the end. Passes over damage, and notes it. */
const struct trace_chunk *file_next(struct trace_file *file);

#endif
