/* System calls on files. */
#include <lego/mm.h>
#include <lib/string.h>

#include "../user/syscall.h"
#include "files.h"

#define AT_CURRENT_FOLDER (-100)
#define AT_EMPTY_PATH 0x1000
#define O_CREATE 0100
#define O_DIRECTORY 0200000
#define ACCESS_WRITE 2
#define MAX_PARTS 1024
#define OWN_POSITION (-1L)

enum {
	SEEK_SET,
	SEEK_CUR,
	SEEK_END
};
enum {
	F_DUPFD,
	F_GETFD,
	F_SETFD,
	F_GETFL,
	F_SETFL,
	F_DUPFD_CLOEXEC = 1030
};

struct iovec {
	unsigned long base, size;
};

struct stat {
	u64 device, inode, links;
	u32 mode, user, group, padding;
	u64 special_device, size, block_size, blocks;
	struct timespec times[3];
	u64 unused[3];
};

static long read_content(struct open_file *file, struct iovec part, u64 *position)
{
	size_t size = *position < file->size ? min(part.size, (size_t)(file->size - *position)) : 0;

	if (size && copy_to_user(part.base, file->content + *position, size))
		return -EFAULT;
	*position += size;
	return size;
}

/* A read takes what one call to the stream gives; a write goes on to the end. */
static long use_stream(struct open_file *file, struct iovec part, bool write)
{
	char *buffer = kmalloc(min(part.size, IO_CHUNK));
	long done = 0, result = buffer ? 0 : -ENOMEM;

	while (buffer && (size_t)done < part.size && !READ_ONCE(process.ending)) {
		size_t size = min(part.size - done, IO_CHUNK);

		if (write)
			result = copy_from_user(buffer, part.base + done, size) ?:
					 file->write(file, buffer, size);
		else if ((result = file->read(file, buffer, size)) > 0)
			result = copy_to_user(part.base + done, buffer, result) ?: result;
		done += max(result, 0L);
		if (result <= 0 || (!write && file->mode == MODE_PIPE))
			break;
	}
	kfree(buffer);
	return done ?: result;
}

static long transfer_part(struct open_file *file, struct iovec part, bool write, u64 *position)
{
	if (file->access == (write ? O_RDONLY : O_WRONLY))
		return -EBADF;
	if (file->mode == MODE_FOLDER)
		return -EISDIR;
	if (!write && file->mode == MODE_FILE)
		return read_content(file, part, position);
	return write || file->read ? use_stream(file, part, write) : -EBADF;
}

/* The parts are the program's array at `parts_at`, or else `only`. */
static long transfer(int descriptor, struct iovec only, unsigned long parts_at, unsigned long count,
		     bool write, long at)
{
	struct open_file *file = descriptor_get(descriptor);
	long done = 0, result = 0;
	u64 position = at;

	if (!file)
		return -EBADF;
	mutex_lock(&file->lock);
	if (count > MAX_PARTS || (at != OWN_POSITION && file->mode == MODE_PIPE))
		result = count > MAX_PARTS ? -EINVAL : -ESPIPE;
	for (unsigned long i = 0; i < count && result >= 0; i++) {
		struct iovec part = only;

		result = parts_at ? get_user(part, parts_at + i * sizeof(part)) : 0;
		result = result ?:
				  transfer_part(file, part, write,
						at == OWN_POSITION ? &file->position : &position);
		done += max(result, 0L);
		if ((size_t)result < part.size || (result > 0 && !write && file->mode == MODE_PIPE))
			break;
	}
	mutex_unlock(&file->lock);
	file_put(file);
	return done ?: result;
}

SYSCALL(0, read, int descriptor, unsigned long buffer, size_t size)
{
	return transfer(descriptor, (struct iovec){ buffer, size }, 0, 1, false, OWN_POSITION);
}

SYSCALL(1, write, int descriptor, unsigned long buffer, size_t size)
{
	return transfer(descriptor, (struct iovec){ buffer, size }, 0, 1, true, OWN_POSITION);
}

SYSCALL(17, pread64, int descriptor, unsigned long buffer, size_t size, long at)
{
	return at < 0 ? -EINVAL :
			transfer(descriptor, (struct iovec){ buffer, size }, 0, 1, false, at);
}

SYSCALL(19, readv, int descriptor, unsigned long parts, unsigned long count)
{
	return transfer(descriptor, (struct iovec){ 0, 1 }, parts, count, false, OWN_POSITION);
}

SYSCALL(20, writev, int descriptor, unsigned long parts, unsigned long count)
{
	return transfer(descriptor, (struct iovec){ 0, 1 }, parts, count, true, OWN_POSITION);
}

static int open_path(int folder, unsigned long path_at, int access, bool with_content,
		     struct open_file **file)
{
	char name[PATH_SIZE - 8], path[PATH_SIZE];
	int error = string_from_user(name, path_at, sizeof(name));
	struct open_file *parent;

	if (error || name[0] == '/' || folder == AT_CURRENT_FOLDER)
		return error ?: file_open(name, access, with_content, file);
	parent = descriptor_get(folder);
	error = !parent ? -EBADF : parent->mode != MODE_FOLDER ? -ENOTDIR : 0;
	if (!error)
		format(path, sizeof(path), "%s/%s", parent->path, name);
	file_put(parent);
	return error ?: file_open(path, access, with_content, file);
}

