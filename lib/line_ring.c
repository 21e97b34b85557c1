#include <lib/line_ring.h>

void line_ring_add(struct line_ring *ring, const char *text, size_t length)
{
	length = min(length, ring->size - 1);
	while (ring->next + length + 1 - ring->first > ring->size) {
		while (ring->bytes[ring->first++ % ring->size] != '\n')
			continue;
		ring->overwritten++;
	}
	for (size_t i = 0; i < length; i++)
		ring->bytes[ring->next++ % ring->size] = text[i];
	ring->bytes[ring->next++ % ring->size] = '\n';
	ring->lines++;
}

bool line_ring_read(const struct line_ring *ring, u64 *position, char *text, size_t size)
{
	size_t length = 0;
	char c;

	*position = max(*position, ring->first);
	if (*position >= ring->next)
		return false;
	while ((c = ring->bytes[(*position)++ % ring->size]) != '\n')
		if (length + 1 < size)
			text[length++] = c;
	text[length] = 0;
	return true;
}
