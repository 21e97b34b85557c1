/* Little-endian fields at any offset, as firmware and boot loaders lay them out. */
#ifndef LIB_UNALIGNED_H
#define LIB_UNALIGNED_H

#include <lib/types.h>

#define FIELD(type, bytes, offset) \
	(((const struct { type value; } __packed *)((bytes) + (offset)))->value)

#endif
