#include <lib/sort.h>
#include <lib/string.h>
#include <lib/tally.h>

#define MAX_PROBES 64U

void tally_add(struct tally *tally, u64 key, u64 count)
{
	u32 index = key * 0x9e3779b97f4a7c15ULL >> 32;

	for (u32 probes = min(tally->capacity, MAX_PROBES); probes; probes--, index++) {
		struct tally_entry *entry = &tally->entries[index & (tally->capacity - 1)];

		if (!entry->count || entry->key == key) {
			/* The key goes first, for readers on other CPUs. */
			WRITE_ONCE(entry->key, key);
			WRITE_ONCE(entry->count, entry->count + count);
			return;
		}
	}
	tally->lost += count;
}

void tally_clear(struct tally *tally)
{
	memset(tally->entries, 0, tally->capacity * sizeof(*tally->entries));
	tally->lost = 0;
}

static int by_falling_count(const void *left, const void *right)
{
	const struct tally_entry *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: COMPARE(a->key, b->key);
}

u32 tally_rank(struct tally *tally)
{
	u32 used = 0;

	for (u32 i = 0; i < tally->capacity; i++)
		if (tally->entries[i].count)
			tally->entries[used++] = tally->entries[i];
	sort(tally->entries, used, sizeof(*tally->entries), by_falling_count);
	return used;
}
