/* System calls that read and set a file's attributes. */
#include <lego/rpc.h>

#include "../pcache/pcache.h"
#include "../user/syscall.h"
#include "fs.h"

#define AT_EACCESS 0x200
#define UTIME_NOW ((1L << 30) - 1)
#define UTIME_OMIT ((1L << 30) - 2)
#define TMPFS_MAGIC 0x01021994
#define STATX_BASIC_STATS 0x7ff
#define FALLOC_FL_KEEP_SIZE 1
#define FALLOC_FL_PUNCH_HOLE 2
#define S_ISID 06000
#define KEEP_ID U32_MAX

#define WITH_INODE(name, dirfd, user_path, flags, expression)             \
	({                                                                \
		struct inode *name;                                       \
		long result__ = inode_at(dirfd, user_path, flags, &name); \
                                                                          \
		if (!result__) {                                          \
			result__ = (expression);                          \
			inode_put(name);                                  \
		}                                                         \
		result__;                                                 \
	})

struct stat {
	u64 device, inode, links;
	u32 mode, user, group, padding;
	u64 special_device, size, block_size, blocks;
	struct timespec accessed, modified, changed;
	u64 unused[3];
};

struct statx {
	u32 mask, block_size;
	u64 attributes;
	u32 links, user, group, mode;
	u64 inode, size, blocks, attributes_mask;
	struct timespec accessed, born, changed, modified;
	u32 special_major, special_minor, major, minor;
	u64 unused[14];
};

static struct timespec timespec_of(s64 ns)
{
	s64 seconds = ns / (s64)NSEC_PER_SEC - (ns % (s64)NSEC_PER_SEC < 0);

	return (struct timespec){ seconds, ns - seconds * NSEC_PER_SEC };
}

static struct stat stat_of(struct inode *inode)
{
	bool is_folder = inode_type(inode) == S_IFDIR;
	const struct entry *entry;
	struct stat stat;

	mutex_lock(&tree_lock);
	stat = (struct stat){ .device = 1,
			      .inode = inode->number,
			      .links = inode->links + (is_folder && inode->links),
			      .mode = inode->mode,
			      .user = inode->user,
			      .group = inode->group,
			      .special_device = inode_type(inode) == S_IFCHR ? inode->argument : 0,
			      .size = is_folder ? PAGE_SIZE : inode->size,
			      .block_size = PAGE_SIZE,
			      .blocks = DIV_ROUND_UP(inode->size, PAGE_SIZE) * (PAGE_SIZE / 512),
			      .accessed = timespec_of(inode->accessed),
			      .modified = timespec_of(inode->modified),
			      .changed = timespec_of(inode->changed) };
	list_for_each_entry(entry, &inode->entries, node)
		stat.links += inode_type(entry->inode) == S_IFDIR;
	mutex_unlock(&tree_lock);
	return stat;
}

static long put_stat(struct stat stat, unsigned long buffer)
{
	return put_user(stat, buffer);
}

SYSCALL(262, newfstatat, int dirfd, unsigned long user_path, unsigned long buffer, int flags)
{
	return WITH_INODE(inode, dirfd, user_path, flags, put_stat(stat_of(inode), buffer));
}

SYSCALL(4, stat, unsigned long user_path, unsigned long buffer)
{
	return sys_newfstatat(AT_FDCWD, user_path, buffer, 0);
}

SYSCALL(6, lstat, unsigned long user_path, unsigned long buffer)
{
	return sys_newfstatat(AT_FDCWD, user_path, buffer, AT_SYMLINK_NOFOLLOW);
}

SYSCALL(5, fstat, int fd, unsigned long buffer)
{
	return fd < 0 ? -EBADF : sys_newfstatat(fd, 0, buffer, AT_EMPTY_PATH);
}

static long put_statx(struct stat stat, unsigned long buffer)
{
	struct statx statx = { STATX_BASIC_STATS,
			       stat.block_size,
			       0,
			       stat.links,
			       stat.user,
			       stat.group,
			       stat.mode,
			       stat.inode,
			       stat.size,
			       stat.blocks,
			       .accessed = stat.accessed,
			       .changed = stat.changed,
			       .modified = stat.modified,
			       stat.special_device >> 8,
			       stat.special_device & 0xff,
			       0,
			       stat.device };

	return put_user(statx, buffer);
}

