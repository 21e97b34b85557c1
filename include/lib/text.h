/* Taking commands apart: words, numbers and name patterns. */
#ifndef LIB_TEXT_H
#define LIB_TEXT_H

#include <lib/types.h>

#define SPLIT_TOO_MANY_WORDS (-1)
#define SPLIT_OPEN_QUOTE (-2)

/*
 * Splits line in place, with sh's quoting: '...', "..." and backslash. An unquoted '>' is a word
 * of its own, and is the pointer split_redirect. Returns the number of words, or SPLIT_*.
 */
int split_words(char *line, const char **words, int max_words);
extern const char split_redirect[];

/* The reverse of split_words. False if the buffer is too small. */
bool join_words(char *buffer, size_t size, int count, const char *const *words);

/* Decimal, or hex after 0x; K, M and G multiply by powers of 1024. False on junk or overflow. */
bool parse_number(const char *text, u64 *value);

/* Numbers separated by commas. Returns how many, or -1 on junk or more than max_values. */
int parse_number_list(const char *text, u64 *values, int max_values);

/* As parse_number_list, and also -1 if one is out of range, or comes twice. */
int parse_number_set(const char *text, u64 *values, int max_values, u64 low, u64 high);

/* Walks through text that need not end in a NUL. Set `rest` and `left`; zero the others. */
struct lines {
	const char *rest;
	size_t left;
	const char *line; /* without its LF or CRLF */
	int length;
};

/* False at the end. A line longer than max_length comes in pieces. */
bool next_line(struct lines *lines, int max_length);

#define LINES_OF(text, size) ((struct lines){ .rest = (text), .left = (size) })
#define WHOLE_LINES 0x7fffffff

/* '*' matches any run of characters and '?' any one. */
bool glob_match(const char *pattern, const char *text);

/* Puts '?' in place of what could end a line or steer a terminal: in ASCII, or in UTF-8. */
void make_printable(char *text);

#endif
