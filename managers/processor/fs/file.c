/* Open files, and each process's table of descriptors. */
#include <lego/left_out.h>
#include <lego/mm.h>
#include <lib/string.h>

#include "../proc/process.h"
#include "fs.h"

#define ONLY_AT_OPEN (O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_CLOEXEC)

static const struct file_operations path_operations;

int file_open(struct inode *inode, int flags, const char *path, struct file **result)
{
	struct file *file = processor_has_memory() ? kzalloc(sizeof(*file)) : NULL;
	int error = 0;

	if (!file)
		return -ENOMEM;
	*file = (struct file){ .refs = 1,
			       .flags = flags & ~ONLY_AT_OPEN,
			       .inode = inode_get(inode),
			       .ops = flags & O_PATH ? &path_operations : inode->ops,
			       .path = kstrndup(path, strlen(path)) };
	if (!file->ops || !file->path)
		error = file->path ? -ENXIO : -ENOMEM;
	else if (file->ops->open)
		error = file->ops->open(file);
	if (error) {
		file->ops = &path_operations;
		file_put(file);
	}
	*result = error ? NULL : file;
	return error;
}

struct file *file_new(const struct file_operations *ops, u32 mode, int flags, const char *kind)
{
	struct inode *inode = inode_new(mode);
	struct file *file = NULL;
	char name[64];

	if (!inode)
		return NULL;
	format(name, sizeof(name), mode & S_IFMT ? "%s:[%llu]" : "anon_inode:[%s]", kind,
	       inode->number);
	if (!file_open(inode, O_PATH, name, &file)) {
		file->ops = ops;
		file->flags = flags & ~ONLY_AT_OPEN;
	}
	inode_put(inode);
	return file;
}

void file_put(struct file *file)
{
	if (!file || __atomic_sub_fetch(&file->refs, 1, __ATOMIC_ACQ_REL))
		return;
	epoll_forget_file(file);
	locks_release(file->inode, file);
	if (file->ops->release)
		file->ops->release(file);
	inode_put(file->inode);
	kfree(file->content.bytes);
	kfree(file->path);
	kfree(file);
}

static int may_open(const struct inode *inode, int flags)
{
	bool writes = flags & (O_ACCMODE | O_TRUNC);

	if (flags & O_DIRECTORY && inode_type(inode) != S_IFDIR)
		return -ENOTDIR;
	if (flags & O_PATH)
		return 0;
	if (inode_type(inode) == S_IFLNK)
		return -ELOOP;
	if (inode_type(inode) == S_IFDIR && (writes || flags & O_CREAT))
		return -EISDIR;
	return inode_permits(inode, (writes ? MAY_WRITE : 0) |
					    ((flags & O_ACCMODE) != O_WRONLY ? MAY_READ : 0));
}

/* Leaves what is to be opened in lookup->inode. */
static int find_or_create(struct lookup *lookup, int *flags, u32 mode)
{
	struct inode *folder = lookup->inode;
	int error;

	if (*flags & O_CREAT && (!lookup->inode || *flags & O_EXCL)) {
		*flags &= ~O_TRUNC;
		return lookup_create(lookup, S_IFREG | mode);
	}
	if (!lookup->inode || !(*flags & O_TMPFILE))
		return lookup->inode ? may_open(lookup->inode, *flags) : -ENOENT;
	error = inode_type(folder) != S_IFDIR ? -ENOTDIR :
		!(*flags & O_ACCMODE)	      ? -EINVAL :
						inode_permits(folder, MAY_WRITE);
	if (error)
		return error;
	lookup->inode = inode_new(S_IFREG | (mode & ~this_process()->umask));
	inode_put(folder);
	return lookup->inode ? 0 : -ENOSPC;
}

