/* What every part of the trace tool uses: memory, a map, JSON, and giving up. */
#ifndef TRACE_SUPPORT_H
#define TRACE_SUPPORT_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <lib/types.h>

#define S64_MIN (-S64_MAX - 1)
#define S64_MAX 0x7fffffffffffffffLL

/* Writes {"error": TEXT} to standard error, and exits with status 2. */
__noreturn __printf(1, 2) void fatal(const char *fmt, ...);

/* As realloc and calloc, but they do not return without the memory. */
void *resize(void *memory, size_t size);
void *zeroed(size_t size);

struct map_slot {
	u64 key;
	void *value;
};

/* From a key to an object that starts as zeros and never moves. Start with all zeros. */
struct map {
	struct map_slot *slots;
	size_t capacity, count;
};

void *map_get(struct map *map, u64 key, size_t value_size);

#define map_for_each(slot, map)                                                                   \
	for (struct map_slot *slot = (map)->slots; slot && slot < (map)->slots + (map)->capacity; \
	     slot++)                                                                              \
		if (slot->value)

/* With its quotes. Bytes that are not UTF-8 become '?'. */
void json_string(FILE *out, const char *text);

#endif
