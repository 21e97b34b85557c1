/* From a path to an inode. */
#include <lego/mm.h>
#include <lib/string.h>

#include "../proc/process.h"
#include "fs.h"

#define MAX_LINKS 40
#define MISSING_PATHS 48

/* Guarded by tree_lock. The launcher looks for them on the host, if the job fails. */
static char *missing[MISSING_PATHS];
static unsigned int nr_missing;

static void note_missing(const struct inode *folder, const char *name, const char *rest)
{
	struct text path = { 0 };

	if (folder->is_fixed || !current->user)
		return;
	folder_path(folder, name, &path);
	text_append(&path, rest, strlen(rest));
	for (int i = 0; !path.failed && i < MISSING_PATHS; i++)
		path.failed = missing[i] && !strcmp(missing[i], path.bytes);
	if (path.failed) {
		kfree(path.bytes);
		return;
	}
	kfree(missing[nr_missing % MISSING_PATHS]);
	missing[nr_missing++ % MISSING_PATHS] = path.bytes;
}

void missing_paths_report(struct output *out, const char *program)
{
	for (unsigned int i = nr_missing; i < nr_missing + MISSING_PATHS; i++)
		if (missing[i % MISSING_PATHS])
			out_line(out, "%s did not find %s", program, missing[i % MISSING_PATHS]);
}

void missing_paths_forget(void)
{
	for (nr_missing = MISSING_PATHS; nr_missing; missing[nr_missing] = NULL)
		kfree(missing[--nr_missing]);
}

void lookup_put(struct lookup *lookup)
{
	inode_put(lookup->folder);
	inode_put(lookup->inode);
	lookup->folder = lookup->inode = NULL;
}

static int step(struct lookup *lookup)
{
	struct inode *folder = lookup->folder;
	bool is_made_up = folder->made_up && folder->made_up->lookup;
	const struct entry *entry;

	if (inode_type(folder) != S_IFDIR && !is_made_up)
		return -ENOTDIR;
	if (inode_type(folder) == S_IFDIR && inode_permits(folder, MAY_EXEC))
		return -EACCES;
	if (!strcmp(lookup->name, "."))
		lookup->inode = inode_get(folder);
	else if (!strcmp(lookup->name, ".."))
		lookup->inode = inode_get(folder->parent ?: folder);
	else if ((entry = folder_find(folder, lookup->name)))
		lookup->inode = inode_get(entry->inode);
	else if (is_made_up)
		lookup->inode = folder->made_up->lookup(folder, lookup->name);
	return 0;
}

static int walk(struct lookup *lookup, const char *path, bool follow, int *links);

/* Replaces the link that the lookup has found with what it leads to. */
static int follow_link(struct lookup *lookup, int *links)
{
	struct inode *link = lookup->inode;
	bool wants_folder = lookup->wants_folder;
	int error = ++*links > MAX_LINKS ? -ELOOP : 0;

	lookup->inode = inode_get(link->destination ?: lookup->folder);
	if (!error && !link->destination)
		error = walk(lookup, link->target, true, links);
	lookup->wants_folder |= wants_folder;
	inode_put(link);
	return error;
}

/* Starts at lookup->inode. */
static int walk(struct lookup *lookup, const char *path, bool follow, int *links)
{
	int error = *path ? 0 : -ENOENT;

	if (*path == '/') {
		lookup_put(lookup);
		lookup->folder = inode_get(root_folder);
		lookup->inode = inode_get(root_folder);
		memcpy(lookup->name, ".", 2);
	}
	while (!error) {
		size_t length = 0;

		while (*path == '/')
			path++;
		if (!*path)
			break;
		if (!lookup->inode) {
			note_missing(lookup->folder, lookup->name, path - 1);
			return -ENOENT;
		}
		while (path[length] && path[length] != '/')
			length++;
		if (length > NAME_MAX)
			return -ENAMETOOLONG;
		memcpy(lookup->name, path, length);
		lookup->name[length] = 0;
		path += length;
		lookup->wants_folder = *path;
		inode_put(lookup->folder);
		lookup->folder = lookup->inode;
		lookup->inode = NULL;
		error = step(lookup);
		if (!error && lookup->inode && inode_type(lookup->inode) == S_IFLNK &&
		    (follow || *path))
			error = follow_link(lookup, links);
	}
	return error;
}

