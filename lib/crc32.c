/* Slicing by eight: tables[n] holds the CRC of a byte followed by n zeros. */
#include <lib/big_endian.h>
#include <lib/crc32.h>

#define REFLECTED_POLYNOMIAL 0xedb88320
#define CARRY_WORDS 5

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

static __always_inline u32 add_word(u32 crc, u64 word)
{
	word ^= crc;
	return tables[7][(u8)word] ^ tables[6][(u8)(word >> 8)] ^ tables[5][(u8)(word >> 16)] ^
	       tables[4][(u8)(word >> 24)] ^ tables[3][(u8)(word >> 32)] ^
	       tables[2][(u8)(word >> 40)] ^ tables[1][(u8)(word >> 48)] ^ tables[0][word >> 56];
}

/*
 * An emulator's loads are dear and its shifts are cheap. x^300 + x^155 + x^117 + x^89 + 1 is a
 * multiple of the polynomial, so clearing a bit and flipping those 145, 183, 211 and 300 places on
 * keeps the CRC. That pushes all the words, with no table, into the last five.
 */
static u32 add_many_words(u32 crc, const loose_u64 *words, size_t count)
{
	u64 carry0 = crc, carry1 = 0, carry2 = 0, carry3 = 0, carry4 = 0;

#pragma GCC unroll 5
	for (; count > CARRY_WORDS; count--) {
		u64 word = *words++ ^ carry0;

		carry0 = carry1;
		carry1 = carry2 ^ word << 17 ^ word << 55;
		carry2 = carry3 ^ word >> 47 ^ word >> 9 ^ word << 19;
		carry3 = carry4 ^ word >> 45 ^ word << 44;
		carry4 = word >> 20;
	}
	crc = add_word(0, words[0] ^ carry0);
	crc = add_word(crc, words[1] ^ carry1);
	crc = add_word(crc, words[2] ^ carry2);
	crc = add_word(crc, words[3] ^ carry3);
	return add_word(crc, words[4] ^ carry4);
}

u32 crc32_add(u32 crc, const void *bytes, size_t size)
{
	const u8 *at = bytes;

	crc = ~crc;
	if (size / 8 >= CARRY_WORDS) {
		crc = add_many_words(crc, bytes, size / 8);
		at += size - size % 8;
		size %= 8;
	}
	for (; size >= 8; size -= 8, at += 8)
		crc = add_word(crc, *(const loose_u64 *)at);
	while (size--)
		crc = crc >> 8 ^ tables[0][(u8)(crc ^ *at++)];
	return ~crc;
}
