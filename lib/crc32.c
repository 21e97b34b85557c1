/* Slicing by eight: tables[n] holds the CRC of a byte followed by n zeros. */
#include <lib/big_endian.h>
#include <lib/crc32.h>

#define REFLECTED_POLYNOMIAL 0xedb88320

static u32 tables[8][256];

void crc32_init(void)
{
	for (u32 byte = 0; byte < 256; byte++) {
		u32 crc = byte;

		for (int zeros = 0; zeros < 8; zeros++) {
			for (int bit = 0; bit < 8; bit++)
				crc = crc >> 1 ^ (crc & 1 ? REFLECTED_POLYNOMIAL : 0);
			tables[zeros][byte] = crc;
		}
	}
}

static __always_inline u32 add_word(u32 crc, const u8 *at)
{
	u64 word = *(const loose_u64 *)at ^ crc;

	return tables[7][(u8)word] ^ tables[6][(u8)(word >> 8)] ^ tables[5][(u8)(word >> 16)] ^
	       tables[4][(u8)(word >> 24)] ^ tables[3][(u8)(word >> 32)] ^
	       tables[2][(u8)(word >> 40)] ^ tables[1][(u8)(word >> 48)] ^ tables[0][word >> 56];
}

u32 crc32_add(u32 crc, const void *bytes, size_t size)
{
	const u8 *at = bytes;

	crc = ~crc;
	for (; size >= 32; size -= 32, at += 32)
		crc = add_word(add_word(add_word(add_word(crc, at), at + 8), at + 16), at + 24);
	for (; size >= 8; size -= 8, at += 8)
		crc = add_word(crc, at);
	while (size--)
		crc = crc >> 8 ^ tables[0][(u8)(crc ^ *at++)];
	return ~crc;
}