SYSCALL(332, statx, int dirfd, unsigned long user_path, int flags, unsigned int mask,
	unsigned long buffer)
{
	return WITH_INODE(inode, dirfd, user_path, flags, put_statx(stat_of(inode), buffer));
}

static long put_statfs(unsigned long buffer)
{
	u64 free = memory_sizes().free / PAGE_SIZE;
	u64 statfs[15] = { TMPFS_MAGIC, PAGE_SIZE, rpc_remote_pages,
			   free,	free,	   rpc_remote_pages,
			   free,	1,	   NAME_MAX,
			   PAGE_SIZE };

	return put_user(statfs, buffer);
}

SYSCALL(137, statfs, unsigned long user_path, unsigned long buffer)
{
	return WITH_INODE(inode, AT_FDCWD, user_path, 0, put_statfs(buffer));
}

SYSCALL(138, fstatfs, int fd, unsigned long buffer)
{
	return min(fd_close_on_exec(fd, -1), 0) ?: put_statfs(buffer);
}

static long check_access(const struct inode *inode, int wanted, int flags)
{
	const struct credentials *ids = &this_process()->ids;

	if (!(flags & AT_EACCESS) && ids->user[REAL_ID] != ids->user[EFFECTIVE_ID])
		return -ENOSYS;
	return inode_permits(inode, wanted);
}

SYSCALL(439, faccessat2, int dirfd, unsigned long user_path, int wanted, int flags)
{
	return wanted & ~7 ? -EINVAL :
			     WITH_INODE(inode, dirfd, user_path, flags,
					check_access(inode, wanted, flags));
}

SYSCALL(269, faccessat, int dirfd, unsigned long user_path, int wanted)
{
	return sys_faccessat2(dirfd, user_path, wanted, 0);
}

SYSCALL(21, access, unsigned long user_path, int wanted)
{
	return sys_faccessat(AT_FDCWD, user_path, wanted);
}

static long change_mode(struct inode *inode, u32 mode)
{
	if (!inode_is_ours(inode))
		return -EPERM;
	WRITE_ONCE(inode->mode, inode_type(inode) | (mode & S_IALLUGO));
	inode->changed = real_time_ns();
	return 0;
}

SYSCALL(268, fchmodat, int dirfd, unsigned long user_path, int mode)
{
	return WITH_INODE(inode, dirfd, user_path, 0, change_mode(inode, mode));
}

SYSCALL(90, chmod, unsigned long user_path, int mode)
{
	return sys_fchmodat(AT_FDCWD, user_path, mode);
}

SYSCALL(91, fchmod, int fd, int mode)
{
	return WITH_FILE(file, fd, change_mode(file->inode, mode));
}

static long change_owner(struct inode *inode, u32 user, u32 group)
{
	user = user == KEEP_ID ? inode->user : user;
	group = group == KEEP_ID ? inode->group : group;
	if (!process_is_root() && (!inode_is_ours(inode) || user != inode->user ||
				   (group != inode->group && !process_is_in_group(group))))
		return -EPERM;
	inode->user = user;
	inode->group = group;
	return change_mode(inode, inode->mode & ~(inode_type(inode) == S_IFDIR ? 0 : S_ISID));
}

SYSCALL(260, fchownat, int dirfd, unsigned long user_path, int user, int group, int flags)
{
	return WITH_INODE(inode, dirfd, user_path, flags, change_owner(inode, user, group));
}

SYSCALL(92, chown, unsigned long user_path, int user, int group)
{
	return sys_fchownat(AT_FDCWD, user_path, user, group, 0);
}

SYSCALL(94, lchown, unsigned long user_path, int user, int group)
{
	return sys_fchownat(AT_FDCWD, user_path, user, group, AT_SYMLINK_NOFOLLOW);
}

SYSCALL(93, fchown, int fd, int user, int group)
{
	return WITH_FILE(file, fd, change_owner(file->inode, user, group));
}

