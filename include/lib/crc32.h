/* The CRC-32 of Ethernet, zlib and InfiniBand. */
#ifndef LIB_CRC32_H
#define LIB_CRC32_H

#include <lib/types.h>

/* Call once before crc32_add. */
void crc32_init(void);

/* Start from 0, and pass each result on to the next piece. */
u32 crc32_add(u32 crc, const void *bytes, size_t size);

#endif
