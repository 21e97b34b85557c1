/* Inodes, the folders that name them, and who may do what with one. */
#include <lego/mm.h>
#include <lib/string.h>

#include "../proc/process.h"
#include "fs.h"

#define DIRENT_NAME_AT 19

DEFINE_MUTEX(tree_lock);
struct inode *root_folder;

static u64 last_number; /* atomic */

void text_append(struct text *text, const void *bytes, size_t size)
{
	if (!text->failed && text->length + size >= text->room) {
		char *grown = kgrow(text->bytes, text->length, 2 * (text->length + size) + 64);

		text->failed = !grown;
		text->bytes = grown ?: text->bytes;
		text->room = 2 * (text->length + size) + 64;
	}
	if (text->failed)
		return;
	memcpy(text->bytes + text->length, bytes, size);
	text->bytes[text->length += size] = 0;
}

void text_format(struct text *text, const char *fmt, ...)
{
	char line[LOG_LINE_MAX];
	va_list args;

	va_start(args, fmt);
	format_va(line, sizeof(line), fmt, args);
	va_end(args);
	text_append(text, line, strlen(line));
}

struct inode *inode_new(u32 mode)
{
	struct inode *inode = processor_has_memory() ? kzalloc(sizeof(*inode)) : NULL;

	if (!inode)
		return NULL;
	inode->refs = 1;
	inode->number = __atomic_add_fetch(&last_number, 1, __ATOMIC_RELAXED);
	inode->mode = mode;
	inode->accessed = inode->modified = inode->changed = real_time_ns();
	inode->user = current->user ? this_process()->ids.user[EFFECTIVE_ID] : 0;
	inode->group = current->user ? this_process()->ids.group[EFFECTIVE_ID] : 0;
	inode->ops = inode_type(inode) == S_IFREG ? &regular_operations :
		     inode_type(inode) == S_IFDIR ? &folder_operations :
		     inode_type(inode) == S_IFIFO ? &pipe_operations :
						    NULL;
	list_init(&inode->entries);
	list_init(&inode->node);
	list_init(&inode->locks);
	return inode;
}

struct inode *inode_get(struct inode *inode)
{
	if (inode)
		__atomic_fetch_add(&inode->refs, 1, __ATOMIC_RELAXED);
	return inode;
}

void inode_put(struct inode *inode)
{
	while (inode && !__atomic_sub_fetch(&inode->refs, 1, __ATOMIC_ACQ_REL)) {
		struct inode *next = inode->parent ?: inode->destination;

		inode_free_pages(inode);
		pipe_free(inode->pipe);
		kfree(inode->target);
		kfree(inode->path);
		kfree(inode);
		inode = next;
	}
}

void inode_mark_changed(struct inode *inode)
{
	inode->is_saved = true;
	inode->modified = inode->changed = real_time_ns();
	/* Its symbols and its bytes in the initrd are no longer this file's. */
	inode->program = NULL;
	inode->original = NULL;
}

bool inode_is_ours(const struct inode *inode)
{
	return process_is_root() || inode->user == this_process()->ids.user[EFFECTIVE_ID];
}

int inode_permits(const struct inode *inode, int wanted)
{
	u32 mode = inode->mode;

	if (process_is_root())
		return wanted & MAY_EXEC && inode_type(inode) != S_IFDIR && !(mode & 0111) ?
			       -EACCES :
			       0;
	mode >>= inode_is_ours(inode) ? 6 : process_is_in_group(inode->group) ? 3 : 0;
	return wanted & ~mode & 7 ? -EACCES : 0;
}

struct entry *folder_find(const struct inode *folder, const char *name)
{
	struct entry *entry;

	list_for_each_entry(entry, &folder->entries, node)
		if (entry->name[0] == name[0] && !strcmp(entry->name, name))
			return entry;
	return NULL;
}

int folder_add(struct inode *folder, const char *name, struct inode *inode)
{
	struct entry *entry =
		processor_has_memory() ? kmalloc(sizeof(*entry) + strlen(name) + 1) : NULL;
	struct inode *old_parent = inode->parent;

	if (!entry)
		return -ENOSPC;
	entry->inode = inode_get(inode);
	memcpy(entry->name, name, strlen(name) + 1);
	list_add(&entry->node, &folder->entries);
	inode->links++;
	folder->modified = folder->changed = inode->changed = real_time_ns();
	if (inode_type(inode) == S_IFDIR) {
		inode->parent = inode_get(folder);
		inode_put(old_parent);
	} else if (!inode->path && inode->ops == &regular_operations) {
		struct text path = { 0 };

		folder_path(folder, name, &path);
		inode->path = path.bytes;
	}
	return 0;
}

void folder_remove(struct inode *folder, struct entry *entry)
{
	entry->inode->links--;
	folder->modified = folder->changed = entry->inode->changed = real_time_ns();
	list_del(&entry->node);
	inode_put(entry->inode);
	kfree(entry);
}

/* A struct linux_dirent64. A folder's position is an offset among these. */
void folder_emit(struct text *entries, const char *name, u64 number, u32 mode)
{
	u16 size = ALIGN(DIRENT_NAME_AT + strlen(name) + 1, 8);
	struct {
		u64 number, next;
		u16 size;
		u8 type;
		char name[NAME_MAX + 9];
	} __packed record = { number, entries->length + size, size, mode >> 12, "" };

	memcpy(record.name, name, strlen(name));
	text_append(entries, &record, size);
}

static const char *name_in_parent(const struct inode *folder)
{
	const struct entry *entry;

	list_for_each_entry(entry, &folder->parent->entries, node)
		if (entry->inode == folder)
			return entry->name;
	return folder->target ?: "(deleted)";
}

static void prepend(struct text *path, const char *name)
{
	size_t length = path->length, more = strlen(name) + 1;

	text_append(path, name, more);
	if (path->failed)
		return;
	memmove(path->bytes + more, path->bytes, length);
	path->bytes[0] = '/';
	memcpy(path->bytes + 1, name, more - 1);
}

void folder_path(const struct inode *folder, const char *name, struct text *path)
{
	if (name || !folder->parent)
		prepend(path, name ?: "");
	for (; folder->parent; folder = folder->parent)
		prepend(path, name_in_parent(folder));
}
