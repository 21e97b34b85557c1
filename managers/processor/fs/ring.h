/* The bytes that wait in a pipe or a socket. Its user locks it. All zeros but `limit` is empty. */
#ifndef MANAGERS_PROCESSOR_FS_RING_H
#define MANAGERS_PROCESSOR_FS_RING_H

#include <lib/types.h>

struct byte_ring {
	char *bytes;
	u32 room; /* allocated so far; a power of two */
	u32 first, used, limit;
};

static inline size_t ring_space(const struct byte_ring *ring)
{
	return ring->limit - min(READ_ONCE(ring->used), ring->limit);
}

/* False if memory is short. */
bool ring_reserve(struct byte_ring *ring, size_t size);
void ring_append(struct byte_ring *ring, const void *bytes, size_t size);
void ring_peek(const struct byte_ring *ring, size_t offset, void *bytes, size_t size);
void ring_drop(struct byte_ring *ring, size_t size);

#endif
