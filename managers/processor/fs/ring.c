#include <lego/mm.h>
#include <lib/string.h>

#include "ring.h"

#define FIRST_ROOM 512

bool ring_reserve(struct byte_ring *ring, size_t size)
{
	u32 room = ring->room ?: FIRST_ROOM;
	char *bytes;

	if (ring->used + size <= ring->room)
		return true;
	while (room < ring->used + size)
		room *= 2;
	bytes = kmalloc(room);
	if (!bytes)
		return false;
	ring_peek(ring, 0, bytes, ring->used);
	kfree(ring->bytes);
	ring->bytes = bytes;
	ring->room = room;
	ring->first = 0;
	return true;
}

void ring_append(struct byte_ring *ring, const void *bytes, size_t size)
{
	size_t at = (ring->first + ring->used) & (ring->room - 1),
	       before_end = min(size, ring->room - at);

	memcpy(ring->bytes + at, bytes, before_end);
	memcpy(ring->bytes, (const char *)bytes + before_end, size - before_end);
	WRITE_ONCE(ring->used, ring->used + size);
}

void ring_peek(const struct byte_ring *ring, size_t offset, void *bytes, size_t size)
{
	size_t at = (ring->first + offset) & (ring->room - 1),
	       before_end = min(size, ring->room - at);

	if (!size)
		return;
	memcpy(bytes, ring->bytes + at, before_end);
	memcpy((char *)bytes + before_end, ring->bytes, size - before_end);
}

void ring_drop(struct byte_ring *ring, size_t size)
{
	ring->first = (ring->first + size) & (ring->room - 1);
	WRITE_ONCE(ring->used, ring->used - size);
}
