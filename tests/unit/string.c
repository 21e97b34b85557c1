/* The kernel's string functions, compiled here under other names and held to the host's. */
#include "unit.h"

#include <lib/sort.h>

#include <lib/string.h>

#define memcpy our_memcpy
#define memmove our_memmove
#define memset our_memset
#define memcmp our_memcmp
#define strlen our_strlen
#define strnlen our_strnlen
#define strcmp our_strcmp
#define strncmp our_strncmp
#undef strchr
#define strchr our_strchr
#define __KERNEL__
#include "../../lib/string.c"
#undef memcpy
#undef memmove
#undef memset
#undef memcmp
#undef strlen
#undef strnlen
#undef strcmp
#undef strncmp
#undef strchr

#define assert_same_sign(a, b) assert_int_equal(COMPARE(a, 0), COMPARE(b, 0))

/* Sizes to 600 take the block, word and byte loops, at every alignment. */
#define LONGEST 600

static u8 ours[3 * LONGEST], hosts[3 * LONGEST];

static void fill_both(void)
{
	for (size_t i = 0; i < sizeof(ours); i++)
		ours[i] = hosts[i] = random_u64();
}

static void copies_and_fills_touch_just_their_bytes(void **state)
{
	for (size_t size = 0; size < LONGEST; size++) {
		size_t to = random_below(16), from = 2 * LONGEST - random_below(16);
		int byte = random_u64();

		fill_both();
		assert_ptr_equal(our_memcpy(ours + to, ours + from, size), ours + to);
		memcpy(hosts + to, hosts + from, size);
		assert_ptr_equal(our_memset(ours + from, byte, size), ours + from);
		memset(hosts + from, byte, size);
		assert_memory_equal(ours, hosts, sizeof(ours));
	}
}

static void moves_may_overlap_either_way(void **state)
{
	for (int round = 0; round < 2000; round++) {
		size_t size = random_below(LONGEST), spread = round % 2 ? 10 : LONGEST;
		size_t to = random_below(spread), from = random_below(spread);

		fill_both();
		assert_ptr_equal(our_memmove(ours + to, ours + from, size), ours + to);
		memmove(hosts + to, hosts + from, size);
		assert_memory_equal(ours, hosts, sizeof(ours));
	}
}

static void first_differing_byte_decides(void **state)
{
	for (int round = 0; round < 2000; round++) {
		size_t at = random_below(8), size = random_below(40);

		fill_both();
		for (int i = 0; i < 2; i++)
			ours[random_below(48)] = random_u64();
		assert_same_sign(our_memcmp(ours + at, hosts + at, size),
				 memcmp(ours + at, hosts + at, size));
	}
}

static void strings_match_the_hosts(void **state)
{
	for (int round = 0; round < 20000; round++) {
		char text[6], *a = strdup(random_text(text, sizeof(text), "aab\xe9"));
		char *b = strdup(random_text(text, sizeof(text), "aab\xe9"));
		size_t limit = random_below(8);
		int c = (u8)random_of("abc\xe9");

		assert_int_equal(our_strlen(a), strlen(a));
		assert_int_equal(our_strnlen(a, limit), strnlen(a, limit));
		assert_same_sign(our_strcmp(a, b), strcmp(a, b));
		assert_same_sign(our_strncmp(a, b, limit), strncmp(a, b, limit));
		assert_ptr_equal(our_strchr(a, c), strchr(a, c));
		free(a);
		free(b);
	}
}

UNIT_MAIN(CASE(copies_and_fills_touch_just_their_bytes), CASE(moves_may_overlap_either_way),
	  CASE(first_differing_byte_decides), CASE(strings_match_the_hosts))
