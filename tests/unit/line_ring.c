/* The ring behind dmesg, held to a list of every line ever added. */
#include "unit.h"

#include <lib/line_ring.h>

static void add(struct line_ring *ring, const char *text)
{
	line_ring_add(ring, text, strlen(text));
}

static void keeps_all_the_newest_lines_that_fit(void **state)
{
	for (int round = 0; round < 200; round++) {
		struct line_ring ring = { .size = 1 + random_below(100) };
		char lines[60][24], text[24];

		ring.bytes = malloc(ring.size);
		for (size_t added = 1; added <= ARRAY_SIZE(lines); added++) {
			char *line = random_text(lines[added - 1], sizeof(text), "abcdefgh");
			size_t oldest = added, room = ring.size;
			u64 position = 0;

			add(&ring, line);
			line[min(strlen(line), ring.size - 1)] = 0;
			while (oldest && strlen(lines[oldest - 1]) < room)
				room -= strlen(lines[--oldest]) + 1;

			assert_int_equal(ring.lines, added);
			assert_int_equal(ring.overwritten, oldest);
			for (size_t i = oldest; i < added; i++) {
				assert_true(line_ring_read(&ring, &position, text, sizeof(text)));
				assert_string_equal(text, lines[i]);
			}
			assert_false(line_ring_read(&ring, &position, text, sizeof(text)));
		}
		free(ring.bytes);
	}
}

static void overtaken_reader_resumes_at_a_whole_line(void **state)
{
	char bytes[12], text[12];
	struct line_ring ring = { .bytes = bytes, .size = sizeof(bytes) };
	u64 position = 0;

	add(&ring, "one");
	assert_true(line_ring_read(&ring, &position, text, sizeof(text)));
	assert_false(line_ring_read(&ring, &position, text, sizeof(text)));
	add(&ring, "two");
	add(&ring, "three");
	add(&ring, "four");
	assert_true(line_ring_read(&ring, &position, text, sizeof(text)));
	assert_string_equal(text, "three");
}

static void short_buffer_cuts_only_its_line(void **state)
{
	char bytes[32], text[4];
	struct line_ring ring = { .bytes = bytes, .size = sizeof(bytes) };
	u64 position = 0;

	add(&ring, "a long line");
	add(&ring, "end");
	assert_true(line_ring_read(&ring, &position, text, sizeof(text)));
	assert_string_equal(text, "a l");
	assert_true(line_ring_read(&ring, &position, text, sizeof(text)));
	assert_string_equal(text, "end");
}

UNIT_MAIN(CASE(keeps_all_the_newest_lines_that_fit), CASE(overtaken_reader_resumes_at_a_whole_line),
	  CASE(short_buffer_cuts_only_its_line))
