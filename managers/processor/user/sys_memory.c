/* System calls that change the address space. */
#include <lego/mm.h>
#include <lib/string.h>

#include "../pcache/pcache.h"
#include "files.h"
#include "syscall.h"
#include "vma.h"

#define PROT_ALL (PROT_READ | PROT_WRITE | PROT_EXEC)

enum {
	MAP_SHARED = 1,
	MAP_PRIVATE = 2,
	MAP_FIXED = 0x10,
	MAP_ANONYMOUS = 0x20,
	MAP_32BIT = 0x40,
	MAP_FIXED_NOREPLACE = 0x100000
};
enum {
	MREMAP_MAYMOVE = 1,
	MREMAP_FIXED = 2
};
enum {
	MADV_DONTNEED = 4,
	MADV_FREE = 8,
	MADV_REMOVE = 9,
	MADV_PAGEOUT = 21,
	MADV_LAST = 25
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
	up_write(&address_space.lock);
	if (result == -EIO)
		process_kill("%s", pcache_failure());
	return result;
}

/* Evaluates a change with the address space locked. The pcache's failures are -EIO, and fatal. */
#define CHANGE(change) \
	(down_write(&address_space.lock), unlock_with(vma_has_room() ? (change) : -ENOMEM))

static long unmap(unsigned long start, unsigned long end)
{
	if (vma_range_is_free(start, end))
		return 0;
	vma_remove(start, end);
	return pcache_discard(start, end) ? 0 : -EIO;
}

static long choose_address(unsigned long hint, unsigned long size, int flags)
{
	bool usable = hint >= ELF_LOWEST_ADDRESS && range_is_valid(hint, &size);

	if (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) && !usable)
		return hint < ELF_LOWEST_ADDRESS ? -EPERM : -EINVAL;
	if (usable && vma_range_is_free(hint, hint + size))
		return hint;
	if (flags & MAP_FIXED_NOREPLACE)
		return -EEXIST;
	if (flags & MAP_FIXED)
		return unmap(hint, hint + size) ?: (long)hint;
	return flags & MAP_32BIT ? -ENOMEM : (long)vma_find_room(size) ?: -ENOMEM;
}

static bool preload_file(unsigned long start, unsigned long size, const struct open_file *file,
			 u64 offset)
{
	for (unsigned long done = 0; done < size && offset + done < file->size; done += PAGE_SIZE) {
		const char *content = file->content + offset + done;
		size_t left = file->size - offset - done;
		char last_page[PAGE_SIZE];

		if (left < PAGE_SIZE)
			content = memcpy(memset(last_page, 0, PAGE_SIZE), content, left);
		if (!pcache_preload(start + done, content))
			return false;
	}
	return true;
}

static long map(unsigned long hint, unsigned long size, int protection, int flags,
		const struct open_file *file, u64 offset)
{
	long start = choose_address(hint, size, flags);

	if (start < 0)
		return start;
	vma_add(start, start + size, protection, file ? file->path : "anon",
		VMA_NAME_WITH_RANGE | (file ? VMA_HAS_CONTENT : 0));
	return !file || preload_file(start, size, file, offset) ? start : -EIO;
}

SYSCALL(9, mmap, unsigned long hint, unsigned long size, int protection, int flags, int descriptor,
	long offset)
{
	struct open_file *file;
	long result;

	if (!size || offset < 0 || offset % PAGE_SIZE || protection & ~PROT_ALL ||
	    !(flags & (MAP_SHARED | MAP_PRIVATE)))
		return -EINVAL;
	if (!range_is_valid(0, &size))
		return -ENOMEM;
	if (flags & MAP_ANONYMOUS)
		return CHANGE(map(hint, size, protection, flags, NULL, 0));
	file = descriptor_get(descriptor);
	if (!file || file->mode != MODE_FILE)
		result = file ? -ENODEV : -EBADF;
	else if (flags & MAP_SHARED && protection & PROT_WRITE)
		result = -EACCES;
	else
		result = CHANGE(map(hint, size, protection, flags, file, offset));
	file_put(file);
	return result;
}

SYSCALL(11, munmap, unsigned long start, unsigned long size)
{
	return size && range_is_valid(start, &size) ? CHANGE(unmap(start, start + size)) : -EINVAL;
}