static long change_times(struct inode *inode, const struct timespec *times)
{
	u64 *fields[] = { &inode->accessed, &inode->modified }, now = real_time_ns();
	bool only_now = times[0].tv_nsec == UTIME_NOW && times[1].tv_nsec == UTIME_NOW;

	if (!inode_is_ours(inode) && (!only_now || inode_permits(inode, MAY_WRITE)))
		return only_now ? -EACCES : -EPERM;
	for (int i = 0; i < 2; i++)
		if (times[i].tv_nsec != UTIME_OMIT)
			*fields[i] = times[i].tv_nsec == UTIME_NOW ?
					     now :
					     clamp(times[i].tv_sec, -(1L << 33), 1L << 33) *
							     NSEC_PER_SEC +
						     times[i].tv_nsec;
	inode->changed = now;
	return 0;
}

SYSCALL(280, utimensat, int dirfd, unsigned long user_path, unsigned long times_at, int flags)
{
	struct timespec times[2] = { { 0, UTIME_NOW }, { 0, UTIME_NOW } };

	if (times_at && get_user(times, times_at))
		return -EFAULT;
	for (int i = 0; i < 2; i++)
		if ((u64)times[i].tv_nsec >= NSEC_PER_SEC && times[i].tv_nsec != UTIME_NOW &&
		    times[i].tv_nsec != UTIME_OMIT)
			return -EINVAL;
	return WITH_INODE(inode, dirfd, user_path, flags | (user_path ? 0 : AT_EMPTY_PATH),
			  change_times(inode, times));
}

static long change_size(struct inode *inode, long size)
{
	if (inode->ops != &regular_operations || size < 0)
		return inode_type(inode) == S_IFDIR ? -EISDIR : -EINVAL;
	return inode_truncate(inode, size);
}

SYSCALL(76, truncate, unsigned long user_path, long size)
{
	return WITH_INODE(inode, AT_FDCWD, user_path, 0,
			  inode_permits(inode, MAY_WRITE) ?: change_size(inode, size));
}

SYSCALL(77, ftruncate, int fd, long size)
{
	return WITH_FILE(file, fd,
			 file->flags & O_ACCMODE ? change_size(file->inode, size) : -EINVAL);
}

/* No room is set aside: a memory node finds it when a page is written back. */
static long allocate(struct file *file, int mode, u64 from, u64 to)
{
	if (!(file->flags & O_ACCMODE) || file->ops != &regular_operations)
		return !(file->flags & O_ACCMODE)	  ? -EBADF :
		       inode_type(file->inode) == S_IFIFO ? -ESPIPE :
							    -ENODEV;
	if (mode == (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE))
		inode_punch_pages(file->inode, from, to);
	else if (mode & ~FALLOC_FL_KEEP_SIZE)
		return -EOPNOTSUPP;
	job_check_pcache();
	return mode || to <= file->inode->size ? 0 : inode_resize(file->inode, to, false);
}

SYSCALL(285, fallocate, int fd, int mode, long offset, long size)
{
	return WITH_FILE(file, fd,
			 offset < 0 || size <= 0 ?
				 -EINVAL :
				 allocate(file, mode, offset, (u64)offset + size));
}

SYSCALL(95, umask, int mask)
{
	return __atomic_exchange_n(&this_process()->umask, mask & 0777, __ATOMIC_RELAXED);
}

/* As on a file system without extended attributes. */
#define NO_ATTRIBUTES(number, name) \
	SYSCALL(number, name, void) \
	{                           \
		return -EOPNOTSUPP; \
	}

NO_ATTRIBUTES(188, setxattr)
NO_ATTRIBUTES(189, lsetxattr)
NO_ATTRIBUTES(190, fsetxattr)
NO_ATTRIBUTES(191, getxattr)
NO_ATTRIBUTES(192, lgetxattr)
NO_ATTRIBUTES(193, fgetxattr)
NO_ATTRIBUTES(194, listxattr)
NO_ATTRIBUTES(195, llistxattr)
NO_ATTRIBUTES(196, flistxattr)
