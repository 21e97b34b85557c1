/* The formatter, held to the host's snprintf. */
#include "unit.h"

#include <lib/format.h>

/* The buffers have the very size given, so that ASan sees a byte too many. */
static __printf(2, 3) void check(size_t size, const char *fmt, ...)
{
	char *ours = size ? malloc(size) : NULL, *hosts = size ? malloc(size) : NULL;
	va_list args;
	size_t length;

	va_start(args, fmt);
	length = format_va(ours, size, fmt, args);
	va_end(args);
	va_start(args, fmt);
	if (length != (size_t)vsnprintf(hosts, size, fmt, args) || (size && strcmp(ours, hosts)))
		fail_msg("\"%s\" in %zu bytes gives \"%s\" (%zu), not \"%s\"", fmt, size,
			 ours ?: "", length, hosts ?: "");
	va_end(args);
	free(ours);
	free(hosts);
}

static void random_format(char *fmt, const char *flags, bool precision, const char *ending)
{
	char chosen[5];

	fmt += sprintf(fmt, "<%%%s", random_text(chosen, sizeof(chosen), flags));
	if (random_below(2))
		fmt += sprintf(fmt, "%llu", 1 + random_below(30));
	if (precision && random_below(2))
		fmt += sprintf(fmt, ".%.0llu", random_below(26));
	sprintf(fmt, "%s>%%%%", ending);
}

static void integers_match_snprintf(void **state)
{
	static const char *const sizes[] = { "hh", "h", "", "l", "ll", "z" };
	static const u64 edges[] = { 0, 1, 0x80, 0x8000, 1U << 31, U32_MAX, 1ULL << 63, U64_MAX };

	for (int round = 0; round < 50000; round++) {
		u64 value = random_below(4) ? random_magnitude() : random_of(edges);
		const char *size = random_of(sizes);
		char conversion = "diuxXo"[random_below(6)], ending[4], fmt[32];

		if (random_below(2))
			value = -value;
		sprintf(ending, "%s%c", size, conversion);
		random_format(fmt, strchr("xXo", conversion) ? "-0+ #" : "-0+ ", true, ending);
		if (*size == 'l' || *size == 'z')
			check(random_below(48), fmt, value);
		else
			check(random_below(48), fmt, (int)value);
	}
}

static void text_matches_snprintf(void **state)
{
	for (int round = 0; round < 10000; round++) {
		char fmt[32], text[32];

		random_format(fmt, "-", true, "s");
		check(random_below(48), fmt, random_text(text, sizeof(text), "ab %\\\xc3\xa9"));
		random_format(fmt, "-", false, "c");
		check(random_below(48), fmt, (int)random_below(256));
	}
}

static void stars_take_their_arguments_in_order(void **state)
{
	for (int width = -12; width <= 12; width++)
		for (int precision = -2; precision <= 12; precision++)
			check(100, "%*.*d|%*.*s|%0*llx|%c", width, precision, -42, width, precision,
			      "profile", width, 0xabcULL, '!');
}

static void precision_bounds_the_read(void **state)
{
	const char unterminated[3] = { 'a', 'b', 'c' };
	char text[8];

	format(text, sizeof(text), "%.3s", unterminated);
	assert_string_equal(text, "abc");
}

static bool lookup(unsigned long address, struct symbol *symbol)
{
	*symbol = (struct symbol){ "flush_tlb", 0x1000, 0x80 };
	return address - symbol->start < symbol->size;
}

static void pointers_and_symbols(void **state)
{
	void *inside = (void *)0x101c, *outside = (void *)0x1080;
	char text[80];

	format(text, sizeof(text), "%p %pS", inside, inside);
	assert_string_equal(text, "0x101c 0x101c");
	format_symbol_lookup = lookup;
	format(text, sizeof(text), "%p %pS [%-11ps] %pS", inside, inside, inside, outside);
	assert_string_equal(text, "0x101c flush_tlb+0x1c/0x80 [flush_tlb  ] 0x1080");
}

static void faulty_calls_stay_in_bounds(void **state)
{
	static const char *const cut_short[] = { "a%", "a%-", "a%08", "a%.", "a%ll" };
	const char *volatile nothing = NULL;
	char text[16];

	for (size_t i = 0; i < ARRAY_SIZE(cut_short); i++) {
		assert_int_equal(format(text, sizeof(text), cut_short[i], 0), 1);
		assert_string_equal(text, "a");
	}
	format(text, sizeof(text), "%s", nothing);
	assert_string_equal(text, "(null)");
}

static void append_adds_what_fits(void **state)
{
	char text[8] = "";

	format_append(text, sizeof(text), "%d,", 123);
	format_append(text, sizeof(text), "%d", 45678);
	assert_string_equal(text, "123,456");
	format_append(text, sizeof(text), "more");
	assert_string_equal(text, "123,456");
}

UNIT_MAIN(CASE(integers_match_snprintf), CASE(text_matches_snprintf),
	  CASE(stars_take_their_arguments_in_order), CASE(precision_bounds_the_read),
	  CASE(pointers_and_symbols), CASE(faulty_calls_stay_in_bounds),
	  CASE(append_adds_what_fits))
