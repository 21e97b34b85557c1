/* Counts equal stacks in a hash table of fixed size, whose keys lie one after another in a pool. */
#include <lego/mm.h>
#include <lib/sort.h>
#include <lib/string.h>

#include "stacks.h"

#define SLOTS 16384
#define MAX_STACKS (SLOTS / 2)
#define POOL_SIZE (1024 * 1024)
#define LARGEST_KEY (sizeof(struct stack_key) + MAX_STACK_DEPTH * sizeof(long))

static struct merged_stack *slots;
static char *pool;
static size_t pool_used;
static u32 nr_stacks;

static size_t key_size(const struct stack_key *key)
{
	return sizeof(*key) + key->depth * sizeof(long);
}

static void *probe_slots(void *wanted, u64 hash)
{
	const struct stack_key *key = wanted;

	for (u32 index = hash >> 32;; index++) {
		struct merged_stack *slot = &slots[index % SLOTS];

		if (!slot->count ||
		    (slot->key->depth == key->depth && !memcmp(slot->key, key, key_size(key))))
			return slot;
	}
}

static struct merged_stack *find_slot(struct stack_key *key)
{
	u64 hash = 0;

	for (size_t word = 0; word < key_size(key) / sizeof(u64); word++)
		hash = (hash ^ hash >> 29 ^ ((const u64 *)key)[word]) * 0x9e3779b97f4a7c15ULL;
	return sim_probe(probe_slots, key, hash);
}

/* The key is built at the end of the pool, which always has room for one more. */
bool profile_merge_add(const struct stack_sample *sample, const struct symbol *functions)
{
	struct stack_key *key = (struct stack_key *)(pool + pool_used);
	struct merged_stack *slot;

	*key = (struct stack_key){ .source = sample->source,
				   .depth = sample->depth,
				   .cut = sample->cut };
	for (int i = 0; i < THREAD_NAME_SIZE - 1 && sample->thread_name[i]; i++)
		key->thread_name[i] = sample->thread_name[i] == ';' ? ':' : sample->thread_name[i];
	for (int i = 0; i < sample->depth; i++)
		key->functions[i] = functions[i].start;
	slot = find_slot(key);
	if (!slot->count) {
		if (nr_stacks == MAX_STACKS || pool_used + key_size(key) + LARGEST_KEY > POOL_SIZE)
			return false;
		slot->key = key;
		pool_used += key_size(key);
		nr_stacks++;
	}
	slot->count++;
	return true;
}

static int by_falling_count(const void *left, const void *right)
{
	const struct merged_stack *a = left, *b = right;

	return COMPARE(b->count, a->count) ?: COMPARE(a->key, b->key);
}

struct merged_stack *profile_merge_rank(enum stack_source source, u32 *count)
{
	struct merged_stack *ranked = kmalloc((nr_stacks + 1) * sizeof(*ranked));

	*count = 0;
	for (u32 i = 0; ranked && i < SLOTS; i++)
		if (slots[i].count && slots[i].key->source == source)
			ranked[(*count)++] = slots[i];
	sort(ranked, *count, sizeof(*ranked), by_falling_count);
	return ranked;
}

void profile_merge_clear(void)
{
	memset(slots, 0, SLOTS * sizeof(*slots));
	pool_used = nr_stacks = 0;
}

bool profile_merge_init(void)
{
	slots = kzalloc(SLOTS * sizeof(*slots));
	pool = kmalloc(POOL_SIZE);
	return slots && pool;
}
