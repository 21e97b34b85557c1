/* Makes the tree from the initrd's members, and adds the folders that every program counts on. */
#include <lego/files.h>
#include <lego/mm.h>
#include <lib/string.h>

#include "../proc/programs.h"
#include "fs.h"

#define SYMBOLS_PREFIX ".symbols/"

/* What the launcher tells the kernel, and no program is to see. */
static const char *const own_members[] = { ".rc", ".stdin", ".env", ".cwd", ".args" };

static const struct default_file {
	const char *path, *text;
} default_files[] = {
	{ "/etc/passwd",
	  "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n" },
	{ "/etc/group", "root:x:0:\nnogroup:x:65534:\n" },
	{ "/etc/hosts", "127.0.0.1 localhost processor\n" },
	{ "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n" },
};

/* NULL if something of another kind is in the way. */
static struct inode *find_or_add(struct inode *folder, const char *name, u32 mode)
{
	const struct entry *entry = folder_find(folder, name);
	struct inode *inode;

	if (entry)
		return inode_type(entry->inode) == S_IFDIR && (mode & S_IFMT) == S_IFDIR ?
			       entry->inode :
			       NULL;
	inode = inode_new(mode);
	if (inode && folder_add(folder, name, inode)) {
		inode_put(inode);
		return NULL;
	}
	inode_put(inode);
	if (inode)
		inode->is_fixed = folder->is_fixed;
	return inode;
}

struct inode *tree_add(const char *path, u32 mode)
{
	struct inode *inode = root_folder;

	for (size_t length; inode && *path; path += length) {
		char name[NAME_MAX + 1];

		path += *path == '/';
		length = find_or_end(path, '/') - path;
		if (length > NAME_MAX)
			return NULL;
		format(name, sizeof(name), "%.*s", (int)length, path);
		if (!strcmp(name, ".."))
			return NULL;
		if (length && strcmp(name, "."))
			inode = inode_type(inode) != S_IFDIR ?
					NULL :
					find_or_add(inode, name,
						    path[length] ? S_IFDIR | 0755 : mode);
	}
	return inode && inode_type(inode) == (mode & S_IFMT) ? inode : NULL;
}

static bool set_target(struct inode *link, const char *target, size_t length)
{
	return link && (link->target = kstrndup(target, length)) &&
	       (link->size = strlen(link->target));
}

bool tree_add_link(const char *path, const char *target)
{
	return set_target(tree_add(path, S_IFLNK | 0777), target, strlen(target));
}

static bool is_hidden(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(own_members); i++)
		if (!strcmp(name, own_members[i]))
			return true;
	return !strncmp(name, SYMBOLS_PREFIX, strlen(SYMBOLS_PREFIX));
}

/* A file's symbols, if the launcher has brought them, stand just before it. */
static bool add_member(const struct cpio_file *member, const struct cpio_file *before)
{
	bool has_symbols = before->name &&
			   !strncmp(before->name, SYMBOLS_PREFIX, strlen(SYMBOLS_PREFIX)) &&
			   !strcmp(before->name + strlen(SYMBOLS_PREFIX), member->name);
	u32 type = member->mode & S_IFMT;
	struct inode *inode;

	if (is_hidden(member->name) || (type != S_IFREG && type != S_IFDIR && type != S_IFLNK))
		return true;
	inode = tree_add(member->name, member->mode & (S_IFMT | S_IALLUGO));
	if (!inode)
		return false;
	inode->accessed = inode->modified = inode->changed = member->mtime * NSEC_PER_SEC;
	if (type != S_IFREG)
		return type == S_IFDIR || set_target(inode, member->data, member->size);
	inode_set_original(inode, member->data, member->size);
	program_add(inode, has_symbols ? before : NULL);
	return true;
}

/* What the user has brought comes first. */
static void add_defaults(void)
{
	static const char *const open_folders[] = { "/tmp", "/var/tmp", "/run" };
	struct inode *inode;

	for (size_t i = 0; i < ARRAY_SIZE(open_folders); i++)
		if ((inode = tree_add(open_folders[i], S_IFDIR)))
			inode->mode = S_IFDIR | S_ISVTX | 0777;
	tree_add("/root", S_IFDIR | 0700);
	for (size_t i = 0; i < ARRAY_SIZE(default_files); i++)
		if ((inode = tree_add(default_files[i].path, S_IFREG | 0644)))
			inode_set_original(inode, default_files[i].text,
					   strlen(default_files[i].text));
}

int tree_open(struct output *out)
{
	struct cpio_file member = { .name = "/dev and /proc" }, before = { 0 };
	size_t position = 0;
	bool made;

	if (root_folder)
		return 0;
	root_folder = inode_new(S_IFDIR | 0755);
	made = root_folder && ++root_folder->links && devices_add() && procfs_add() && vdso_add();
	for (; made && initrd_next(&position, &member) == CPIO_FILE; before = member)
		made = add_member(&member, &before);
	if (!made) {
		tree_free();
		return fail(
			out,
			"cannot make %.200s on the processor: another file is in its way, or memory is short",
			member.name);
	}
	add_defaults();
	return 0;
}

void tree_free(void)
{
	for (struct inode *folder = root_folder; folder;) {
		struct entry *entry = list_first_entry(&folder->entries, struct entry, node);

		if (list_empty(&folder->entries))
			folder = folder->parent;
		else if (list_empty(&entry->inode->entries))
			folder_remove(folder, entry);
		else
			folder = entry->inode;
	}
	inode_put(root_folder);
	root_folder = NULL;
	vdso_remove();
}
