/* String functions for the kernel. Copies go by words: QEMU runs `rep movsb` a byte at a time. */
#include <lib/string.h>

typedef u64 __aligned(1) unaligned_word;

/*
 * Eight loads, then eight stores. When the two pages share an entry of QEMU's direct-mapped TLB,
 * each change between them is slow, and a word-by-word copy would take three times as long.
 */
static __always_inline void copy_line(unaligned_word *to, const unaligned_word *from)
{
	u64 a = from[0], b = from[1], c = from[2], d = from[3];
	u64 e = from[4], f = from[5], g = from[6], h = from[7];

	barrier();
	to[0] = a, to[1] = b, to[2] = c, to[3] = d;
	to[4] = e, to[5] = f, to[6] = g, to[7] = h;
	barrier();
}

/* The barriers keep the compiler from turning these loops back into calls to themselves. */
void *memcpy(void *to, const void *from, size_t size)
{
	char *out = to;
	const char *in = from;

	for (; size >= 256; size -= 256, out += 256, in += 256) {
#pragma GCC unroll 4
		for (int i = 0; i < 256; i += 64)
			copy_line((unaligned_word *)(out + i), (const unaligned_word *)(in + i));
	}
	for (; size >= 8; size -= 8, out += 8, in += 8) {
		*(unaligned_word *)out = *(const unaligned_word *)in;
		barrier();
	}
	while (size--) {
		*out++ = *in++;
		barrier();
	}
	return to;
}

void *memmove(void *to, const void *from, size_t size)
{
	if ((size_t)((char *)to - (const char *)from) >= size)
		return memcpy(to, from, size);
	for (; size >= 8; size -= 8) {
		*(unaligned_word *)((char *)to + size - 8) =
			*(const unaligned_word *)((const char *)from + size - 8);
		barrier();
	}
	while (size--) {
		((char *)to)[size] = ((const char *)from)[size];
		barrier();
	}
	return to;
}

void *memset(void *to, int byte, size_t size)
{
	u64 word = (u8)byte * 0x0101010101010101ULL;
	char *out = to;

	for (; size >= 256; size -= 256, out += 256) {
#pragma GCC unroll 32
		for (int i = 0; i < 32; i++) {
			((unaligned_word *)out)[i] = word;
			barrier();
		}
	}
	for (; size >= 8; size -= 8, out += 8) {
		*(unaligned_word *)out = word;
		barrier();
	}
	while (size--) {
		*out++ = byte;
		barrier();
	}
	return to;
}

int memcmp(const void *a, const void *b, size_t size)
{
	const u8 *left = a, *right = b;

	for (; size >= 8; size -= 8, left += 8, right += 8)
		if (*(const unaligned_word *)left != *(const unaligned_word *)right)
			break;
	for (; size; size--, left++, right++)
		if (*left != *right)
			return *left - *right;
	return 0;
}

size_t strnlen(const char *text, size_t limit)
{
	size_t length = 0;

	while (length < limit && text[length])
		length++;
	return length;
}

size_t strlen(const char *text)
{
	return strnlen(text, ~0UL);
}

int strncmp(const char *a, const char *b, size_t limit)
{
	for (; limit; limit--, a++, b++)
		if (*a != *b || !*a)
			return (u8)*a - (u8)*b;
	return 0;
}

int strcmp(const char *a, const char *b)
{
	return strncmp(a, b, ~0UL);
}

char *strchr(const char *text, int c)
{
	for (; *text != (char)c; text++)
		if (!*text)
			return NULL;
	return (char *)text;
}
