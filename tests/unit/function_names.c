/* The names of functions that share one, that are very long, or that hold anything at all. */
#include "unit.h"

#include <lib/function_names.h>
#include <lib/text.h>

#define FUNCTION(address, name, source, place)                                  \
	{                                                                       \
		.symbol = { name, address, 1 }, .file = source, .object = place \
	}

static struct symbol *table_of(struct elf_function *functions, size_t count)
{
	struct symbol *table = malloc(function_table_prepare(functions, count));

	function_table_fill(table, functions, count);
	return table;
}

static void only_namesakes_get_their_files(void **state)
{
	struct elf_function functions[] = {
		FUNCTION(1, "alone", "a.c", 1),
		FUNCTION(2, "alone.cold", "a.c", 1),
		FUNCTION(3, "work", "b.c", 3),
		FUNCTION(4, "work.isra.0", "a.c", 1),
		FUNCTION(5, "work", "b.c", 2),
		FUNCTION(6, "work.cold", "b.c", 3),
		FUNCTION(7, "read", "", 0),
		FUNCTION(8, "read.part.0", "a.c", 1),
		FUNCTION(9, "read", "b.c", 2),
		FUNCTION(10, "_ZN1f17h0123456789abcdefE", "x-cgu.0", 4),
		FUNCTION(11, "_ZN1f17h0123456789abcdefE", "x-cgu.1", 5),
	};
	static const char *const expected[] = { "alone",
						"alone.cold",
						"work@b.c~2",
						"work.isra.0@a.c",
						"work@b.c",
						"work.cold@b.c~2",
						"read",
						"read.part.0",
						"read@b.c",
						"_ZN1f17h0123456789abcdefE",
						"_ZN1f17h0123456789abcdefE" };
	struct symbol *table = table_of(functions, ARRAY_SIZE(functions));

	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_string_equal(table[i].name, expected[i]);
	free(table);
}

static void long_names_stay_apart_and_their_clones_together(void **state)
{
	char names[3][3000];
	struct elf_function functions[] = { FUNCTION(1, names[0], "", 0),
					    FUNCTION(2, names[1], "", 0),
					    FUNCTION(3, names[2], "a.c", 1) };
	struct symbol *table;

	for (int i = 0; i < 3; i++)
		format(names[i], sizeof(names[i]), "f%02000d%s", i % 2, i == 2 ? ".cold" : "");
	table = table_of(functions, 3);
	assert_true(glob_match("f0000*0...????????", table[0].name));
	assert_string_not_equal(table[0].name, table[1].name);
	assert_memory_equal(table[0].name, table[2].name, strlen(table[0].name));
	assert_string_equal(table[2].name + strlen(table[0].name), ".cold");
	free(table);
}

static void any_name_becomes_one_word_that_fits(void **state)
{
	for (int round = 0; round < 300; round++) {
		char name[1200] = "", file[200] = "";
		struct elf_function functions[] = { FUNCTION(1, name, file, 1),
						    FUNCTION(2, name, file, 2) };
		struct symbol *table;

		for (size_t length = 1 + random_below(sizeof(name) - 1); length--;)
			name[length] = 1 + random_below(255);
		for (size_t length = 1 + random_below(sizeof(file) - 1); length--;)
			file[length] = 1 + random_below(255);
		table = table_of(functions, 2);
		assert_null(strpbrk(table[1].name, "\n\r\033\177\t ;|\\"));
		assert_true(glob_match("*~2", table[1].name));
		assert_in_range(strlen(table[1].name), 1, SYMBOL_NAME_SIZE - 1);
		free(table);
	}
}

static void printable_text_keeps_its_letters(void **state)
{
	char text[] = "größe\t日本\n\033[2J\xc2\x9b|\xe2\x80\xa8|\xe2\x80";

	make_printable(text);
	assert_string_equal(text, "größe\t日本?\?[2J?\?|?\?\?|\xe2\x80");
}

UNIT_MAIN(CASE(only_namesakes_get_their_files),
	  CASE(long_names_stay_apart_and_their_clones_together),
	  CASE(any_name_becomes_one_word_that_fits), CASE(printable_text_keeps_its_letters))
