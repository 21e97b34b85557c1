#include <lego/mm.h>
#include <lib/string.h>

#include "../fs/fs.h"
#include "../pcache/pcache_profile.h"
#include "../proc/programs.h"
#include "vma.h"

/* It makes a stack overflow fault. */
#define GAP_BELOW_STACK (128UL << 20)
#define FIRST_RANGES 32
#define MOST_NEW_RANGES 2
#define NAMED_SPACES 16

bool vma_range_is_free(const struct address_space *space, unsigned long start, unsigned long end)
{
	const struct range *vma = range_from(&space->vmas, start);

	return !vma || vma->start >= end;
}

bool vma_range_is_mapped(const struct address_space *space, unsigned long start, unsigned long end,
			 unsigned int without_flags)
{
	for (const struct range *vma; start < end; start = vma->end) {
		vma = vma_at(space, start);
		if (!vma || vma->value & without_flags)
			return false;
	}
	return true;
}

unsigned long vma_find_gap(struct address_space *space, unsigned long size)
{
	const struct range_map *vmas = &space->vmas;
	unsigned long top = space->packed_from;

	for (int i = max(ranges_above(vmas, top) - 1, 0); i < vmas->count; i++) {
		const struct range *below = &vmas->ranges[i];

		if (below->end <= top && top - below->end >= size)
			return top - size;
		if (below->end >= top && top == space->packed_from)
			space->packed_from = min(top, below->start);
		top = min(top, below->start);
	}
	return top >= ELF_LOWEST_ADDRESS + size ? top - size : 0;
}

bool ranges_set(struct range_map *map, unsigned long start, unsigned long end, unsigned int value)
{
	if (map->count + MOST_NEW_RANGES > map->capacity && map->capacity < MAX_VMAS) {
		int capacity = 2 * map->capacity ?: FIRST_RANGES;
		struct range *grown =
			kgrow(map->ranges, map->count * sizeof(*grown), capacity * sizeof(*grown));

		if (!grown)
			return false;
		*map = (struct range_map){ grown, map->count, capacity };
	}
	return range_map_set(map, start, end, value);
}

bool vma_set(struct address_space *space, unsigned long start, unsigned long end,
	     unsigned int value)
{
	if (!value)
		space->packed_from = max(space->packed_from, min(end, space->mmap_base));
	return ranges_set(&space->vmas, start, end, value);
}

/* The bits of a value for a mapping of this file, or 0 if memory is short. */
static unsigned int vma_add_file(struct address_space *space, struct inode *inode, u64 shift)
{
	unsigned int free = space->nr_files;

	for (unsigned int i = 0; i < space->nr_files; i++) {
		if (space->files[i].inode == inode && space->files[i].shift == shift)
			return (i + 1) << VMA_FILE_SHIFT;
		free = space->files[i].inode ? free : min(free, i);
	}
	if (free == space->nr_files) {
		struct mapped_file *grown =
			kgrow(space->files, free * sizeof(*grown), (2 * free + 8) * sizeof(*grown));

		if (!grown)
			return 0;
		space->files = grown;
		space->nr_files = 2 * free + 8;
	}
	space->files[free] = (struct mapped_file){ inode_get(inode), shift };
	return (free + 1) << VMA_FILE_SHIFT;
}

/* Lets go of the files that no mapping has any more. */
static void vma_drop_files(struct address_space *space)
{
	/* One place more than there are mappings can be in use, and the table is at most twice that. */
	u64 used[(2 * MAX_VMAS + 16) / 64 + 1];

	memset(used, 0, (space->nr_files / 64 + 1) * sizeof(*used));
	for (int i = 0; i < space->vmas.count; i++) {
		unsigned int place = space->vmas.ranges[i].value >> VMA_FILE_SHIFT;

		used[place / 64] |= 1ULL << place % 64;
	}
	for (unsigned int place = 1; place <= space->nr_files; place++) {
		if (used[place / 64] >> place % 64 & 1)
			continue;
		inode_put(space->files[place - 1].inode);
		space->files[place - 1].inode = NULL;
	}
}

static bool has_files(const struct address_space *space, unsigned long start, unsigned long end)
{
	for (const struct range *vma; (vma = range_from(&space->vmas, start)) && vma->start < end;
	     start = vma->end)
		if (vma_file(space, vma->value))
			return true;
	return false;
}

static void add_code(struct code_map *map, unsigned long start, unsigned long end,
		     unsigned long shift)
{
	struct code_range *range = map->ranges;

	while (range < map->ranges + map->count && range->end)
		range++;
	if (range == map->ranges + MAX_CODE_RANGES || start >= end)
		return;
	range->start = start;
	range->shift = shift;
	barrier();
	WRITE_ONCE(range->end, end);
	WRITE_ONCE(map->count, max(map->count, (u64)(range + 1 - map->ranges)));
}

