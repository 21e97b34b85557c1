/* The C library's string functions: ours in the kernel, the host's elsewhere. */
#ifndef LIB_STRING_H
#define LIB_STRING_H

#include <lib/types.h>

#if !__STDC_HOSTED__
void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *a, const void *b, size_t size);
size_t strlen(const char *text);
size_t strnlen(const char *text, size_t limit);
int strcmp(const char *a, const char *b);
int strncmp(const char *a, const char *b, size_t limit);
char *strchr(const char *text, int c);
#else
#include <string.h>
#endif

/* The first such character, or else the text's end. */
static inline const char *find_or_end(const char *text, int c)
{
	return strchr(text, c) ?: text + strlen(text);
}

static inline const char *base_name(const char *path)
{
	while (strchr(path, '/'))
		path = strchr(path, '/') + 1;
	return path;
}

#endif