int file_open_path(int dirfd, const char *path, int flags, u32 mode, struct file **file)
{
	bool follow = !(flags & O_NOFOLLOW) && (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
	struct text name = { 0 };
	struct lookup lookup;
	struct inode *inode;
	int error = lookup_begin(&lookup, dirfd, path, follow);

	if (error)
		return error;
	flags = flags & O_PATH ? flags & (O_PATH | O_DIRECTORY | O_NOFOLLOW) : flags | O_LARGEFILE;
	error = find_or_create(&lookup, &flags, mode & S_IALLUGO);
	inode = inode_get(lookup.inode);
	if (!error && inode_type(inode) == S_IFDIR)
		folder_path(inode, NULL, &name);
	else if (!error)
		folder_path(lookup.folder, lookup.name, &name);
	lookup_end(&lookup);
	if (error == -ENOENT && !strncmp(path, PROF_FOLDER, strlen(PROF_FOLDER)))
		fail_if_left_out(&log_output, "file", path);
	if (!error && flags & O_TRUNC && inode->ops == &regular_operations)
		error = inode_truncate(inode, 0);
	/* Not under the tree's lock: a FIFO waits here for its other end. */
	error = error ?: name.failed ? -ENOMEM : file_open(inode, flags, name.bytes, file);
	kfree(name.bytes);
	inode_put(inode);
	return error;
}

static long read_folder(struct file *file, struct io *io)
{
	return -EISDIR;
}

const struct file_operations folder_operations = { .read = read_folder, .seekable = true };

struct file *fd_get_any(int fd)
{
	struct descriptors *descriptors = &this_process()->descriptors;
	struct file *file;

	spin_lock(&descriptors->lock);
	file = fd >= 0 && fd < descriptors->room ? descriptors->table[fd].file : NULL;
	if (file)
		__atomic_fetch_add(&file->refs, 1, __ATOMIC_RELAXED);
	spin_unlock(&descriptors->lock);
	return file;
}

struct file *fd_get(int fd)
{
	struct file *file = fd_get_any(fd);

	if (!file || !(file->flags & O_PATH))
		return file;
	file_put(file);
	return NULL;
}

/* With the table locked. */
static int make_room(struct descriptors *descriptors, int fd)
{
	struct descriptor *grown;

	if (fd < 0 || (u64)fd >= this_process()->limits[RLIMIT_NOFILE].soft)
		return -EMFILE;
	if (fd < descriptors->room)
		return 0;
	grown = kgrow(descriptors->table, descriptors->room * sizeof(*grown),
		      (2 * fd + 16) * sizeof(*grown));
	if (!grown)
		return -ENOMEM;
	descriptors->table = grown;
	descriptors->room = 2 * fd + 16;
	return 0;
}

long fd_alloc(struct file *file, int lowest, int flags)
{
	struct descriptors *descriptors = &this_process()->descriptors;
	int fd = lowest, error;

	if (!file)
		return -ENOMEM;
	spin_lock(&descriptors->lock);
	while (fd < descriptors->room && descriptors->table[fd].file)
		fd++;
	error = make_room(descriptors, fd);
	if (!error)
		descriptors->table[fd] = (struct descriptor){ file, flags & O_CLOEXEC };
	spin_unlock(&descriptors->lock);
	if (error)
		file_put(file);
	return error ?: fd;
}

long descriptors_replace(struct process *process, int fd, struct file *file, int flags)
{
	struct descriptors *descriptors = &process->descriptors;
	struct file *old = NULL;
	bool valid;

	spin_lock(&descriptors->lock);
	valid = file ? !make_room(descriptors, fd) : fd >= 0 && fd < descriptors->room;
	if (valid) {
		old = descriptors->table[fd].file;
		descriptors->table[fd] = (struct descriptor){ file, flags & O_CLOEXEC };
	}
	spin_unlock(&descriptors->lock);
	if (old && !(old->flags & O_PATH))
		locks_release(old->inode, process);
	file_put(valid ? old : file);
	return valid && (old || file) ? 0 : -EBADF;
}

long fd_replace(int fd, struct file *file, int flags)
{
	return descriptors_replace(this_process(), fd, file, flags);
}

long fd_alloc_pair(struct file *first, struct file *second, int flags, unsigned long numbers_at)
{
	int numbers[2], error;

	numbers[0] = fd_alloc(first, 0, flags);
	numbers[1] = fd_alloc(second, 0, flags);
	error = min(min(numbers[0], numbers[1]), 0) ?: put_user(numbers, numbers_at);
	for (int i = 0; error && i < 2; i++)
		fd_replace(numbers[i], NULL, 0);
	return error;
}

int fd_close_on_exec(int fd, int value)
{
	struct descriptors *descriptors = &this_process()->descriptors;
	int old = -EBADF;

	spin_lock(&descriptors->lock);
	if (fd >= 0 && fd < descriptors->room && descriptors->table[fd].file) {
		old = descriptors->table[fd].close_on_exec;
		descriptors->table[fd].close_on_exec = value < 0 ? old : value;
	}
	spin_unlock(&descriptors->lock);
	return old;
}

bool descriptors_copy(struct descriptors *to, struct descriptors *from)
{
	spin_lock(&from->lock);
	to->table = kmalloc(from->room * sizeof(*to->table));
	for (to->room = 0; to->table && to->room < from->room; to->room++) {
		to->table[to->room] = from->table[to->room];
		if (to->table[to->room].file)
			__atomic_fetch_add(&to->table[to->room].file->refs, 1, __ATOMIC_RELAXED);
	}
	spin_unlock(&from->lock);
	return to->table;
}

void descriptors_close_on_exec(void)
{
	for (int fd = 0; fd < this_process()->descriptors.room; fd++)
		if (fd_close_on_exec(fd, -1) > 0)
			fd_replace(fd, NULL, 0);
}
