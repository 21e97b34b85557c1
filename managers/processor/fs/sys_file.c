/* System calls on files. */
#include <lego/mm.h>
#include <lib/string.h>

#include "../user/syscall.h"
#include "files.h"

#define AT_FDCWD (-100)
#define AT_EMPTY_PATH 0x1000
#define O_CREAT 0100
#define O_DIRECTORY 0200000
#define W_OK 2
#define UIO_MAXIOV 1024
#define FILE_POSITION (-1L)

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

static long read_content(struct open_file *file, struct iovec iov, u64 *position)
{
	size_t size = *position < file->size ? min(iov.size, (size_t)(file->size - *position)) : 0;

	if (size && copy_to_user(iov.base, file->content + *position, size))
		return -EFAULT;
	*position += size;
	return size;
}

/* A read takes what one call to the stream gives; a write goes on to the end. */
static long rw_stream(struct open_file *file, struct iovec iov, bool write)
{
	char *buffer = kmalloc(min(iov.size, IO_CHUNK));
	long done = 0, result = buffer ? 0 : -ENOMEM;

	while (buffer && (size_t)done < iov.size && !READ_ONCE(process.ending)) {
		size_t size = min(iov.size - done, IO_CHUNK);

		if (write)
			result = copy_from_user(buffer, iov.base + done, size) ?:
					 file->write(file, buffer, size);
		else if ((result = file->read(file, buffer, size)) > 0)
			result = copy_to_user(iov.base + done, buffer, result) ?: result;
		done += max(result, 0L);
		if (result <= 0 || (!write && file->mode == S_IFIFO))
			break;
	}
	kfree(buffer);
	return done ?: result;
}

static long rw_segment(struct open_file *file, struct iovec iov, bool write, u64 *position)
{
	if (file->access == (write ? O_RDONLY : O_WRONLY))
		return -EBADF;
	if (file->mode == S_IFDIR)
		return -EISDIR;
	if (!write && file->mode == S_IFREG)
		return read_content(file, iov, position);
	return write || file->read ? rw_stream(file, iov, write) : -EBADF;
}

/* The parts are the program's array at `user_iov`, or else `only`. */
static long do_rw(int fd, struct iovec only, unsigned long user_iov, unsigned long count,
		  bool write, long at)
{
	struct open_file *file = fd_get(fd);
	long done = 0, result = 0;
	u64 position = at;

	if (!file)
		return -EBADF;
	mutex_lock(&file->lock);
	if (count > UIO_MAXIOV || (at != FILE_POSITION && file->mode == S_IFIFO))
		result = count > UIO_MAXIOV ? -EINVAL : -ESPIPE;
	for (unsigned long i = 0; i < count && result >= 0; i++) {
		struct iovec iov = only;

		result = user_iov ? get_user(iov, user_iov + i * sizeof(iov)) : 0;
		result = result ?:
				  rw_segment(file, iov, write,
					     at == FILE_POSITION ? &file->position : &position);
		done += max(result, 0L);
		if ((size_t)result < iov.size || (result > 0 && !write && file->mode == S_IFIFO))
			break;
	}
	mutex_unlock(&file->lock);
	file_put(file);
	return done ?: result;
}

SYSCALL(0, read, int fd, unsigned long buffer, size_t size)
{
	return do_rw(fd, (struct iovec){ buffer, size }, 0, 1, false, FILE_POSITION);
}

SYSCALL(1, write, int fd, unsigned long buffer, size_t size)
{
	return do_rw(fd, (struct iovec){ buffer, size }, 0, 1, true, FILE_POSITION);
}

SYSCALL(17, pread64, int fd, unsigned long buffer, size_t size, long at)
{
	return at < 0 ? -EINVAL : do_rw(fd, (struct iovec){ buffer, size }, 0, 1, false, at);
}

SYSCALL(19, readv, int fd, unsigned long user_iov, unsigned long count)
{
	return do_rw(fd, (struct iovec){ 0, 1 }, user_iov, count, false, FILE_POSITION);
}

SYSCALL(20, writev, int fd, unsigned long user_iov, unsigned long count)
{
	return do_rw(fd, (struct iovec){ 0, 1 }, user_iov, count, true, FILE_POSITION);
}

static int open_path(int dirfd, unsigned long user_path, int access, bool with_content,
		     struct open_file **file)
{
	char name[PATH_SIZE - 8], path[PATH_SIZE];
	int error = copy_string_from_user(name, user_path, sizeof(name));
	struct open_file *parent;

	if (error || name[0] == '/' || dirfd == AT_FDCWD)
		return error ?: file_open(name, access, with_content, file);
	parent = fd_get(dirfd);
	error = !parent ? -EBADF : parent->mode != S_IFDIR ? -ENOTDIR : 0;
	if (!error)
		format(path, sizeof(path), "%s/%s", parent->path, name);
	file_put(parent);
	return error ?: file_open(path, access, with_content, file);
}

