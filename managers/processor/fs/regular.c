/*
 * Regular files' bytes. All files share one space of the pcache. Those from the initrd lie packed in
 * its first slot; one that outgrows its place there, or is new, gets a slot of its own.
 */
#include <lego/mm.h>
#include <lego/rwsem.h>
#include <lib/string.h>

#include "../mm/vma.h"
#include "../proc/process.h"
#include "fs.h"

#define SLOT_SIZE (8ULL << 30)
#define NR_SLOTS (USER_END / SLOT_SIZE)
#define MAX_FILE_SIZE (7ULL << 30)
/* Or the first pages of all files would fall into one set. */
#define SLOT_OFFSET(slot) ((slot)*7919 % ((SLOT_SIZE - MAX_FILE_SIZE) / PAGE_SIZE) * PAGE_SIZE)

/* Reads, writes and faults hold it to read; what frees or moves pages, and sets the rest, to write. */
static struct rw_semaphore file_pages_lock;
static struct pcache_space *pages;
static struct list_head packed_files = LIST_HEAD_INIT(packed_files);
static u64 packed_end = PAGE_SIZE;
static u64 slots_used[NR_SLOTS / 64 + 1] = { 1 };
static u64 nr_slots_used;

void inode_set_original(struct inode *inode, const void *bytes, size_t size)
{
	inode->original = bytes;
	inode->size = size;
	inode->base = packed_end;
	inode->room = ALIGN(size, PAGE_SIZE);
	packed_end += inode->room;
	list_add_tail(&inode->node, &packed_files);
}

static bool is_zeros(const char *page)
{
	return !page[0] && !memcmp(page, page + 1, PAGE_SIZE - 1);
}

static bool upload(const struct inode *inode)
{
	char last[PAGE_SIZE];

	for (u64 at = 0; at < inode->size; at += PAGE_SIZE) {
		const char *page = (const char *)inode->original + at;

		if (inode->size - at < PAGE_SIZE)
			page = memcpy(memset(last, 0, PAGE_SIZE), page, inode->size - at);
		if (!is_zeros(page) && !pcache_preload(pages, inode->base + at, page))
			return false;
	}
	return true;
}

bool file_pages_open(void)
{
	const struct inode *inode;

	if (pages)
		return true;
	pages = pcache_space_new(NULL);
	list_for_each_entry(inode, &packed_files, node)
		if (!pages || !upload(inode))
			return false;
	return pages;
}

/* The memory nodes keep the files between jobs only if the initrd cannot give them again. */
void file_pages_close(void)
{
	const struct inode *inode;
	bool changed = nr_slots_used;

	if (pcache_failure()) {
		tree_free();
		packed_end = PAGE_SIZE;
		changed = false;
	}
	list_for_each_entry(inode, &packed_files, node)
		changed |= !inode->original;
	if (pages && !changed) {
		pcache_space_free(pages);
		pages = NULL;
	}
}

static void discard(const struct inode *inode, u64 from, u64 to)
{
	to = min(to, ALIGN(inode->size, PAGE_SIZE));
	if (from < to && pages && !pcache_failure())
		pcache_discard(pages, inode->base + from, inode->base + to);
}

static void leave_place(struct inode *inode)
{
	u64 slot = inode->base / SLOT_SIZE;

	list_del(&inode->node);
	if (!slot)
		return;
	slots_used[slot / 64] &= ~(1ULL << slot % 64);
	nr_slots_used--;
}

void inode_free_pages(struct inode *inode)
{
	if (!inode->base)
		return;
	down_write(&file_pages_lock);
	discard(inode, 0, inode->size + PAGE_SIZE);
	leave_place(inode);
	up_write(&file_pages_lock);
}

static int move_to_slot(struct inode *inode)
{
	u64 slot = 0, base;

	while (slot < NR_SLOTS && slots_used[slot / 64] >> slot % 64 & 1)
		slot += slots_used[slot / 64] == U64_MAX ? 64 : 1;
	if (slot >= NR_SLOTS)
		return -ENOSPC;
	base = slot * SLOT_SIZE + SLOT_OFFSET(slot);
	if (inode->size &&
	    !pcache_move(pages, inode->base, inode->base + ALIGN(inode->size, PAGE_SIZE), base))
		return -EIO;
	leave_place(inode);
	slots_used[slot / 64] |= 1ULL << slot % 64;
	nr_slots_used++;
	inode->base = base;
	inode->room = MAX_FILE_SIZE;
	return 0;
}

/* With the inode's write_lock. */
static int make_room(struct inode *inode, u64 size)
{
	int error;

	if (size > this_process()->limits[RLIMIT_FSIZE].soft && inode->path && size > inode->size) {
		signal_self(SIGXFSZ);
		return -EFBIG;
	}
	if (size <= inode->room || size > MAX_FILE_SIZE)
		return size <= inode->room ? 0 : unsupported("files of over 7 GiB", -EFBIG);
	down_write(&file_pages_lock);
	error = move_to_slot(inode);
	up_write(&file_pages_lock);
	return error;
}

static void aim(const struct inode *inode, u64 offset, struct pcache_miss *miss,
		struct range *extent)
{
	miss->space = pages;
	miss->address = inode->base + ALIGN_DOWN(offset, PAGE_SIZE);
	*extent = (struct range){ inode->base,
				  inode->base + ALIGN(READ_ONCE(inode->size), PAGE_SIZE), 0 };
	miss->mapping = extent;
	miss->protection = 0;
}

