#include <lib/sort.h>

static void swap_items(char *a, char *b, size_t size)
{
	for (; size >= sizeof(u64); size -= sizeof(u64), a += sizeof(u64), b += sizeof(u64)) {
		u64 saved;

		__builtin_memcpy(&saved, a, sizeof(saved));
		__builtin_memcpy(a, b, sizeof(saved));
		__builtin_memcpy(b, &saved, sizeof(saved));
	}
	while (size--) {
		char saved = a[size];

		a[size] = b[size];
		b[size] = saved;
	}
}

static void sift_down(char *base, size_t root, size_t count, size_t size,
		      int (*compare)(const void *, const void *))
{
	for (size_t child; (child = 2 * root + 1) < count; root = child) {
		if (child + 1 < count &&
		    compare(base + child * size, base + (child + 1) * size) < 0)
			child++;
		if (compare(base + root * size, base + child * size) >= 0)
			return;
		swap_items(base + root * size, base + child * size, size);
	}
}

void sort(void *base, size_t count, size_t size, int (*compare)(const void *, const void *))
{
	for (size_t root = count / 2; root--;)
		sift_down(base, root, count, size, compare);
	while (count-- > 1) {
		swap_items(base, (char *)base + count * size, size);
		sift_down(base, 0, count, size, compare);
	}
}

static void distribute(const u32 *from, u32 *to, size_t count, int shift)
{
	u32 next[256] = { 0 }, start = 0;

	for (size_t i = 0; i < count; i++)
		next[(u8)(from[i] >> shift)]++;
	for (int digit = 0; digit < 256; digit++) {
		start += next[digit];
		next[digit] = start - next[digit];
	}
	for (size_t i = 0; i < count; i++)
		to[next[(u8)(from[i] >> shift)]++] = from[i];
}

void sort_u32(u32 *values, u32 *scratch, size_t count)
{
	for (int shift = 0; shift < 32; shift += 16) {
		distribute(values, scratch, count, shift);
		distribute(scratch, values, count, shift + 8);
	}
}
