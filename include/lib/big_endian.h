/* Numbers in network byte order, at any alignment, on a little-endian machine. */
#ifndef LIB_BIG_ENDIAN_H
#define LIB_BIG_ENDIAN_H

#include <lib/types.h>

#define DEFINE_BIG_ENDIAN(bits)                                                \
	typedef u##bits __aligned(1) __attribute__((may_alias)) loose_u##bits; \
	static __always_inline u##bits get_be##bits(const u8 *at)              \
	{                                                                      \
		return __builtin_bswap##bits(*(const loose_u##bits *)at);      \
	}                                                                      \
	static __always_inline void put_be##bits(u8 *at, u##bits value)        \
	{                                                                      \
		*(loose_u##bits *)at = __builtin_bswap##bits(value);           \
	}

DEFINE_BIG_ENDIAN(16)
DEFINE_BIG_ENDIAN(32)
DEFINE_BIG_ENDIAN(64)

#endif