static long protect(unsigned long start, unsigned long end, int protection)
{
	if (!vma_range_is_mapped(start, end, 0))
		return -ENOMEM;
	vma_protect(start, end, protection);
	pcache_protect(start, end, vma_entry_bits(protection));
	return 0;
}

SYSCALL(10, mprotect, unsigned long start, unsigned long size, int protection)
{
	if (protection & ~PROT_ALL || !range_is_valid(start, &size))
		return -EINVAL;
	return size ? CHANGE(protect(start, start + size, protection)) : 0;
}

static long move(struct vma vma, unsigned long start, unsigned long kept, long to,
		 unsigned long size)
{
	if (to < 0)
		return to;
	vma_remove(start, start + kept);
	vma.start = to;
	vma.end = to + size;
	vma_insert(vma);
	return pcache_move(start, start + kept, to) ? to : -EIO;
}

static long remap(unsigned long start, unsigned long old_size, unsigned long size, int flags,
		  unsigned long wanted)
{
	const struct vma *found = vma_from(start);
	unsigned long kept = min(old_size, size);
	struct vma vma;

	if (!found || found->start > start || found->end < start + kept)
		return -EFAULT;
	vma = *found;
	if (size > old_size && vma.flags & VMA_HAS_CONTENT)
		return -EINVAL;
	if (size < old_size && unmap(start + size, start + old_size))
		return -EIO;
	if (flags & MREMAP_FIXED)
		return move(vma, start, kept, choose_address(wanted, size, MAP_FIXED), size);
	if (size <= old_size)
		return start;
	if (start + size <= USER_END && vma_range_is_free(start + old_size, start + size)) {
		vma.start = start + old_size;
		vma.end = start + size;
		vma_insert(vma);
		return start;
	}
	return flags & MREMAP_MAYMOVE ? move(vma, start, kept, choose_address(0, size, 0), size) :
					-ENOMEM;
}

SYSCALL(25, mremap, unsigned long start, unsigned long old_size, unsigned long size, int flags,
	unsigned long wanted)
{
	if (!old_size || !size || !range_is_valid(start, &old_size) || !range_is_valid(0, &size) ||
	    flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED) || flags == MREMAP_FIXED)
		return -EINVAL;
	if (flags & MREMAP_FIXED && (!range_is_valid(wanted, &size) ||
				     (wanted < start + old_size && start < wanted + size)))
		return -EINVAL;
	return CHANGE(remap(start, old_size, size, flags, wanted));
}

static long advise(unsigned long start, unsigned long end, int advice)
{
	if (!vma_range_is_mapped(start, end, 0))
		return -ENOMEM;
	if (advice == MADV_PAGEOUT)
		return pcache_page_out(start, end) ? 0 : -EIO;
	if (advice != MADV_DONTNEED && advice != MADV_FREE)
		return 0;
	/* Linux would read a file's pages again; zeros would be wrong data. */
	if (!vma_range_is_mapped(start, end, VMA_HAS_CONTENT))
		return -EINVAL;
	return pcache_discard(start, end) ? 0 : -EIO;
}

SYSCALL(28, madvise, unsigned long start, unsigned long size, int advice)
{
	if (!range_is_valid(start, &size) || advice < 0 || advice > MADV_LAST ||
	    advice == MADV_REMOVE)
		return -EINVAL;
	return CHANGE(advise(start, start + size, advice));
}

static long move_heap_end(unsigned long wanted)
{
	unsigned long old = ALIGN(address_space.heap_end, PAGE_SIZE),
		      new = ALIGN(wanted, PAGE_SIZE);

	if (wanted < address_space.heap_start || wanted > USER_END ||
	    (new > old && !vma_range_is_free(old, new)))
		return 0;
	address_space.heap_end = wanted;
	if (new > old)
		vma_add(old, new, PROT_READ | PROT_WRITE, "[heap]", 0);
	return new < old ? unmap(new, old) : 0;
}

/* Failure shows in an end that has not moved. */
SYSCALL(12, brk, unsigned long wanted)
{
	CHANGE(move_heap_end(wanted));
	return READ_ONCE(address_space.heap_end);
}
