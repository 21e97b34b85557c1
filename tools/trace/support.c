#include <stdarg.h>

#include <lib/math.h>

#include "support.h"

void fatal(const char *fmt, ...)
{
	char text[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	fputs("{\"error\": ", stderr);
	json_string(stderr, text);
	fputs("}\n", stderr);
	exit(2);
}

static void *checked(void *memory)
{
	if (!memory)
		fatal("out of memory for the trace; with --flush-period, give a shorter one");
	return memory;
}

void *resize(void *memory, size_t size)
{
	return checked(realloc(memory, size));
}

void *zeroed(size_t size)
{
	return checked(calloc(1, size));
}

static struct map_slot *find_slot(const struct map *map, u64 key)
{
	u64 state = key;

	for (size_t at = random_next(&state);; at++) {
		struct map_slot *slot = &map->slots[at & (map->capacity - 1)];

		if (!slot->value || slot->key == key)
			return slot;
	}
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = max(2 * old.capacity, (size_t)64);
	map->slots = zeroed(map->capacity * sizeof(*map->slots));
	map_for_each(slot, &old) * find_slot(map, slot->key) = *slot;
	free(old.slots);
}

void *map_get(struct map *map, u64 key, size_t value_size)
{
	struct map_slot *slot;

	if (2 * map->count >= map->capacity)
		grow(map);
	slot = find_slot(map, key);
	if (!slot->value) {
		*slot = (struct map_slot){ key, zeroed(value_size) };
		map->count++;
	}
	return slot->value;
}

/* The bytes of the character at `text`, or 0 if it is not well-formed. */
static int utf8_length(const u8 *text)
{
	static const u32 smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	int length = text[0] >= 0xf8 ? 0 : text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
	u32 code = text[0] & 0x7f >> length;

	if (text[0] < 0xc0)
		return text[0] < 0x80;
	for (int i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	return code < smallest[length] || code > 0x10ffff || code >> 11 == 0xd800 >> 11 ? 0 :
											  length;
}

void json_string(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	while (*text) {
		int length = (u8)*text < ' ' ? 0 : utf8_length((const u8 *)text);

		if (*text == '"' || *text == '\\')
			putc_unlocked('\\', out);
		if (!length) {
			putc_unlocked('?', out);
			text++;
		}
		while (length--)
			putc_unlocked(*text++, out);
	}
	putc_unlocked('"', out);
}