bool file_page_lock(struct inode *inode, u64 offset, struct pcache_miss *miss, struct range *extent)
{
	down_read(&file_pages_lock);
	aim(inode, offset, miss, extent);
	if (offset < READ_ONCE(inode->size))
		return true;
	up_read(&file_pages_lock);
	return false;
}

void file_page_unlock(void)
{
	up_read(&file_pages_lock);
}

/* With the pages' lock, and inside the file's room. */
static long copy(struct inode *inode, char *bytes, size_t size, u64 position, bool write)
{
	struct pcache_miss miss = { .write = write,
				    .history = &this_user_thread()->history,
				    .code = user_code_address(current->code, user_regs()->ip) };
	struct range extent;

	for (size_t done = 0, step; done < size; done += step, position += step) {
		step = min(size - done, (size_t)(PAGE_SIZE - position % PAGE_SIZE));
		aim(inode, position, &miss, &extent);
		if (!pcache_copy(&miss, position % PAGE_SIZE, bytes + done, step))
			return -EIO;
	}
	return size;
}

static long checked(long result)
{
	job_check_pcache();
	return result;
}

long inode_read(struct inode *inode, void *bytes, size_t size, u64 position)
{
	u64 end;
	long result;

	down_read(&file_pages_lock);
	end = READ_ONCE(inode->size);
	result = copy(inode, bytes, min((u64)size, end - min(position, end)), position, false);
	up_read(&file_pages_lock);
	return checked(result);
}

static long read_regular(struct file *file, struct io *io)
{
	return inode_read(file->inode, io->bytes, io->size, io->position);
}

static long write_regular(struct file *file, struct io *io)
{
	u64 limit = this_process()->limits[RLIMIT_FSIZE].soft;
	struct inode *inode = file->inode;
	size_t size = io->size;
	long result;

	mutex_lock(&inode->write_lock);
	if (file->flags & O_APPEND)
		io->position = inode->size;
	if (io->position < limit)
		size = min((u64)size, limit - io->position);
	result = make_room(inode, io->position + size);
	if (!result) {
		inode_mark_changed(inode);
		down_read(&file_pages_lock);
		result = copy(inode, io->bytes, size, io->position, true);
		if (result > 0)
			WRITE_ONCE(inode->size, max(inode->size, io->position + size));
		up_read(&file_pages_lock);
	}
	mutex_unlock(&inode->write_lock);
	return checked(result);
}

/* Within one page. One that was never written has zeros already. */
static void zero_bytes(struct inode *inode, u64 from, u64 to)
{
	static char zeros[PAGE_SIZE];

	if (from < to &&
	    pcache_page_at(pages, inode->base + ALIGN_DOWN(from, PAGE_SIZE)) != PCACHE_NO_PAGE)
		copy(inode, zeros, to - from, from, true);
}

/* With the pages' lock held to write. */
static void zero_range(struct inode *inode, u64 from, u64 to)
{
	u64 first_whole = min(ALIGN(from, PAGE_SIZE), to),
	    end_of_whole = max(ALIGN_DOWN(to, PAGE_SIZE), first_whole);

	zero_bytes(inode, from, first_whole);
	discard(inode, first_whole, end_of_whole);
	zero_bytes(inode, end_of_whole, to);
}

int inode_resize(struct inode *inode, u64 size, bool may_shrink)
{
	int error;

	mutex_lock(&inode->write_lock);
	size = may_shrink ? size : max(size, inode->size);
	error = make_room(inode, size);
	if (!error) {
		inode_mark_changed(inode);
		down_write(&file_pages_lock);
		zero_range(inode, min(size, inode->size), ALIGN(inode->size, PAGE_SIZE));
		WRITE_ONCE(inode->size, size);
		up_write(&file_pages_lock);
	}
	mutex_unlock(&inode->write_lock);
	return checked(error);
}

void inode_punch_pages(struct inode *inode, u64 from, u64 to)
{
	inode_mark_changed(inode);
	down_write(&file_pages_lock);
	to = min(to, ALIGN(inode->size, PAGE_SIZE));
	zero_range(inode, min(from, to), to);
	up_write(&file_pages_lock);
}

void inode_page_out(struct inode *inode, u64 from, u64 to)
{
	down_write(&file_pages_lock);
	to = min(to, ALIGN(inode->size, PAGE_SIZE));
	if (from < to)
		pcache_page_out(pages, inode->base + from, inode->base + to);
	up_write(&file_pages_lock);
}

int inode_peek_page(struct inode *inode, u64 *offset, void *page)
{
	unsigned long address = inode->base + *offset;

	if (inode->original && *offset < inode->size) {
		memcpy(page, (const char *)inode->original + *offset,
		       min(inode->size - *offset, (u64)PAGE_SIZE));
		return 1;
	}
	if (inode->original || !pcache_find_page(pages, &address, inode->base + inode->size))
		return 0;
	*offset = address - inode->base;
	return pcache_peek(pages, address, page) ? 1 : -EIO;
}

const struct file_operations regular_operations = { .read = read_regular,
						    .write = write_regular,
						    .seekable = true };
