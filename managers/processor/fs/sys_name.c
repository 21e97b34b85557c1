/* System calls that make, move and remove names. */
#include <lego/mm.h>
#include <lib/string.h>

#include "../user/syscall.h"
#include "fs.h"

#define AT_REMOVEDIR 0x200
#define AT_SYMLINK_FOLLOW 0x400
#define RENAME_NOREPLACE 1

/* Looks a path up, evaluates the expression with it, and ends the lookup. */
#define WITH_LOOKUP(name, dirfd, user_path, follow, expression)                    \
	({                                                                         \
		struct lookup name;                                                \
		long result__ = lookup_from_user(&name, dirfd, user_path, follow); \
                                                                                   \
		if (!result__) {                                                   \
			result__ = (expression);                                   \
			lookup_end(&name);                                         \
		}                                                                  \
		result__;                                                          \
	})

SYSCALL(258, mkdirat, int dirfd, unsigned long user_path, int mode)
{
	return WITH_LOOKUP(lookup, dirfd, user_path, false,
			   lookup_create(&lookup, S_IFDIR | (mode & (S_ISVTX | 0777))));
}

SYSCALL(83, mkdir, unsigned long user_path, int mode)
{
	return sys_mkdirat(AT_FDCWD, user_path, mode);
}

SYSCALL(259, mknodat, int dirfd, unsigned long user_path, int mode)
{
	u32 type = mode & S_IFMT ?: S_IFREG;

	if (type != S_IFREG && type != S_IFIFO && type != S_IFSOCK)
		return unsupported("device files", -EPERM);
	return WITH_LOOKUP(lookup, dirfd, user_path, false,
			   lookup_create(&lookup, type | (mode & S_IALLUGO)));
}

SYSCALL(133, mknod, unsigned long user_path, int mode)
{
	return sys_mknodat(AT_FDCWD, user_path, mode);
}

static int create_link(struct lookup *lookup, char **target)
{
	int error = lookup_create(lookup, S_IFLNK | 0777);

	if (!error) {
		lookup->inode->target = *target;
		lookup->inode->size = strlen(*target);
		*target = NULL;
	}
	return error;
}

static int path_from_user(unsigned long user_path, char **copy)
{
	char path[PATH_MAX];
	int error = copy_string_from_user(path, user_path, sizeof(path));

	*copy = error ? NULL : kstrndup(path, strlen(path));
	return error ?: !*copy ? -ENOMEM : !**copy ? -ENOENT : 0;
}

SYSCALL(266, symlinkat, unsigned long target_path, int dirfd, unsigned long user_path)
{
	char *target;
	int error =
		path_from_user(target_path, &target) ?:
			WITH_LOOKUP(lookup, dirfd, user_path, false, create_link(&lookup, &target));

	kfree(target);
	return error;
}

SYSCALL(88, symlink, unsigned long target_path, unsigned long user_path)
{
	return sys_symlinkat(target_path, AT_FDCWD, user_path);
}

SYSCALL(267, readlinkat, int dirfd, unsigned long user_path, unsigned long buffer, int size)
{
	struct inode *link;
	long result =
		size <= 0 ? -EINVAL :
			    inode_at(dirfd, user_path,
				     AT_SYMLINK_NOFOLLOW | (dirfd == AT_FDCWD ? 0 : AT_EMPTY_PATH),
				     &link);

	if (result)
		return result;
	result = inode_type(link) == S_IFLNK ? min((long)strlen(link->target), size) : -EINVAL;
	result = result < 0 ? result : copy_to_user(buffer, link->target, result) ?: result;
	inode_put(link);
	return result;
}

SYSCALL(89, readlink, unsigned long user_path, unsigned long buffer, int size)
{
	return sys_readlinkat(AT_FDCWD, user_path, buffer, size);
}

static int add_name(struct lookup *lookup, struct inode *inode)
{
	int error = lookup_may_create(lookup)		 ?:
			    inode_type(inode) == S_IFDIR ? -EPERM :
		    inode->is_fixed			 ? -EXDEV :
		    lookup->wants_folder		 ? -ENOENT :
					   folder_add(lookup->folder, lookup->name, inode);

	if (!error) {
		inode->is_saved = true;
		lookup->inode = inode_get(inode);
	}
	return error;
}

SYSCALL(265, linkat, int old_dirfd, unsigned long old_path, int dirfd, unsigned long user_path,
	int flags)
{
	struct inode *inode;
	int error =
		flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH) ?
			-EINVAL :
			inode_at(old_dirfd, old_path,
				 flags & AT_SYMLINK_FOLLOW ? flags : flags | AT_SYMLINK_NOFOLLOW,
				 &inode);

	if (error)
		return error;
	error = WITH_LOOKUP(lookup, dirfd, user_path, false, add_name(&lookup, inode));
	inode_put(inode);
	return error;
}

SYSCALL(86, link, unsigned long old_path, unsigned long user_path)
{
	return sys_linkat(AT_FDCWD, old_path, AT_FDCWD, user_path, 0);
}