SYSCALL(257, openat, int dirfd, unsigned long user_path, int flags)
{
	struct open_file *file;
	int error = open_path(dirfd, user_path, flags & O_ACCMODE, true, &file);

	if (error)
		return error == -ENOENT && flags & O_CREAT ? -EROFS : error;
	if (!(flags & O_DIRECTORY) || file->mode == S_IFDIR)
		return fd_alloc(file, 0);
	file_put(file);
	return -ENOTDIR;
}

SYSCALL(2, open, unsigned long user_path, int flags)
{
	return sys_openat(AT_FDCWD, user_path, flags);
}

SYSCALL(3, close, int fd)
{
	return fd_replace(fd, NULL);
}

/* Takes over the reference. */
static long copy_stat_to_user(struct open_file *file, unsigned long statbuf)
{
	struct stat st = { .device = 1, .links = 1, .block_size = PAGE_SIZE };

	if (!file)
		return -EBADF;
	for (const char *c = file->path; *c; c++)
		st.inode = st.inode * 131 + (u8)*c;
	st.mode = file->mode | (file->write ? 0666 : 0555);
	st.size = file->size;
	st.blocks = DIV_ROUND_UP(file->size, 512);
	file_put(file);
	return put_user(st, statbuf);
}

SYSCALL(5, fstat, int fd, unsigned long statbuf)
{
	return copy_stat_to_user(fd_get(fd), statbuf);
}

SYSCALL(262, newfstatat, int dirfd, unsigned long user_path, unsigned long statbuf, int flags)
{
	struct open_file *file;
	char first;

	if (flags & AT_EMPTY_PATH && (!user_path || (!get_user(first, user_path) && !first)))
		return sys_fstat(dirfd, statbuf);
	return open_path(dirfd, user_path, O_RDONLY, false, &file) ?:
								     copy_stat_to_user(file, statbuf);
}

SYSCALL(4, stat, unsigned long user_path, unsigned long statbuf)
{
	return sys_newfstatat(AT_FDCWD, user_path, statbuf, 0);
}

SYSCALL(6, lstat, unsigned long user_path, unsigned long statbuf)
{
	return sys_stat(user_path, statbuf);
}

SYSCALL(269, faccessat, int dirfd, unsigned long user_path, int wanted)
{
	struct open_file *file;
	int error = open_path(dirfd, user_path, O_RDONLY, false, &file);

	if (error)
		return error;
	error = wanted & W_OK && !file->write ? -EROFS : 0;
	file_put(file);
	return error;
}

SYSCALL(21, access, unsigned long user_path, int wanted)
{
	return sys_faccessat(AT_FDCWD, user_path, wanted);
}

SYSCALL(8, lseek, int fd, long offset, unsigned int from)
{
	struct open_file *file = fd_get(fd);
	long result;

	if (!file)
		return -EBADF;
	mutex_lock(&file->lock);
	result = offset + (from == SEEK_CUR ? file->position : from == SEEK_END ? file->size : 0);
	if (file->mode == S_IFIFO)
		result = -ESPIPE;
	else if (from > SEEK_END || result < 0)
		result = -EINVAL;
	else
		file->position = result;
	mutex_unlock(&file->lock);
	file_put(file);
	return result;
}

SYSCALL(72, fcntl, int fd, int command, int argument)
{
	struct open_file *file = fd_get(fd);
	long result = -ENOSYS;

	if (!file)
		return -EBADF;
	if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
		return fd_alloc(file, argument);
	/* With no exec and nothing that blocks for long, these flags change nothing. */
	if (command == F_GETFD || command == F_SETFD || command == F_SETFL)
		result = 0;
	else if (command == F_GETFL)
		result = file->access;
	file_put(file);
	return result;
}

SYSCALL(32, dup, int fd)
{
	return sys_fcntl(fd, F_DUPFD, 0);
}

SYSCALL(33, dup2, int fd, int copy)
{
	struct open_file *file = fd_get(fd);

	return !file ? -EBADF : fd_replace(copy, file) ?: copy;
}

SYSCALL(292, dup3, int fd, int copy)
{
	return fd == copy ? -EINVAL : sys_dup2(fd, copy);
}

SYSCALL(16, ioctl, int fd)
{
	return sys_fcntl(fd, F_GETFD, 0) ?: -ENOTTY;
}

SYSCALL(79, getcwd, unsigned long buffer, size_t size)
{
	return size < 2 ? -ERANGE : copy_to_user(buffer, "/", 2) ?: 2;
}

SYSCALL(267, readlinkat, int dirfd, unsigned long user_path, unsigned long buffer, size_t size)
{
	const char *own_path = process.program->path;
	char path[PATH_SIZE];
	int error = copy_string_from_user(path, user_path, sizeof(path));

	if (error || strcmp(path, "/proc/self/exe"))
		return error ?: sys_faccessat(dirfd, user_path, 0) ?: -EINVAL;
	size = min(size, strlen(own_path));
	return copy_to_user(buffer, own_path, size) ?: (long)size;
}

SYSCALL(89, readlink, unsigned long user_path, unsigned long buffer, size_t size)
{
	return sys_readlinkat(AT_FDCWD, user_path, buffer, size);
}
