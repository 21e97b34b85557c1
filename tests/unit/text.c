/* Words, numbers and patterns, held to the host's sh, printf and fnmatch. */
#include "unit.h"

#include <fnmatch.h>

#include <lib/text.h>

/* Both sides spell a line's words as <one><two>, or as ! if a quote is left open. */
static void spell_words(char *spelt, const char *text)
{
	char *line = strdup(text);
	const char *words[16];
	int count = split_words(line, words, ARRAY_SIZE(words));

	for (int i = 0; i < count; i++)
		spelt += sprintf(spelt, "<%s>", words[i]);
	strcpy(spelt, count == SPLIT_OPEN_QUOTE ? "!\n" : "\n");
	free(line);
}

static void splitting_matches_the_shell(void **state)
{
	static const char script[] =
		"printf '%s' \"$LINES_TO_SPLIT\" | while IFS= read -r line; do "
		"command eval \"printf '<%s>' $line\" 2>/dev/null || printf !; "
		"echo; done";
	static char lines[3000][16], all[sizeof(lines) + 1];
	char *end = all, ours[64], shells[64];
	FILE *shell;

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		/* To the shell, a last backslash would ask for another line. */
		strcat(random_text(lines[i], sizeof(lines[i]) - 1, "ab  \t'\"\\"), "z");
		end = stpcpy(stpcpy(end, lines[i]), "\n");
	}
	setenv("LINES_TO_SPLIT", all, 1);
	shell = popen(script, "r");
	assert_non_null(shell);
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		spell_words(ours, lines[i]);
		assert_non_null(fgets(shells, sizeof(shells), shell));
		assert_string_equal(ours, shells);
	}
	assert_int_equal(pclose(shell), 0);
}

static void only_a_bare_arrow_redirects(void **state)
{
	char line[] = "echo '>' \\> a>>/prof/kpctl >\r\n";
	const char *const expected[] = { "echo", ">", ">", "a", ">", ">", "/prof/kpctl", ">" };
	const char *words[ARRAY_SIZE(expected)];

	assert_int_equal(split_words(line, words, ARRAY_SIZE(words)), ARRAY_SIZE(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		assert_string_equal(words[i], expected[i]);
		assert_int_equal(words[i] == split_redirect, i == 4 || i == 5 || i == 7);
	}
}

static void word_limit(void **state)
{
	char fits[] = " a b ", over[] = "a b c", arrow[] = "a b>", blank[] = " \t";
	const char *words[2];

	assert_int_equal(split_words(fits, words, 2), 2);
	assert_int_equal(split_words(over, words, 2), SPLIT_TOO_MANY_WORDS);
	assert_int_equal(split_words(arrow, words, 2), SPLIT_TOO_MANY_WORDS);
	assert_int_equal(split_words(blank, words, 0), 0);
}

static void split_undoes_join(void **state)
{
	for (int round = 0; round < 10000; round++) {
		char texts[5][6], line[80], *tight;
		const char *words[5], *again[5];
		int count = random_below(6);
		size_t length;

		for (int i = 0; i < count; i++) {
			random_text(texts[i], sizeof(texts[i]), "a \t\n'\"\\>$\xff");
			words[i] = random_below(8) ? texts[i] : split_redirect;
		}
		assert_true(join_words(line, sizeof(line), count, words));
		length = strlen(line);
		tight = malloc(length + 1);
		assert_false(join_words(tight + 1, length, count, words));
		assert_true(join_words(tight, length + 1, count, words));

		assert_int_equal(split_words(tight, again, count), count);
		for (int i = 0; i < count; i++) {
			assert_string_equal(again[i], words[i]);
			assert_int_equal(again[i] == split_redirect, words[i] == split_redirect);
		}
		free(tight);
	}
}

static void numbers_read_back_or_overflow(void **state)
{
	static const char *const spellings[] = { "%llu%s", "0%llu%s", "0x%llx%s", "0X%llX%s" };
	static const char *const suffixes[] = { "", "", "k", "K", "m", "M", "g", "G" };

	for (int round = 0; round < 20000; round++) {
		u64 value = random_magnitude(), suffix = random_below(ARRAY_SIZE(suffixes)), read;
		unsigned int shift = suffix / 2 * 10;
		bool fits = value <= U64_MAX >> shift;
		char text[32];

		sprintf(text, random_of(spellings), value, suffixes[suffix]);
		assert_int_equal(parse_number(text, &read), fits);
		if (fits)
			assert_int_equal(read, value << shift);
	}
}

static void junk_is_no_number(void **state)
{
	static const char *const junk[] = { "",
					    "-1",
					    "+1",
					    " 1",
					    "1 ",
					    "0x",
					    "k",
					    "1kk",
					    "1a",
					    "1.5",
					    "1,2",
					    "1,",
					    "18446744073709551616",
					    "0x10000000000000000" };
	u64 value = 7;

	for (size_t i = 0; i < ARRAY_SIZE(junk); i++)
		if (parse_number(junk[i], &value))
			fail_msg("\"%s\" was read as %llu", junk[i], value);
	assert_true(parse_number("18446744073709551615", &value));
	assert_int_equal(value, U64_MAX);
}

static void number_lists(void **state)
{
	u64 values[3];

	assert_int_equal(parse_number_list("32,4k,0x10", values, 3), 3);
	assert_memory_equal(values, ((u64[]){ 32, 4096, 16 }), sizeof(values));
	assert_int_equal(parse_number_list("1,2,3,4", values, 3), -1);
	assert_int_equal(parse_number_list("1,,2", values, 3), -1);
	assert_int_equal(parse_number_list("1,2,", values, 3), -1);
}

static void patterns_match_fnmatch(void **state)
{
	for (int round = 0; round < 50000; round++) {
		char pattern[8], text[10];

		random_text(pattern, sizeof(pattern), "aab*?");
		random_text(text, sizeof(text), "aaab*");
		if (glob_match(pattern, text) != !fnmatch(pattern, text, 0))
			fail_msg("\"%s\" on \"%s\"", pattern, text);
	}
}

static void lines_end_at_line_ends_or_the_limit(void **state)
{
	static const char text[] = "one\r\n\nfour\nseventy\nend!";
	struct lines lines = LINES_OF(text, sizeof(text) - 2);
	char joined[64] = "";

	while (next_line(&lines, 4))
		sprintf(joined + strlen(joined), "%.*s|", lines.length, lines.line);
	assert_string_equal(joined, "one||four|seve|nty|end|");
}

static void a_set_is_in_range_and_has_no_number_twice(void **state)
{
	u64 values[3];

	assert_int_equal(parse_number_set("4,1K,2", values, 3, 2, 1024), 3);
	assert_int_equal(values[1], 1024);
	assert_int_equal(parse_number_set("4,1", values, 3, 2, 1024), -1);
	assert_int_equal(parse_number_set("1025", values, 3, 2, 1024), -1);
	assert_int_equal(parse_number_set("1K,4,1024", values, 3, 2, 1024), -1);
	assert_int_equal(parse_number_set("", values, 3, 0, 1024), -1);
}

UNIT_MAIN(CASE(a_set_is_in_range_and_has_no_number_twice),
	  CASE(lines_end_at_line_ends_or_the_limit), CASE(splitting_matches_the_shell),
	  CASE(only_a_bare_arrow_redirects), CASE(word_limit), CASE(split_undoes_join),
	  CASE(numbers_read_back_or_overflow), CASE(junk_is_no_number), CASE(number_lists),
	  CASE(patterns_match_fnmatch))