SYSCALL(257, openat, int folder, unsigned long path_at, int flags)
{
	struct open_file *file;
	int error = open_path(folder, path_at, flags & O_ACCESS_MODE, true, &file);

	if (error)
		return error == -ENOENT && flags & O_CREATE ? -EROFS : error;
	if (!(flags & O_DIRECTORY) || file->mode == MODE_FOLDER)
		return descriptor_add(file, 0);
	file_put(file);
	return -ENOTDIR;
}

SYSCALL(2, open, unsigned long path_at, int flags)
{
	return sys_openat(AT_CURRENT_FOLDER, path_at, flags);
}

SYSCALL(3, close, int descriptor)
{
	return descriptor_replace(descriptor, NULL);
}

/* Takes over the reference. */
static long report_status(struct open_file *file, unsigned long status_at)
{
	struct stat status = { .device = 1, .links = 1, .block_size = PAGE_SIZE };

	if (!file)
		return -EBADF;
	for (const char *c = file->path; *c; c++)
		status.inode = status.inode * 131 + (u8)*c;
	status.mode = file->mode | (file->write ? 0666 : 0555);
	status.size = file->size;
	status.blocks = DIV_ROUND_UP(file->size, 512);
	file_put(file);
	return put_user(status, status_at);
}

SYSCALL(5, fstat, int descriptor, unsigned long status_at)
{
	return report_status(descriptor_get(descriptor), status_at);
}

SYSCALL(262, newfstatat, int folder, unsigned long path_at, unsigned long status_at, int flags)
{
	struct open_file *file;
	char first;

	if (flags & AT_EMPTY_PATH && (!path_at || (!get_user(first, path_at) && !first)))
		return sys_fstat(folder, status_at);
	return open_path(folder, path_at, O_RDONLY, false, &file) ?: report_status(file, status_at);
}

SYSCALL(4, stat, unsigned long path_at, unsigned long status_at)
{
	return sys_newfstatat(AT_CURRENT_FOLDER, path_at, status_at, 0);
}

SYSCALL(6, lstat, unsigned long path_at, unsigned long status_at)
{
	return sys_stat(path_at, status_at);
}

SYSCALL(269, faccessat, int folder, unsigned long path_at, int wanted)
{
	struct open_file *file;
	int error = open_path(folder, path_at, O_RDONLY, false, &file);

	if (error)
		return error;
	error = wanted & ACCESS_WRITE && !file->write ? -EROFS : 0;
	file_put(file);
	return error;
}

SYSCALL(21, access, unsigned long path_at, int wanted)
{
	return sys_faccessat(AT_CURRENT_FOLDER, path_at, wanted);
}

SYSCALL(8, lseek, int descriptor, long offset, unsigned int from)
{
	struct open_file *file = descriptor_get(descriptor);
	long result;

	if (!file)
		return -EBADF;
	mutex_lock(&file->lock);
	result = offset + (from == SEEK_CUR ? file->position : from == SEEK_END ? file->size : 0);
	if (file->mode == MODE_PIPE)
		result = -ESPIPE;
	else if (from > SEEK_END || result < 0)
		result = -EINVAL;
	else
		file->position = result;
	mutex_unlock(&file->lock);
	file_put(file);
	return result;
}

SYSCALL(72, fcntl, int descriptor, int command, int argument)
{
	struct open_file *file = descriptor_get(descriptor);
	long result = -ENOSYS;

	if (!file)
		return -EBADF;
	if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
		return descriptor_add(file, argument);
	/* With no exec and nothing that blocks for long, these flags change nothing. */
	if (command == F_GETFD || command == F_SETFD || command == F_SETFL)
		result = 0;
	else if (command == F_GETFL)
		result = file->access;
	file_put(file);
	return result;
}

SYSCALL(32, dup, int descriptor)
{
	return sys_fcntl(descriptor, F_DUPFD, 0);
}

SYSCALL(33, dup2, int descriptor, int copy)
{
	struct open_file *file = descriptor_get(descriptor);

	return !file ? -EBADF : descriptor_replace(copy, file) ?: copy;
}

SYSCALL(292, dup3, int descriptor, int copy)
{
	return descriptor == copy ? -EINVAL : sys_dup2(descriptor, copy);
}

SYSCALL(16, ioctl, int descriptor)
{
	return sys_fcntl(descriptor, F_GETFD, 0) ?: -ENOTTY;
}

SYSCALL(79, getcwd, unsigned long buffer, size_t size)
{
	return size < 2 ? -ERANGE : copy_to_user(buffer, "/", 2) ?: 2;
}

SYSCALL(267, readlinkat, int folder, unsigned long path_at, unsigned long buffer, size_t size)
{
	const char *own_path = process.program->path;
	char path[PATH_SIZE];
	int error = string_from_user(path, path_at, sizeof(path));

	if (error || strcmp(path, "/proc/self/exe"))
		return error ?: sys_faccessat(folder, path_at, 0) ?: -EINVAL;
	size = min(size, strlen(own_path));
	return copy_to_user(buffer, own_path, size) ?: (long)size;
}

SYSCALL(89, readlink, unsigned long path_at, unsigned long buffer, size_t size)
{
	return sys_readlinkat(AT_CURRENT_FOLDER, path_at, buffer, size);
}
