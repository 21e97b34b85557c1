/* A first-fit allocator in one piece of memory. Only commands allocate, so it need not be fast. */
#include <lego/kit.h>
#include <lego/mutex.h>
#include <lib/string.h>

/* Sizes count in blocks, and include this one. */
struct block {
	size_t size;
	bool used;
} __aligned(PORT_CACHE_LINE);

static struct block *first, *end;
static DEFINE_MUTEX(arena_mutex);

void profile_arena_init(void *memory, size_t size)
{
	size_t skipped = -(unsigned long)memory % sizeof(struct block);

	first = end = NULL;
	if (size < skipped + sizeof(struct block))
		return;
	first = (struct block *)((char *)memory + skipped);
	*first = (struct block){ (size - skipped) / sizeof(struct block), false };
	end = first + first->size;
}

static struct block *take(size_t wanted)
{
	for (struct block *block = first; block != end; block += block->size) {
		if (block->used)
			continue;
		while (block + block->size != end && !block[block->size].used)
			block->size += block[block->size].size;
		if (block->size < wanted)
			continue;
		if (block->size > wanted)
			block[wanted] = (struct block){ block->size - wanted, false };
		*block = (struct block){ wanted, true };
		return block;
	}
	return NULL;
}

void *profile_arena_alloc(size_t size)
{
	struct block *block;

	mutex_lock(&arena_mutex);
	block = take(1 + size / sizeof(*block) + !!(size % sizeof(*block)));
	mutex_unlock(&arena_mutex);
	return block ? memset(block + 1, 0, size) : NULL;
}

void profile_arena_free(void *memory)
{
	if (!memory)
		return;
	mutex_lock(&arena_mutex);
	((struct block *)memory)[-1].used = false;
	mutex_unlock(&arena_mutex);
}
