/* A ring of text lines that overwrites the oldest, whole lines at a time. The caller locks. */
#ifndef LIB_LINE_RING_H
#define LIB_LINE_RING_H

#include <lib/types.h>

struct line_ring {
	char *bytes;
	size_t size;
	u64 first, next; /* positions of the oldest line and of the end; they never wrap */
	u64 lines;	 /* ever added */
	u64 overwritten;
};

/* The text holds no newline. One that is longer than the ring is cut. */
void line_ring_add(struct line_ring *ring, const char *text, size_t length);

/*
 * Copies the line at *position, or the oldest if that one is gone, as a string cut to size, and
 * moves *position past it. False at the end.
 */
bool line_ring_read(const struct line_ring *ring, u64 *position, char *text, size_t size);

#endif
