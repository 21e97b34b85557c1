/* Where a command's lines go: the log, the control channel, or a buffer. */
#ifndef LEGO_OUTPUT_H
#define LEGO_OUTPUT_H

#include <lib/format.h>

#define LOG_FORMAT 1

/* A longer message is cut, and ends in "...". */
#define LOG_LINE_MAX 1024

struct output {
	/* Gets one line, without its newline. May sleep. */
	void (*write_line)(struct output *out, const char *line);
	bool reaches_log;
};

#define ERROR_PREFIX "error: "

extern struct output log_output;

/* Always one line, whatever text it is given. */
__printf(2, 3) void out_line(struct output *out, const char *fmt, ...);

/* Prints "error: ..." and returns -1, for a command to pass on. */
__printf(2, 3) int fail(struct output *out, const char *fmt, ...);

/* Collects lines in memory that grows. kfree the text afterwards. */
struct buffer_output {
	struct output output;
	char *text; /* NULL until the first line; not NUL-terminated */
	size_t length, capacity;
	bool out_of_memory;
};

void buffer_output_init(struct buffer_output *buffer);

#endif
