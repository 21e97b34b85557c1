/* System calls that change the address space. */
#include <lego/mm.h>
#include <lib/elf.h>

#include "../fs/fs.h"
#include "../pcache/pcache_profile.h"
#include "../user/syscall.h"
#include "vma.h"

/* It may split the mapping that it leaves, and the one that it lands in. */
#define MREMAP_MAX_NEW_VMAS 3
#define LOW_MAPPINGS (1UL << 30) /* where MAP_32BIT's begin, and how far they go */
#define PROT_GROWSDOWN 0x1000000
#define MS_FLAGS 7

enum {
	MAP_SHARED = 1,
	MAP_PRIVATE = 2,
	MAP_FIXED = 0x10,
	MAP_ANONYMOUS = 0x20,
	MAP_32BIT = 0x40,
	MAP_GROWSDOWN = 0x100,
	MAP_HUGETLB = 0x40000,
	MAP_FIXED_NOREPLACE = 0x100000
};
enum {
	MREMAP_MAYMOVE = 1,
	MREMAP_FIXED = 2
};
enum {
	MADV_WILLNEED = 3,
	MADV_DONTNEED,
	MADV_FREE = 8,
	MADV_REMOVE,
	MADV_DONTFORK,
	MADV_DOFORK,
	MADV_WIPEONFORK = 18,
	MADV_KEEPONFORK,
	MADV_PAGEOUT = 21,
	MADV_POPULATE_WRITE = 23
};

/* Rounds the size up to pages. */
static bool range_is_valid(unsigned long start, unsigned long *size)
{
	if (start % PAGE_SIZE || *size > USER_END)
		return false;
	*size = ALIGN(*size, PAGE_SIZE);
	return start <= USER_END - *size;
}

static long unlock_with(long result)
{
	mmap_write_unlock(this_address_space());
	job_check_pcache();
	return result;
}

/* Calls a function on the locked address space. The pcache's failures are -EIO, and fatal. */
#define CHANGE(function, ...)                   \
	(mmap_write_lock(this_address_space()), \
	 unlock_with(function(this_address_space(), __VA_ARGS__)))

static bool exceeds_limit(const struct address_space *space, unsigned long more)
{
	u64 limit = this_process()->limits[RLIMIT_AS].soft;

	for (int i = 0; limit != RLIM_INFINITY && i < space->vmas.count; i++)
		more += space->vmas.ranges[i].end - space->vmas.ranges[i].start;
	return more > limit;
}

static long find_low_gap(const struct address_space *space, unsigned long size)
{
	unsigned long start = LOW_MAPPINGS;

	while (!vma_range_is_free(space, start, start + size))
		start = range_from(&space->vmas, start)->end;
	return start + size <= 2 * LOW_MAPPINGS ? (long)start : -ENOMEM;
}

static long get_unmapped_area(struct address_space *space, unsigned long hint, unsigned long size,
			      int flags)
{
	bool usable = hint >= ELF_LOWEST_ADDRESS && range_is_valid(hint, &size);

	if (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) && !usable)
		return hint % PAGE_SIZE ? -EINVAL : hint < ELF_LOWEST_ADDRESS ? -EPERM : -ENOMEM;
	if (usable && vma_range_is_free(space, hint, hint + size))
		return hint;
	if (flags & MAP_FIXED_NOREPLACE)
		return -EEXIST;
	if (flags & MAP_FIXED)
		return hint;
	return flags & MAP_32BIT	       ? find_low_gap(space, size) :
	       (long)vma_find_gap(space, size) ?:
						 -ENOMEM;
}

static long do_mmap(struct address_space *space, unsigned long hint, unsigned long size,
		    unsigned int value, int flags, struct inode *inode, u64 offset)
{
	long start = get_unmapped_area(space, hint, size, flags), error;

	if (start < 0)
		return start;
	if (vma_range_is_free(space, start, start + size) && exceeds_limit(space, size))
		return -ENOMEM;
	error = vma_map(space, start, start + size, value, inode, offset);
	if (error)
		return error;
	/* A library has one row, whatever maps it and where. */
	if (inode && inode->program)
		pcache_profile_name_area(&space->rows, start, start + size, inode->path);
	else if (inode && inode->path)
		pcache_profile_name_mapping(&space->rows, start, start + size, inode->path);
	else
		process_name_mapping(space, start, start + size, "anon");
	return start;
}

