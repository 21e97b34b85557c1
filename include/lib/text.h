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

/* '*' matches any run of characters and '?' any one. */
bool glob_match(const char *pattern, const char *text);

#endif