static int may_remove(const struct lookup *lookup)
{
	const struct inode *folder = lookup->folder;

	if (!lookup->inode)
		return -ENOENT;
	if (lookup->inode->is_fixed)
		return -EPERM;
	if (!folder_find(folder, lookup->name))
		return lookup->inode == root_folder ? -EBUSY : -EINVAL;
	if (inode_permits(folder, MAY_WRITE))
		return -EACCES;
	return folder->mode & S_ISVTX && !inode_is_ours(folder) && !inode_is_ours(lookup->inode) ?
		       -EPERM :
		       0;
}

static int may_give_way(const struct lookup *lookup, bool to_folder)
{
	if (lookup->inode && (inode_type(lookup->inode) == S_IFDIR) != to_folder)
		return to_folder ? -ENOTDIR : -EISDIR;
	return may_remove(lookup) ?: list_empty(&lookup->inode->entries) ? 0 : -ENOTEMPTY;
}

static int remove_name(const struct lookup *lookup)
{
	folder_remove(lookup->folder, folder_find(lookup->folder, lookup->name));
	return 0;
}

SYSCALL(263, unlinkat, int dirfd, unsigned long user_path, int flags)
{
	if (flags & ~AT_REMOVEDIR)
		return -EINVAL;
	return WITH_LOOKUP(lookup, dirfd, user_path, false,
			   may_give_way(&lookup, flags) ?: remove_name(&lookup));
}

SYSCALL(87, unlink, unsigned long user_path)
{
	return sys_unlinkat(AT_FDCWD, user_path, 0);
}

SYSCALL(84, rmdir, unsigned long user_path)
{
	return sys_unlinkat(AT_FDCWD, user_path, AT_REMOVEDIR);
}

static int move(struct lookup *from, struct lookup *to, int flags)
{
	bool is_folder = from->inode && inode_type(from->inode) == S_IFDIR;
	struct entry *replaced = folder_find(to->folder, to->name),
		     *old = folder_find(from->folder, from->name);
	int error = may_remove(from);

	if (error || (to->inode && flags & RENAME_NOREPLACE))
		return error ?: -EEXIST;
	if (to->inode == from->inode)
		return 0;
	for (const struct inode *above = to->folder; above; above = above->parent)
		if (above == from->inode)
			return -EINVAL;
	error = to->wants_folder && !is_folder ? -ENOTDIR :
		to->inode		       ? may_give_way(to, is_folder) :
						 lookup_may_create(to);
	error = error ?: folder_add(to->folder, to->name, from->inode);
	if (error)
		return error;
	if (replaced)
		folder_remove(to->folder, replaced);
	folder_remove(from->folder, old);
	from->inode->is_saved = true;
	return 0;
}

static int move_to(struct lookup *from, struct inode *start, const char *path, int flags)
{
	struct lookup to;
	int error = lookup_locked(&to, start ?: this_process()->cwd, path, false);

	error = error ?: move(from, &to, flags);
	lookup_put(&to);
	return error;
}

SYSCALL(316, renameat2, int old_dirfd, unsigned long old_path, int dirfd, unsigned long user_path,
	int flags)
{
	struct inode *start = NULL;
	char *path;
	int error;

	if (flags & ~RENAME_NOREPLACE)
		return unsupported("renames that exchange", -EINVAL);
	error = path_from_user(user_path, &path) ?: lookup_start(dirfd, path, &start);
	error = error ?:
			WITH_LOOKUP(from, old_dirfd, old_path, false,
				    move_to(&from, start, path, flags));
	inode_put(start);
	kfree(path);
	return error;
}

SYSCALL(264, renameat, int old_dirfd, unsigned long old_path, int dirfd, unsigned long user_path)
{
	return sys_renameat2(old_dirfd, old_path, dirfd, user_path, 0);
}

SYSCALL(82, rename, unsigned long old_path, unsigned long user_path)
{
	return sys_renameat(AT_FDCWD, old_path, AT_FDCWD, user_path);
}

static long change_folder(int dirfd, unsigned long user_path, int flags)
{
	struct inode *folder, *old;
	int error = inode_at(dirfd, user_path, flags, &folder);

	if (error)
		return error;
	mutex_lock(&tree_lock);
	error = inode_type(folder) == S_IFDIR ? inode_permits(folder, MAY_EXEC) : -ENOTDIR;
	old = error ? folder : this_process()->cwd;
	this_process()->cwd = error ? this_process()->cwd : folder;
	mutex_unlock(&tree_lock);
	inode_put(old);
	return error;
}

SYSCALL(80, chdir, unsigned long user_path)
{
	return change_folder(AT_FDCWD, user_path, 0);
}

SYSCALL(81, fchdir, int fd)
{
	return fd < 0 ? -EBADF : change_folder(fd, 0, AT_EMPTY_PATH);
}

SYSCALL(79, getcwd, unsigned long buffer, size_t size)
{
	struct text path = { 0 };
	long result;

	mutex_lock(&tree_lock);
	result = this_process()->cwd->links ? 0 : -ENOENT;
	folder_path(this_process()->cwd, NULL, &path);
	mutex_unlock(&tree_lock);
	result = result						   ?:
			 path.failed				   ? -ENOMEM :
		 path.length >= size				   ? -ERANGE :
		 copy_to_user(buffer, path.bytes, path.length + 1) ?:
								     (long)path.length + 1;
	kfree(path.bytes);
	return result;
}