int lookup_locked(struct lookup *lookup, struct inode *start, const char *path, bool follow)
{
	int links = 0, error;

	lookup->folder = NULL;
	lookup->inode = inode_get(start);
	lookup->wants_folder = false;
	error = walk(lookup, path, follow, &links);
	if (!error && lookup->inode && lookup->wants_folder && inode_type(lookup->inode) != S_IFDIR)
		error = -ENOTDIR;
	if (error)
		lookup_put(lookup);
	return error;
}

/* Gives NULL for the working folder, which is read under the lock. */
int lookup_start(int dirfd, const char *path, struct inode **start)
{
	struct file *file = *path == '/' || dirfd == AT_FDCWD ? NULL : fd_get_any(dirfd);

	*start = file ? inode_get(file->inode) : NULL;
	file_put(file);
	return file || *path == '/' || dirfd == AT_FDCWD ? 0 : -EBADF;
}

int lookup_begin(struct lookup *lookup, int dirfd, const char *path, bool follow)
{
	struct inode *start;
	int error = lookup_start(dirfd, path, &start);

	if (error)
		return error;
	mutex_lock(&tree_lock);
	error = lookup_locked(lookup,
			      start		    ?:
				      current->user ? this_process()->cwd :
						      root_folder,
			      path, follow);
	inode_put(start);
	if (error)
		mutex_unlock(&tree_lock);
	return error;
}

int lookup_from_user(struct lookup *lookup, int dirfd, unsigned long user_path, bool follow)
{
	char path[PATH_MAX];

	return copy_string_from_user(path, user_path, sizeof(path)) ?:
		       lookup_begin(lookup, dirfd, path, follow);
}

void lookup_end(struct lookup *lookup)
{
	if (!lookup->inode)
		note_missing(lookup->folder, lookup->name, "");
	lookup_put(lookup);
	mutex_unlock(&tree_lock);
}

int lookup_may_create(const struct lookup *lookup)
{
	if (lookup->inode)
		return -EEXIST;
	if (lookup->folder->is_fixed || !lookup->folder->links)
		return -ENOENT;
	return inode_permits(lookup->folder, MAY_WRITE);
}

int lookup_create(struct lookup *lookup, u32 mode)
{
	int error = lookup_may_create(lookup);
	struct inode *inode;

	if (error || (lookup->wants_folder && (mode & S_IFMT) != S_IFDIR))
		return error ?: (mode & S_IFMT) == S_IFREG ? -EISDIR : -ENOENT;
	inode = inode_new((mode & S_IFMT) == S_IFLNK ? mode : mode & ~this_process()->umask);
	error = inode ? folder_add(lookup->folder, lookup->name, inode) : -ENOSPC;
	if (error) {
		inode_put(inode);
		return error;
	}
	inode->is_saved = true;
	lookup->inode = inode;
	return 0;
}

int inode_at(int dirfd, unsigned long user_path, int flags, struct inode **inode)
{
	char path[PATH_MAX];
	struct lookup lookup;
	int error = 0;

	path[0] = 0;
	if (user_path || !(flags & AT_EMPTY_PATH))
		error = copy_string_from_user(path, user_path, sizeof(path));
	if (!error && !path[0] && flags & AT_EMPTY_PATH) {
		if (dirfd != AT_FDCWD)
			return lookup_start(dirfd, path, inode);
		memcpy(path, ".", 2);
	}
	error = error ?: lookup_begin(&lookup, dirfd, path, !(flags & AT_SYMLINK_NOFOLLOW));
	if (error)
		return error;
	*inode = inode_get(lookup.inode);
	lookup_end(&lookup);
	return *inode ? 0 : -ENOENT;
}
