/* System calls that read and write. Bytes pass through a buffer, so no file's code can fault. */
#include <lego/mm.h>

#include "../user/syscall.h"
#include "fs.h"

#define UIO_MAXIOV 1024
#define MAX_TRANSFER 0x7ffff000UL
#define SMALL_BUFFER 256
#define FEW_PARTS 8

enum {
	SEEK_SET,
	SEEK_CUR,
	SEEK_END,
	SEEK_DATA,
	SEEK_HOLE
};

/* Both leave the parts as they are. */
static int copy_parts(const struct iovec *parts, size_t skip, char *bytes, size_t size,
		      bool to_user)
{
	for (size_t step; size; parts++) {
		if (skip >= parts->size) {
			skip -= parts->size;
			continue;
		}
		step = min(size, parts->size - skip);
		if (to_user ? copy_to_user(parts->base + skip, bytes, step) :
			      copy_from_user(bytes, parts->base + skip, step))
			return -EFAULT;
		bytes += step;
		size -= step;
		skip = 0;
	}
	return 0;
}

/* A stream's read takes what one call gives; all else goes on to the end, or to a signal. */
static long transfer(struct file *file, const struct iovec *parts, size_t total, bool write,
		     struct io *io)
{
	size_t done = 0;
	long result;

	do {
		io->size = min(total - done, IO_CHUNK);
		if (write)
			result = copy_parts(parts, done, io->bytes, io->size, false) ?:
					 file->ops->write(file, io);
		else if ((result = file->ops->read(file, io)) > 0)
			result =
				copy_parts(parts, done, io->bytes, min((size_t)result, io->size), true) ?:
					result;
		done += max(result, 0L);
		io->position += max(result, 0L);
	} while (result > 0 && done < total &&
		 (write || file->ops->seekable ||
		  (io->flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL) &&
		 !(file->ops == &regular_operations ? READ_ONCE(this_process()->exiting) :
						      signal_pending()));
	if (result == -EPIPE && !(io->flags & MSG_NOSIGNAL))
		signal_self(SIGPIPE);
	return (long)done ?: result;
}

static int check_transfer(const struct file *file, bool write, long at)
{
	if ((file->flags & O_ACCMODE) == (write ? O_RDONLY : O_WRONLY))
		return -EBADF;
	if (at != AT_FILE_POSITION && !file->ops->seekable)
		return -ESPIPE;
	return (write ? file->ops->write : file->ops->read) ? 0 : -EINVAL;
}

long file_transfer(struct file *file, struct iovec *parts, size_t count, bool write, long at,
		   int *flags)
{
	bool moves = at == AT_FILE_POSITION && file->ops->seekable;
	struct io io = { .position = at,
			 .flags = (flags ? *flags : 0) |
				  (file->flags & O_NONBLOCK ? MSG_DONTWAIT : 0) };
	long result = check_transfer(file, write, at);
	char small[SMALL_BUFFER];
	size_t total = 0;

	for (size_t i = 0; i < count && !result; i++) {
		result = (long)parts[i].size < 0				 ? -EINVAL :
			 parts[i].size > USER_END - min(parts[i].base, USER_END) ? -EFAULT :
										   0;
		total += parts[i].size = min(parts[i].size, MAX_TRANSFER - total);
	}
	if (result ||
	    (!total && inode_type(file->inode) != S_IFSOCK && inode_type(file->inode) != S_IFDIR))
		return result;
	io.bytes = total <= sizeof(small) ? small : kmalloc(min(total, IO_CHUNK));
	if (!io.bytes)
		return -ENOMEM;
	if (moves) {
		mutex_lock(&file->lock);
		io.position = file->position;
	}
	result = transfer(file, parts, total, write, &io);
	if (moves) {
		file->position = io.position;
		mutex_unlock(&file->lock);
	}
	if (io.bytes != small)
		kfree(io.bytes);
	if (flags)
		*flags = io.flags;
	return result;
}

long file_transfer_user(struct file *file, unsigned long parts_at, size_t count, bool write,
			long at, int *flags)
{
	struct iovec few[FEW_PARTS], *parts;
	long result;

	if (count > UIO_MAXIOV)
		return -EINVAL;
	parts = count <= FEW_PARTS ? few : kmalloc(count * sizeof(*parts));
	result = !parts							 ? -ENOMEM :
		 copy_from_user(parts, parts_at, count * sizeof(*parts)) ?:
			  file_transfer(file, parts, count, write, at, flags);
	if (parts != few)
		kfree(parts);
	return result;
}

static long transfer_one(int fd, unsigned long buffer, size_t size, bool write, long at)
{
	return WITH_FILE(file, fd,
			 file_transfer(file, &(struct iovec){ buffer, size }, 1, write, at, NULL));
}

SYSCALL(0, read, int fd, unsigned long buffer, size_t size)
{
	return transfer_one(fd, buffer, size, false, AT_FILE_POSITION);
}

SYSCALL(1, write, int fd, unsigned long buffer, size_t size)
{
	return transfer_one(fd, buffer, size, true, AT_FILE_POSITION);
}

SYSCALL(17, pread64, int fd, unsigned long buffer, size_t size, long at)
{
	return at < 0 ? -EINVAL : transfer_one(fd, buffer, size, false, at);
}

SYSCALL(18, pwrite64, int fd, unsigned long buffer, size_t size, long at)
{
	return at < 0 ? -EINVAL : transfer_one(fd, buffer, size, true, at);
}

SYSCALL(19, readv, int fd, unsigned long parts_at, size_t count)
{
	return WITH_FILE(file, fd,
			 file_transfer_user(file, parts_at, count, false, AT_FILE_POSITION, NULL));
}

SYSCALL(20, writev, int fd, unsigned long parts_at, size_t count)
{
	return WITH_FILE(file, fd,
			 file_transfer_user(file, parts_at, count, true, AT_FILE_POSITION, NULL));
}

SYSCALL(295, preadv, int fd, unsigned long parts_at, size_t count, long at)
{
	return at < 0 ? -EINVAL :
			WITH_FILE(file, fd,
				  file_transfer_user(file, parts_at, count, false, at, NULL));
}

SYSCALL(296, pwritev, int fd, unsigned long parts_at, size_t count, long at)
{
	return at < 0 ? -EINVAL :
			WITH_FILE(file, fd,
				  file_transfer_user(file, parts_at, count, true, at, NULL));
}

/* At most a chunk: both callers may copy less than they were asked to. */
static long copy_between(struct file *to, unsigned long to_at, struct file *from,
			 unsigned long from_at, size_t size)
{
	struct io out = { .position = to->position,
			  .flags = to->flags & O_NONBLOCK ? MSG_DONTWAIT : 0 };
	u64 position = from->position;
	long result = check_transfer(from, false, 0) ?:
			      check_transfer(to, true, to_at ? 0 : AT_FILE_POSITION);

	result = result						     ?:
			 (from_at ? get_user(position, from_at) : 0) ?:
			 to_at ? get_user(out.position, to_at) :
				 0;
	if (result || from->ops != &regular_operations || to->flags & O_APPEND ||
	    (s64)(position | out.position) < 0)
		return result == -EBADF || result == -EFAULT ? result : -EINVAL;
	out.bytes = kmalloc(IO_CHUNK);
	result = out.bytes ? inode_read(from->inode, out.bytes, min(size, IO_CHUNK), position) :
			     -ENOMEM;
	out.size = result;
	result = result > 0 ? to->ops->write(to, &out) : result;
	kfree(out.bytes);
	if (result == -EPIPE)
		signal_self(SIGPIPE);
	if (result <= 0)
		return result;
	position += result;
	out.position += result;
	WRITE_ONCE(*(from_at ? &position : &from->position), position);
	WRITE_ONCE(*(to_at ? &out.position : &to->position), out.position);
	return (from_at ? put_user(position, from_at) : 0)	   ?:
		       (to_at ? put_user(out.position, to_at) : 0) ?:
								     result;
}

SYSCALL(40, sendfile, int to_fd, int from_fd, unsigned long position_at, size_t size)
{
	struct file *to = fd_get(to_fd);
	long result = to ? WITH_FILE(from, from_fd, copy_between(to, 0, from, position_at, size)) :
			   -EBADF;

	file_put(to);
	return result;
}

SYSCALL(326, copy_file_range, int from_fd, unsigned long from_at, int to_fd, unsigned long to_at,
	size_t size, int flags)
{
	struct file *to = fd_get(to_fd);
	long result =
		!to || to->flags & O_APPEND ?
			-EBADF :
		flags || to->ops != &regular_operations || (long)size < 0 ?
			-EINVAL :
			WITH_FILE(from, from_fd, copy_between(to, to_at, from, from_at, size));

	file_put(to);
	return result;
}

static long seek(struct file *file, long offset, unsigned int from)
{
	u64 size = file->ops == &regular_operations ? READ_ONCE(file->inode->size) :
						      file->content.length;
	long result;

	if (from > SEEK_HOLE || !file->ops->seekable)
		return from > SEEK_HOLE ? -EINVAL : -ESPIPE;
	if (inode_type(file->inode) == S_IFCHR)
		return 0;
	if (from >= SEEK_DATA && (u64)offset >= size)
		return -ENXIO;
	mutex_lock(&file->lock);
	result = from == SEEK_HOLE ? size :
				     offset + (from == SEEK_CUR ? file->position :
					       from == SEEK_END ? size :
								  0);
	if (result >= 0)
		file->position = result;
	mutex_unlock(&file->lock);
	return result < 0 ? -EINVAL : result;
}

SYSCALL(8, lseek, int fd, long offset, int from)
{
	return WITH_FILE(file, fd, seek(file, offset, from));
}

/* A listing is made when it is first read, so that changes meanwhile lose no entry. */
static void list_folder(struct inode *folder, struct text *entries)
{
	const struct entry *entry;

	entries->length = 0;
	mutex_lock(&tree_lock);
	folder_emit(entries, ".", folder->number, S_IFDIR);
	folder_emit(entries, "..", (folder->parent ?: folder)->number, S_IFDIR);
	list_for_each_entry(entry, &folder->entries, node)
		folder_emit(entries, entry->name, entry->inode->number, entry->inode->mode);
	if (folder->made_up && folder->made_up->list)
		folder->made_up->list(folder, entries);
	mutex_unlock(&tree_lock);
}

static long read_entries(struct file *file, unsigned long buffer, size_t room)
{
	struct text *entries = &file->content;
	size_t start = 0, end = 0;

	if (!file->position || !entries->length)
		list_folder(file->inode, entries);
	if (entries->failed)
		return -ENOMEM;
	/* Each has the next one's offset. The position is the program's, so it may be no entry's. */
	while (end < entries->length) {
		u64 next = ((const u64 *)(entries->bytes + end))[1];

		if (end < file->position)
			start = next;
		else if (next - start > room)
			break;
		end = next;
	}
	if (start == end)
		return end < entries->length ? -EINVAL : 0;
	file->position = end;
	return copy_to_user(buffer, entries->bytes + start, end - start) ?: (long)(end - start);
}

static long locked_read_entries(struct file *file, unsigned long buffer, size_t room)
{
	long result;

	if (inode_type(file->inode) != S_IFDIR)
		return -ENOTDIR;
	mutex_lock(&file->lock);
	result = read_entries(file, buffer, room);
	mutex_unlock(&file->lock);
	return result;
}

SYSCALL(217, getdents64, int fd, unsigned long buffer, unsigned int size)
{
	return WITH_FILE(file, fd, locked_read_entries(file, buffer, size));
}