static long map_anonymous(unsigned long hint, unsigned long size, unsigned int value, int flags)
{
	struct inode *inode = value & VMA_SHARED ? inode_new(S_IFREG | 0600) : NULL;
	long result = !(value & VMA_SHARED) || (inode && !inode_truncate(inode, size)) ?
			      CHANGE(do_mmap, hint, size, value, flags, inode, 0) :
			      -ENOMEM;

	inode_put(inode);
	return result;
}

static long map_file(unsigned long hint, unsigned long size, unsigned int value, int flags,
		     struct file *file, u64 offset)
{
	int access = file->flags & O_ACCMODE;

	if (access == O_WRONLY || (value & VMA_SHARED && value & PROT_WRITE && access != O_RDWR))
		return -EACCES;
	if (file->ops == &zero_operations)
		return map_anonymous(hint, size, value, flags);
	if (file->ops != &regular_operations)
		return -ENODEV;
	if (offset + size > (u64)1 << 63)
		return -EOVERFLOW;
	if (value & VMA_SHARED && access == O_RDWR)
		inode_mark_changed(file->inode);
	return CHANGE(do_mmap, hint, size,
		      value | (value & VMA_SHARED && access != O_RDWR ? VMA_NEVER_WRITABLE : 0),
		      flags, file->inode, offset);
}

SYSCALL(9, mmap, unsigned long hint, size_t size, int protection, int flags, int fd, long offset)
{
	unsigned int value =
		VMA_EXISTS | (protection & PROT_ALL) | (flags & MAP_SHARED ? VMA_SHARED : 0);

	if (!size || offset < 0 || offset % PAGE_SIZE || !(flags & (MAP_SHARED | MAP_PRIVATE)))
		return -EINVAL;
	if (flags & (MAP_HUGETLB | MAP_GROWSDOWN))
		return unsupported("huge pages, or mappings that grow down", -ENOMEM);
	if (!range_is_valid(0, &size))
		return -ENOMEM;
	if (flags & MAP_ANONYMOUS)
		return map_anonymous(hint, size, value, flags);
	return WITH_FILE(file, fd, map_file(hint, size, value, flags, file, offset));
}

SYSCALL(11, munmap, unsigned long start, size_t size)
{
	return size && range_is_valid(start, &size) ? CHANGE(vma_unmap, start, start + size) :
						      -EINVAL;
}

/* As on Linux, a call that meets the limit may have changed its first mappings. */
static long change_flags(struct address_space *space, unsigned long start, unsigned long end,
			 unsigned int mask, unsigned int flags)
{
	for (unsigned long next; start < end; start = next) {
		struct range vma = *vma_at(space, start);

		next = min(vma.end, end);
		if ((vma.value & mask) == flags)
			continue;
		if (!vma_set(space, start, next, (vma.value & ~mask) | flags))
			return -ENOMEM;
		if (mask & PROT_ALL)
			pcache_protect(space->pages, start, next, vma_entry_bits(flags));
		if (vma_file(space, vma.value) && flags & ~vma.value & PROT_EXEC)
			code_map_update(space, start, next);
	}
	return 0;
}

static long do_mprotect(struct address_space *space, unsigned long start, unsigned long end,
			int protection)
{
	if (!vma_range_is_mapped(space, start, end, 0))
		return -ENOMEM;
	if (protection & PROT_WRITE && !vma_range_is_mapped(space, start, end, VMA_NEVER_WRITABLE))
		return -EACCES;
	if (protection & PROT_GROWSDOWN)
		start = vma_at(space, start)->start;
	return change_flags(space, start, end, PROT_ALL, protection & PROT_ALL);
}

