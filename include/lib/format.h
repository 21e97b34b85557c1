/*
 * A printf formatter: flags "-0+ #", width and precision (also "*"), sizes hh h l ll z, and
 * conversions d i u x X o c s p %. "%pS" prints name+0xoffset/0xsize, and "%ps" the name alone.
 */
#ifndef LIB_FORMAT_H
#define LIB_FORMAT_H

#include <lib/types.h>
#include <stdarg.h>

/* No name is longer, so that one always fits a log line whole. */
#define SYMBOL_NAME_SIZE 800

struct symbol {
	const char *name;
	unsigned long start;
	unsigned long size;
};

/* Serves %pS and %ps. Without it, or where it finds nothing, they print the address. */
extern bool (*format_symbol_lookup)(unsigned long address, struct symbol *symbol);

/* As vsnprintf and snprintf: they return the length that the whole text would have. */
__printf(3, 0) size_t format_va(char *buffer, size_t size, const char *fmt, va_list args);
__printf(3, 4) size_t format(char *buffer, size_t size, const char *fmt, ...);

/* Adds to the string in buffer, as far as it fits. */
__printf(3, 4) void format_append(char *buffer, size_t size, const char *fmt, ...);

#endif
