/* System calls that open, copy, set up and close descriptors. */
#include <lib/string.h>

#include "../user/syscall.h"
#include "fs.h"

#define CLOSE_RANGE_CLOEXEC 4
#define MFD_CLOEXEC 1
#define MFD_FLAGS 3
#define SETTABLE_FLAGS (O_APPEND | O_NONBLOCK)

enum {
	F_DUPFD,
	F_GETFD,
	F_SETFD,
	F_GETFL,
	F_SETFL,
	F_DUPFD_CLOEXEC = 1030,
	F_SETPIPE_SZ,
	F_GETPIPE_SZ
};
enum {
	FIONREAD = 0x541b,
	FIONBIO = 0x5421,
	FIONCLEX = 0x5450,
	FIOCLEX
};

SYSCALL(257, openat, int dirfd, unsigned long user_path, int flags, int mode)
{
	char path[PATH_MAX];
	struct file *file;

	return copy_string_from_user(path, user_path, sizeof(path))    ?:
		       file_open_path(dirfd, path, flags, mode, &file) ?:
									 fd_alloc(file, 0, flags);
}

SYSCALL(2, open, unsigned long user_path, int flags, int mode)
{
	return sys_openat(AT_FDCWD, user_path, flags, mode);
}

SYSCALL(85, creat, unsigned long user_path, int mode)
{
	return sys_open(user_path, O_WRONLY | O_CREAT | O_TRUNC, mode);
}

SYSCALL(319, memfd_create, unsigned long name_path, int flags)
{
	char name[NAME_MAX + 1] = "/memfd:";
	int error =
		copy_string_from_user(name + strlen(name), name_path, sizeof(name) - strlen(name));
	struct inode *inode;
	struct file *file;

	if (error || flags & ~MFD_FLAGS)
		return error == -EFAULT ? error : -EINVAL;
	inode = inode_new(S_IFREG | 0777);
	error = inode ? file_open(inode, O_RDWR | O_LARGEFILE, name, &file) : -ENOMEM;
	inode_put(inode);
	return error ?: fd_alloc(file, 0, flags & MFD_CLOEXEC ? O_CLOEXEC : 0);
}

SYSCALL(3, close, int fd)
{
	return fd_replace(fd, NULL, 0);
}

SYSCALL(436, close_range, unsigned int first, unsigned int last, int flags)
{
	if (first > last || flags & ~CLOSE_RANGE_CLOEXEC)
		return -EINVAL;
	for (u64 fd = first; fd <= last && fd < (u64)READ_ONCE(this_process()->descriptors.room);
	     fd++)
		if (flags)
			fd_close_on_exec(fd, true);
		else
			fd_replace(fd, NULL, 0);
	return 0;
}

static long set_flags(struct file *file, int mask, int flags)
{
	WRITE_ONCE(file->flags, (file->flags & ~mask) | (flags & mask));
	return 0;
}

static long control_file(struct file *file, int command, unsigned long argument)
{
	if (command == F_GETFL || file->flags & O_PATH)
		return command == F_GETFL ? file->flags : -EBADF;
	if (command == F_SETFL)
		return argument & O_ASYNC ? -ENOSYS : set_flags(file, SETTABLE_FLAGS, argument);
	if (command == F_SETPIPE_SZ || command == F_GETPIPE_SZ)
		return pipe_resize(file, command == F_SETPIPE_SZ ? (long)(u32)argument : -1);
	return file_lock_command(file, command, argument);
}

SYSCALL(72, fcntl, int fd, int command, unsigned long argument)
{
	struct file *file;
	long result;

	if (command == F_GETFD || command == F_SETFD)
		return command == F_GETFD ? fd_close_on_exec(fd, -1) :
					    min(fd_close_on_exec(fd, argument & 1), 0);
	file = fd_get_any(fd);
	if (!file)
		return -EBADF;
	if (command != F_DUPFD && command != F_DUPFD_CLOEXEC)
		result = control_file(file, command, argument);
	else if ((u32)argument >= this_process()->limits[RLIMIT_NOFILE].soft)
		result = -EINVAL;
	else
		return fd_alloc(file, argument, command == F_DUPFD ? 0 : O_CLOEXEC);
	file_put(file);
	return result;
}

SYSCALL(32, dup, int fd)
{
	return sys_fcntl(fd, F_DUPFD, 0);
}

SYSCALL(292, dup3, int fd, int copy, int flags)
{
	struct file *file;

	if (fd == copy || flags & ~O_CLOEXEC)
		return -EINVAL;
	file = fd_get_any(fd);
	return !file ? -EBADF : fd_replace(copy, file, flags) ?: copy;
}

SYSCALL(33, dup2, int fd, int copy)
{
	return fd == copy ? min(fd_close_on_exec(fd, -1), 0) ?: fd : sys_dup3(fd, copy, 0);
}

/* Nothing is a terminal. */
static long control_device(struct file *file, unsigned int request, unsigned long argument)
{
	int value;

	if (request == FIONBIO)
		return get_user(value, argument) ?:
			       set_flags(file, O_NONBLOCK, value ? O_NONBLOCK : 0);
	if (request != FIONREAD || (!file->ops->readable && file->ops != &regular_operations))
		return -ENOTTY;
	value = file->ops->readable ? file->ops->readable(file) :
				      file->inode->size - file->position;
	return put_user(value, argument);
}

SYSCALL(16, ioctl, int fd, unsigned int request, unsigned long argument)
{
	bool sets_flag = request == FIOCLEX || request == FIONCLEX;

	return WITH_FILE(file, fd,
			 sets_flag ? sys_fcntl(fd, F_SETFD, request == FIOCLEX) :
				     control_device(file, request, argument));
}

/* A file has no other copy than the one that programs see. */
SYSCALL(74, fsync, int fd)
{
	return WITH_FILE(
		file, fd,
		file->ops == &regular_operations || file->ops == &folder_operations ? 0 : -EINVAL);
}

SYSCALL(75, fdatasync, int fd)
{
	return sys_fsync(fd);
}

SYSCALL(162, sync, void)
{
	return 0;
}

SYSCALL(221, fadvise64, int fd, long offset, long size, int advice)
{
	return WITH_FILE(file, fd,
			 inode_type(file->inode) == S_IFIFO   ? -ESPIPE :
			 advice < 0 || advice > 5 || size < 0 ? -EINVAL :
								0);
}
