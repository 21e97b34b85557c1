#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support.h"

struct table_entry {
	u64 first, second;
	void *value;
};

void die(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	fputs("the exact profile: ", stderr);
	vfprintf(stderr, fmt, args);
	fputc('\n', stderr);
	va_end(args);
	_exit(1);
}

static void *checked(void *memory)
{
	if (!memory)
		die("the host is out of memory");
	return memory;
}

void *allocate(size_t size)
{
	return checked(calloc(1, size ?: 1));
}

void *enlarge(void *old, size_t old_size, size_t size)
{
	char *memory = checked(realloc(old, size));

	memset(memory + old_size, 0, size - old_size);
	return memory;
}

void list_add(struct list *list, void *item)
{
	if (list->count == list->room) {
		list->room = 2 * list->room + 16;
		list->items =
			enlarge(list->items, list->count * sizeof(item), list->room * sizeof(item));
	}
	list->items[list->count++] = item;
}

static struct table_entry *find(const struct table *table, u64 first, u64 second)
{
	u64 at = (first * 0x9e3779b97f4a7c15ULL + second) * 0xd6e8feb86659fd93ULL >> 32;

	for (;; at++) {
		struct table_entry *entry = &table->entries[at & (table->room - 1)];

		if (!entry->first || (entry->first == first && entry->second == second))
			return entry;
	}
}

static void grow(struct table *table)
{
	struct table old = *table;

	/* Entries that were emptied go, so that the table follows what is alive. */
	table->count = 0;
	for (size_t i = 0; i < old.room; i++)
		table->count += !!old.entries[i].value;
	table->room = 4 * table->count < old.room ? old.room : 2 * old.room ?: 64;
	table->entries = allocate(table->room * sizeof(*table->entries));
	for (size_t i = 0; i < old.room; i++)
		if (old.entries[i].value)
			*find(table, old.entries[i].first, old.entries[i].second) = old.entries[i];
	free(old.entries);
}

void **table_slot(struct table *table, u64 first, u64 second)
{
	struct table_entry *entry;

	if (2 * table->count >= table->room)
		grow(table);
	entry = find(table, first, second);
	if (!entry->first) {
		*entry = (struct table_entry){ first, second, NULL };
		table->count++;
	}
	return &entry->value;
}

void *table_get(const struct table *table, u64 first, u64 second)
{
	return table->room ? find(table, first, second)->value : NULL;
}
