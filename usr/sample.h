/* What the sample programs share. */
#ifndef USR_SAMPLE_H
#define USR_SAMPLE_H

#include <lib/math.h>

#define PAGE_BYTES 4096UL
#define WORDS_PER_PAGE (PAGE_BYTES / sizeof(u64))
#define MAX_THREADS 64
#define PAGE_OUT 21 /* MADV_PAGEOUT, which older headers lack */

/* Prints the message, after the program's name, and exits with status 1. */
__noreturn __printf(1, 2) void die(const char *format, ...);

/* argv[index] as a number such as 100 or 8M, or the default if there are too few arguments. */
u64 number_argument(int argc, char **argv, int index, u64 fallback, const char *usage);

void *map_zeros(size_t size);
void page_out(void *memory, size_t size);
u64 now_ns(void);

/* Writes a command to /prof/kpctl. On Linux, which has no such file, it does nothing. */
void kpctl(const char *command);

#endif