SYSCALL(10, mprotect, unsigned long start, size_t size, int protection)
{
	if (protection & ~(PROT_ALL | PROT_GROWSDOWN) || start % PAGE_SIZE)
		return -EINVAL;
	if (!range_is_valid(start, &size))
		return -ENOMEM;
	return size ? CHANGE(do_mprotect, start, start + size, protection) : 0;
}

static long move_vma(struct address_space *space, unsigned long start, unsigned long old_size,
		     long to, unsigned long size)
{
	unsigned int value = vma_at(space, start)->value;
	struct mapped_file file = *(vma_file(space, value) ?: &(struct mapped_file){ NULL, 0 });
	unsigned long kept = min(old_size, size);
	long error;

	if (to < 0)
		return to;
	if (space->vmas.count + MREMAP_MAX_NEW_VMAS > MAX_VMAS)
		return -ENOMEM;
	error = vma_map(space, to, to + size, value & ((1U << VMA_FILE_SHIFT) - 1), file.inode,
			start + file.shift);
	if (error)
		return error;
	pcache_profile_name_like(&space->rows, to, to + size, start);
	if (!pcache_move(space->pages, start, start + kept, to))
		return -EIO;
	return vma_unmap(space, start, start + old_size) ?: to;
}

static long do_mremap(struct address_space *space, unsigned long start, unsigned long old_size,
		      unsigned long size, int flags, unsigned long wanted)
{
	const struct range *vma = vma_at(space, start);
	unsigned long old_end = start + old_size, end = start + size;

	if (!vma || vma->end < min(old_end, end))
		return -EFAULT;
	if (size > old_size && exceeds_limit(space, size - old_size))
		return -ENOMEM;
	if (flags & MREMAP_FIXED)
		return move_vma(space, start, old_size,
				get_unmapped_area(space, wanted, size, MAP_FIXED), size);
	if (size <= old_size)
		return (size < old_size ? vma_unmap(space, end, old_end) : 0) ?: (long)start;
	if (end <= USER_END && vma_range_is_free(space, old_end, end)) {
		if (!vma_set(space, old_end, end, vma->value))
			return -ENOMEM;
		pcache_profile_name_like(&space->rows, old_end, end, old_end - 1);
		return start;
	}
	return flags & MREMAP_MAYMOVE ? move_vma(space, start, old_size,
						 get_unmapped_area(space, 0, size, 0), size) :
					-ENOMEM;
}

SYSCALL(25, mremap, unsigned long start, size_t old_size, size_t size, int flags,
	unsigned long wanted)
{
	if (!old_size || !size || !range_is_valid(start, &old_size) || !range_is_valid(0, &size) ||
	    flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED) || flags == MREMAP_FIXED)
		return -EINVAL;
	if (flags & MREMAP_FIXED && (!range_is_valid(wanted, &size) ||
				     (wanted < start + old_size && start < wanted + size)))
		return -EINVAL;
	return CHANGE(do_mremap, start, old_size, size, flags, wanted);
}

/* For the advice that reaches a mapping's file. */
static long advise_files(struct address_space *space, unsigned long start, unsigned long end,
			 int advice)
{
	for (const struct range *vma; start < end; start = vma->end) {
		const struct mapped_file *file =
			vma_file(space, (vma = vma_at(space, start))->value);
		u64 from = file ? start + file->shift : 0, size = min(end, vma->end) - start;

		if (advice == MADV_REMOVE &&
		    (vma->value & (VMA_SHARED | VMA_NEVER_WRITABLE)) != VMA_SHARED)
			return file ? -EACCES : -EINVAL;
		if (file && advice == MADV_REMOVE)
			inode_punch_pages(file->inode, from, from + size);
		else if (file)
			inode_page_out(file->inode, from, from + size);
	}
	return 0;
}

