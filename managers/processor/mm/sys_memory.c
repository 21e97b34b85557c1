/* System calls that change the address space. */
#include <lego/mm.h>
#include <lib/string.h>

#include "../fs/files.h"
#include "../pcache/pcache_profile.h"
#include "../user/syscall.h"
#include "vma.h"

/* It may split the mapping that it leaves, and the one that it lands in. */
#define MREMAP_MAX_NEW_VMAS 3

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
#define CHANGE(change) (down_write(&address_space.lock), unlock_with(change))

/* Puts a mapping of untouched pages, or none for 0, in place of whatever the range holds. */
static long replace_vma(unsigned long start, unsigned long end, unsigned int value)
{
	bool was_free = vma_range_is_free(start, end);

	if (!vma_set(start, end, value))
		return -ENOMEM;
	pcache_profile_unname(start, end);
	return was_free || pcache_discard(start, end) ? 0 : -EIO;
}

static long do_munmap(unsigned long start, unsigned long end)
{
	return replace_vma(start, end, 0);
}

static long get_unmapped_area(unsigned long hint, unsigned long size, int flags)
{
	bool usable = hint >= ELF_LOWEST_ADDRESS && range_is_valid(hint, &size);

	if (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) && !usable)
		return hint < ELF_LOWEST_ADDRESS ? -EPERM : -EINVAL;
	if (usable && vma_range_is_free(hint, hint + size))
		return hint;
	if (flags & MAP_FIXED_NOREPLACE)
		return -EEXIST;
	if (flags & MAP_FIXED)
		return hint;
	return flags & MAP_32BIT ? -ENOMEM : (long)vma_find_gap(size) ?: -ENOMEM;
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

static long do_mmap(unsigned long hint, unsigned long size, int protection, int flags,
		    const struct open_file *file, u64 offset)
{
	long start = get_unmapped_area(hint, size, flags), error;

	if (start < 0)
		return start;
	error = replace_vma(start, start + size,
			    protection | (file ? VMA_HAS_CONTENT : VMA_ANONYMOUS));
	if (error)
		return error;
	pcache_profile_name_mapping(start, start + size, file ? file->path : "anon");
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
		return CHANGE(do_mmap(hint, size, protection, flags, NULL, 0));
	file = fd_get(descriptor);
	if (!file || file->mode != S_IFREG)
		result = file ? -ENODEV : -EBADF;
	else if (flags & MAP_SHARED && protection & PROT_WRITE)
		result = -EACCES;
	else
		result = CHANGE(do_mmap(hint, size, protection, flags, file, offset));
	file_put(file);
	return result;
}

SYSCALL(11, munmap, unsigned long start, unsigned long size)
{
	return size && range_is_valid(start, &size) ? CHANGE(do_munmap(start, start + size)) :
						      -EINVAL;
}

static long do_mprotect(unsigned long start, unsigned long end, int protection)
{
	if (!vma_range_is_mapped(start, end, 0))
		return -ENOMEM;
	/* As on Linux, a call that meets the limit may have changed its first mappings. */
	for (unsigned long next; start < end; start = next) {
		unsigned int kind = vma_at(start)->value & ~PROT_ALL;

		next = vma_mapped_until(start, end, ~(kind | PROT_ALL));
		if (!vma_set(start, next, kind | protection))
			return -ENOMEM;
		pcache_protect(start, next, vma_entry_bits(protection));
	}
	return 0;
}

SYSCALL(10, mprotect, unsigned long start, unsigned long size, int protection)
{
	if (protection & ~PROT_ALL || !range_is_valid(start, &size))
		return -EINVAL;
	return size ? CHANGE(do_mprotect(start, start + size, protection)) : 0;
}

static long move_vma(unsigned long start, unsigned long old_size, long to, unsigned long size)
{
	unsigned long kept = min(old_size, size);
	long error;

	if (to < 0)
		return to;
	if (address_space.vmas.count + MREMAP_MAX_NEW_VMAS > MAX_VMAS)
		return -ENOMEM;
	error = replace_vma(to, to + size, vma_at(start)->value);
	if (!error && kept < old_size)
		error = do_munmap(start + kept, start + old_size);
	if (error)
		return error;
	pcache_profile_name_like(to, to + size, start);
	pcache_profile_unname(start, start + kept);
	vma_set(start, start + kept, 0);
	return pcache_move(start, start + kept, to) ? to : -EIO;
}

static long do_mremap(unsigned long start, unsigned long old_size, unsigned long size, int flags,
		      unsigned long wanted)
{
	const struct range *vma = vma_at(start);
	unsigned long old_end = start + old_size, end = start + size;

	if (!vma || vma->end < min(old_end, end))
		return -EFAULT;
	if (size > old_size && vma->value & VMA_HAS_CONTENT)
		return -EINVAL;
	if (flags & MREMAP_FIXED)
		return move_vma(start, old_size, get_unmapped_area(wanted, size, MAP_FIXED), size);
	if (size <= old_size)
		return (size < old_size ? do_munmap(end, old_end) : 0) ?: (long)start;
	if (end <= USER_END && vma_range_is_free(old_end, end)) {
		vma_set(old_end, end, vma->value);
		pcache_profile_name_like(old_end, end, old_end - 1);
		return start;
	}
	return flags & MREMAP_MAYMOVE ?
		       move_vma(start, old_size, get_unmapped_area(0, size, 0), size) :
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
	return CHANGE(do_mremap(start, old_size, size, flags, wanted));
}

static long do_madvise(unsigned long start, unsigned long end, int advice)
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
	return CHANGE(do_madvise(start, start + size, advice));
}

static long do_brk(unsigned long wanted)
{
	unsigned long old = ALIGN(address_space.heap_end, PAGE_SIZE),
		      new = ALIGN(wanted, PAGE_SIZE);
	long error = 0;

	if (wanted < address_space.heap_start || wanted > USER_END ||
	    (new > old && !vma_range_is_free(old, new)))
		return 0;
	if (new > old) {
		error = replace_vma(old, new, VMA_ANONYMOUS | PROT_READ | PROT_WRITE);
		if (!error)
			pcache_profile_name_area(old, new, "[heap]");
	} else if (new < old) {
		error = do_munmap(new, old);
	}
	if (!error)
		address_space.heap_end = wanted;
	return error;
}

/* Failure shows in an end that has not moved. */
SYSCALL(12, brk, unsigned long wanted)
{
	CHANGE(do_brk(wanted));
	return READ_ONCE(address_space.heap_end);
}
