#include <lib/function_names.h>
#include <lib/sort.h>
#include <lib/string.h>
#include <lib/text.h>

/* With a hash, a clone's suffix and a file's name, this still fits SYMBOL_NAME_SIZE. */
#define MAX_STEM 660
#define HASH_LENGTH 11
#define MAX_SUFFIX 48
#define MAX_FILE_NAME 64

/* Without what a compiler adds to a copy or a part of a function. As in legoprof/names.py. */
static size_t stem_length(const char *name)
{
	static const char *const suffixes[] = { ".constprop.*", ".isra.*",     ".part.*",
						".llvm.*",	".lto_priv.*", ".specialized.*",
						".__uniq.*",	".cold",       ".cold.*" };

	for (const char *dot = name; (dot = strchr(dot + 1, '.'));)
		for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
			if (glob_match(suffixes[i], dot))
				return dot - name;
	return strlen(name);
}

static u64 stem_hash(const char *name)
{
	u64 hash = 0;

	for (size_t i = 0, length = stem_length(name); i < length; i++)
		hash = (hash ^ hash >> 29 ^ (u8)name[i]) * 0x9e3779b97f4a7c15ULL;
	return hash;
}

static int by_stem_then_object(const void *left, const void *right)
{
	const struct elf_function *a = left, *b = right;

	return COMPARE(a->stem, b->stem)	?:
		       strcmp(a->file, b->file) ?:
						  COMPARE(a->object, b->object);
}

/* A Rust name has its whole path, so its namesakes are copies of one function. */
static bool is_rust(const char *name)
{
	return glob_match("_R*", name) || glob_match("_ZN*17h????????????????E*", name);
}

/* Takes the functions of one stem. A clone is static even if its function is not. */
static void number_duplicates(struct elf_function *first, struct elf_function *end)
{
	bool has_global = !first->file[0];
	const char *previous_file = "";
	u32 copy = 0;

	if (first->object == end[-1].object || is_rust(first->symbol.name))
		return;
	for (struct elf_function *own = first, *next; own < end; own = next) {
		bool has_original = false;

		for (next = own; next < end && next->object == own->object; next++)
			has_original |= !next->symbol.name[stem_length(next->symbol.name)];
		if (!own->file[0] || (has_global && !has_original))
			continue;
		copy = strcmp(own->file, previous_file) ? 1 : copy + 1;
		previous_file = own->file;
		while (own < next)
			own++->copy = copy;
	}
}

/* A name can start a row, and stands between blanks, or between a stack's semicolons. */
static void make_one_word(char *name)
{
	make_printable(name);
	if (strchr("#<>[", *name))
		*name = '?';
	for (; *name; name++)
		if (*name == ' ' || *name == '\t' || *name == ';' || *name == '|' || *name == '\\')
			*name = '?';
}

static size_t room_for_name(const struct elf_function *function)
{
	size_t room = strnlen(function->symbol.name, MAX_STEM + MAX_SUFFIX) + 1;

	return room + (room > MAX_STEM ? HASH_LENGTH : 0) +
	       (function->copy ? MAX_FILE_NAME + strlen("@~4294967295") : 0);
}

static void format_name(char *name, size_t room, const struct elf_function *function)
{
	const char *whole = function->symbol.name, *file = function->file;
	size_t stem = stem_length(whole), kept = min(stem, (size_t)MAX_STEM);

	memcpy(name, whole, kept);
	name[kept] = 0;
	if (kept < stem)
		format_append(name, room, "...%08llx", function->stem >> 32);
	if (whole[stem])
		format_append(name, room, "%.*s", MAX_SUFFIX, whole + stem);
	if (function->copy)
		format_append(name, room, "@%s",
			      file + max(strlen(file), (size_t)MAX_FILE_NAME) - MAX_FILE_NAME);
	if (function->copy > 1)
		format_append(name, room, "~%u", function->copy);
	make_one_word(name);
}

/*
 * Moves the few functions that may share a stem to the front, and returns how many. Sorting them
 * all would show in the profile of a short program. Each function lends 16 bits to a filter.
 */
static size_t gather_possible_duplicates(struct elf_function *functions, size_t count)
{
	struct elf_function *function, *suspects_end = functions;

	for (function = functions; function < functions + count; function++) {
		struct elf_function *word = &functions[(u32)(function->stem >> 24) % count];
		u16 bit = 1 << (function->stem >> 60);

		word->seen_twice |= word->seen & bit;
		word->seen |= bit;
	}
	for (function = functions; function < functions + count; function++)
		function->suspect = functions[(u32)(function->stem >> 24) % count].seen_twice &
				    1 << (function->stem >> 60);
	for (function = functions; function < functions + count; function++) {
		if (function->suspect) {
			struct elf_function other = *suspects_end;

			*suspects_end++ = *function;
			*function = other;
		}
	}
	return suspects_end - functions;
}

size_t function_table_prepare(struct elf_function *functions, size_t count)
{
	size_t size = count * sizeof(struct symbol), suspects;

	for (size_t i = 0; i < count; i++) {
		functions[i].place = i;
		functions[i].stem = stem_hash(functions[i].symbol.name);
	}
	suspects = gather_possible_duplicates(functions, count);
	sort(functions, suspects, sizeof(*functions), by_stem_then_object);
	for (size_t first = 0, end = 1; first < suspects; first = end++) {
		while (end < suspects && functions[end].stem == functions[first].stem)
			end++;
		number_duplicates(functions + first, functions + end);
	}
	for (size_t i = 0; i < count; i++)
		size += room_for_name(&functions[i]);
	return size;
}

void function_table_fill(struct symbol *table, const struct elf_function *functions, size_t count)
{
	char *name = (char *)(table + count);

	for (const struct elf_function *each = functions; each < functions + count; each++) {
		size_t room = room_for_name(each);

		format_name(name, room, each);
		table[each->place] = (struct symbol){ name, each->symbol.start, each->symbol.size };
		name += room;
	}
}