static long do_madvise(struct address_space *space, unsigned long start, unsigned long end,
		       int advice)
{
	bool needs_anonymous = advice == MADV_FREE || advice == MADV_WIPEONFORK;

	if (!vma_range_is_mapped(space, start, end, 0))
		return -ENOMEM;
	if (needs_anonymous && !vma_range_is_mapped(space, start, end, U32_MAX << VMA_FILE_SHIFT))
		return -EINVAL;
	switch (advice) {
	case MADV_PAGEOUT:
		return pcache_page_out(space->pages, start, end) ?
			       advise_files(space, start, end, advice) :
			       -EIO;
	case MADV_REMOVE:
		return advise_files(space, start, end, advice);
	case MADV_DONTNEED:
	case MADV_FREE:
		return pcache_discard(space->pages, start, end) ? 0 : -EIO;
	case MADV_DONTFORK:
	case MADV_DOFORK:
		return change_flags(space, start, end, VMA_DONT_FORK,
				    advice == MADV_DONTFORK ? VMA_DONT_FORK : 0);
	case MADV_WIPEONFORK:
	case MADV_KEEPONFORK:
		return change_flags(space, start, end, VMA_WIPE_ON_FORK,
				    advice == MADV_WIPEONFORK ? VMA_WIPE_ON_FORK : 0);
	}
	return 0;
}

SYSCALL(28, madvise, unsigned long start, size_t size, int advice)
{
	if (!range_is_valid(start, &size) || advice < 0 || advice > MADV_POPULATE_WRITE ||
	    (advice > MADV_DONTNEED && advice < MADV_FREE))
		return -EINVAL;
	return CHANGE(do_madvise, start, start + size, advice);
}

static long check_mapped(struct address_space *space, unsigned long start, unsigned long size)
{
	return range_is_valid(start, &size) && vma_range_is_mapped(space, start, start + size, 0) ?
		       0 :
		       -ENOMEM;
}

/* A file has no other copy than the one that is mapped. */
SYSCALL(26, msync, unsigned long start, size_t size, int flags)
{
	return start % PAGE_SIZE || flags & ~MS_FLAGS || (flags & 5) == 5 ?
		       -EINVAL :
		       CHANGE(check_mapped, start, size);
}

static long look_at_pages(struct address_space *space, unsigned long start, u8 *flags, size_t count)
{
	if (!vma_range_is_mapped(space, start, start + count * PAGE_SIZE, 0))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++, start += PAGE_SIZE) {
		unsigned long at = start;

		flags[i] = vma_file(space, vma_at(space, at)->value) ||
			   pcache_find_page(space->pages, &at, start + PAGE_SIZE);
	}
	return 0;
}

/* The memory nodes are this machine's memory: a page is resident if it is a file's, or was written. */
SYSCALL(27, mincore, unsigned long start, size_t size, unsigned long flags_at)
{
	long error = start % PAGE_SIZE ? -EINVAL : range_is_valid(start, &size) ? 0 : -ENOMEM;
	u8 flags[256];

	for (size_t page = 0, step; page < size / PAGE_SIZE && !error; page += step) {
		step = min(size / PAGE_SIZE - page, sizeof(flags));
		error = CHANGE(look_at_pages, start + page * PAGE_SIZE, flags, step) ?:
				copy_to_user(flags_at + page, flags, step);
	}
	return error;
}

static long do_brk(struct address_space *space, unsigned long wanted)
{
	unsigned long old = ALIGN(space->heap_end, PAGE_SIZE), new = ALIGN(wanted, PAGE_SIZE);
	long error = 0;

	if (wanted < space->heap_start || wanted > USER_END ||
	    wanted - space->heap_start > this_process()->limits[RLIMIT_DATA].soft ||
	    (new > old && (!vma_range_is_free(space, old, new) || exceeds_limit(space, new - old))))
		return space->heap_end;
	if (new > old) {
		error = vma_map(space, old, new, VMA_EXISTS | PROT_READ | PROT_WRITE, NULL, 0);
		if (!error)
			process_name_area(space, old, new, "[heap]");
	} else if (new < old) {
		error = vma_unmap(space, new, old);
	}
	if (!error)
		space->heap_end = wanted;
	return space->heap_end;
}

/* Failure shows in an end that has not moved. */
SYSCALL(12, brk, unsigned long wanted)
{
	return CHANGE(do_brk, wanted);
}