void code_map_update(struct address_space *space, unsigned long start, unsigned long end)
{
	struct code_map *map = &space->code;

	for (struct code_range *range = map->ranges; range < map->ranges + map->count; range++) {
		struct code_range old = *range;

		if (old.end <= start || old.start >= end)
			continue;
		WRITE_ONCE(range->end, old.start < start ? start : 0);
		add_code(map, end, old.end, old.shift);
	}
	for (const struct range *vma;
	     start < end && (vma = range_from(&space->vmas, start)) && vma->start < end;
	     start = vma->end) {
		const struct mapped_file *file = vma_file(space, vma->value);
		unsigned long from = max(start, vma->start), code;

		if (file && vma->value & PROT_EXEC &&
		    (code = program_code_at(file->inode, from + file->shift)))
			add_code(map, from, min(end, vma->end), code - from);
	}
}

long vma_map(struct address_space *space, unsigned long start, unsigned long end,
	     unsigned int value, struct inode *inode, u64 offset)
{
	bool was_free = vma_range_is_free(space, start, end),
	     had_files = !was_free && has_files(space, start, end);
	unsigned int file = inode ? vma_add_file(space, inode, offset - start) : 0;
	long error = 0;

	if ((inode && !file) || !vma_set(space, start, end, value | file)) {
		vma_drop_files(space);
		return -ENOMEM;
	}
	pcache_profile_unname(&space->rows, start, end);
	if (!was_free && !pcache_discard(space->pages, start, end))
		error = -EIO;
	if (had_files || inode)
		code_map_update(space, start, end);
	if (had_files)
		vma_drop_files(space);
	return error;
}

long vma_unmap(struct address_space *space, unsigned long start, unsigned long end)
{
	return vma_map(space, start, end, 0, NULL, 0);
}

/* A lock has a name only in a variable, so the first few are here. */
static struct address_space address_space[NAMED_SPACES];
static bool is_taken[NAMED_SPACES]; /* atomic */

static struct address_space *allocate(void)
{
	for (int i = 0; i < NAMED_SPACES; i++)
		if (!__atomic_exchange_n(&is_taken[i], true, __ATOMIC_ACQUIRE))
			return memset(&address_space[i], 0, sizeof(*address_space));
	return kzalloc(sizeof(*address_space));
}

static void release(struct address_space *space)
{
	if (space >= address_space && space < address_space + NAMED_SPACES)
		__atomic_store_n(&is_taken[space - address_space], false, __ATOMIC_RELEASE);
	else
		kfree(space);
}

struct address_space *address_space_new(unsigned long stack_size)
{
	struct address_space *space = allocate();

	if (!space || !(space->pages = pcache_space_new(NULL))) {
		release(space);
		return NULL;
	}
	space->refs = 1;
	space->stack_size = stack_size;
	space->packed_from = space->mmap_base = USER_END - stack_size - GAP_BELOW_STACK;
	return space;
}

void address_space_put(struct address_space *space)
{
	if (!space || __atomic_sub_fetch(&space->refs, 1, __ATOMIC_ACQ_REL))
		return;
	if (space->pages)
		pcache_space_free(space->pages);
	for (unsigned int i = 0; i < space->nr_files; i++)
		inode_put(space->files[i].inode);
	kfree(space->files);
	kfree(space->vmas.ranges);
	kfree(space->rows.ranges);
	release(space);
}

static bool copy_ranges(struct range_map *to, const struct range_map *from)
{
	*to = (struct range_map){ kmalloc(from->capacity * sizeof(struct range)), from->count,
				  from->capacity };
	return to->ranges && memcpy(to->ranges, from->ranges, from->count * sizeof(struct range));
}

static bool copy_mappings(struct address_space *child, const struct address_space *parent)
{
	child->refs = 1;
	child->mmap_base = parent->mmap_base;
	child->packed_from = parent->packed_from;
	child->heap_start = parent->heap_start;
	child->heap_end = parent->heap_end;
	child->stack_size = parent->stack_size;
	child->arguments = parent->arguments;
	child->environment = parent->environment;
	memcpy(&child->code, &parent->code,
	       offsetof(struct code_map, ranges) + parent->code.count * sizeof(struct code_range));
	child->files = kmalloc(parent->nr_files * sizeof(*child->files));
	if (!child->files)
		return false;
	for (; child->nr_files < parent->nr_files; child->nr_files++) {
		child->files[child->nr_files] = parent->files[child->nr_files];
		inode_get(child->files[child->nr_files].inode);
	}
	return copy_ranges(&child->vmas, &parent->vmas) && copy_ranges(&child->rows, &parent->rows);
}

static bool follow_fork_advice(struct address_space *child, const struct address_space *parent)
{
	for (const struct range *vma = parent->vmas.ranges;
	     vma < parent->vmas.ranges + parent->vmas.count; vma++) {
		if (vma->value & VMA_DONT_FORK && vma_unmap(child, vma->start, vma->end))
			return false;
		if (vma->value & VMA_WIPE_ON_FORK &&
		    !pcache_discard(child->pages, vma->start, vma->end))
			return false;
	}
	return true;
}

struct address_space *address_space_fork(struct address_space *parent)
{
	struct address_space *child = allocate();
	bool made;

	if (!child)
		return NULL;
	mmap_write_lock(parent);
	made = copy_mappings(child, parent) && (child->pages = pcache_space_new(parent->pages)) &&
	       follow_fork_advice(child, parent);
	mmap_write_unlock(parent);
	if (!made)
		address_space_put(child);
	return made ? child : NULL;
}
