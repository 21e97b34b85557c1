/*
 * Sends the launcher what programs have made or written, for the run folder's files/. Each job sends
 * all of it: records, of which the last is RECORD_END. Documentation/programs.md has the format.
 */
#include <lego/drivers/virtio_port.h>
#include <lego/mm.h>
#include <lib/string.h>

#include "../pcache/pcache.h"
#include "fs.h"

enum {
	RECORD_FILE = 1, /* its size, and its path */
	RECORD_DATA,	 /* an offset in the last file, and bytes; or a link's target */
	RECORD_END,
};

struct record {
	u32 kind, mode;
	u64 number, length;
};

struct saving {
	char buffer[IO_CHUNK];
	size_t used;
	bool failed, lacks_page;
};

static void flush(struct saving *saving)
{
	saving->failed |=
		saving->used && virtio_port_write(PORT_FILES, saving->buffer, saving->used);
	saving->used = 0;
}

static void put(struct saving *saving, struct record record, const void *bytes)
{
	if (saving->used + sizeof(record) + record.length > sizeof(saving->buffer))
		flush(saving);
	memcpy(saving->buffer + saving->used, &record, sizeof(record));
	memcpy(saving->buffer + saving->used + sizeof(record), bytes, record.length);
	saving->used += sizeof(record) + record.length;
}

static void save_entry(struct saving *saving, const struct inode *folder, const struct entry *entry)
{
	struct inode *inode = entry->inode;
	struct text path = { 0 };
	char page[PAGE_SIZE];

	folder_path(folder, entry->name, &path);
	saving->failed |= path.failed || path.length > IO_CHUNK / 2;
	if (!saving->failed)
		put(saving, (struct record){ RECORD_FILE, inode->mode, inode->size, path.length },
		    path.bytes);
	kfree(path.bytes);
	if (inode_type(inode) == S_IFLNK)
		put(saving, (struct record){ RECORD_DATA, 0, 0, strlen(inode->target) },
		    inode->target);
	for (u64 at = 0; inode_type(inode) == S_IFREG && !saving->failed; at += PAGE_SIZE) {
		int found = inode_peek_page(inode, &at, page);

		saving->failed = saving->lacks_page = found < 0;
		if (found <= 0)
			break;
		put(saving,
		    (struct record){ RECORD_DATA, 0, at, min(inode->size - at, (u64)PAGE_SIZE) },
		    page);
	}
}

static struct list_head *place_in_parent(const struct inode *folder)
{
	struct entry *entry;

	list_for_each_entry(entry, &folder->parent->entries, node)
		if (entry->inode == folder)
			break;
	return &entry->node;
}

/* With no recursion, since a program chooses how deep its folders go. */
static bool save_tree(struct saving *saving)
{
	const struct inode *folder = root_folder;
	const struct list_head *at = &folder->entries;
	bool any = false;

	while (!saving->failed && (at->next != &folder->entries || folder->parent)) {
		const struct entry *entry = container_of(at->next, struct entry, node);

		if (at->next == &folder->entries) {
			at = place_in_parent(folder);
			folder = folder->parent;
			continue;
		}
		at = at->next;
		if (entry->inode->is_saved) {
			save_entry(saving, folder, entry);
			any = true;
		}
		if (inode_type(entry->inode) == S_IFDIR) {
			folder = entry->inode;
			at = &folder->entries;
		}
	}
	return any;
}

int files_save(struct output *out)
{
	static bool has_sent;
	struct saving *saving;
	int status = 0;

	if (!virtio_port_present(PORT_FILES))
		return 0;
	saving = kzalloc(sizeof(*saving));
	if (!saving)
		return fail(out, "the processor is out of memory for saving the files");
	has_sent |= save_tree(saving);
	if (has_sent && !saving->failed)
		put(saving, (struct record){ RECORD_END, 0, 0, 0 }, "");
	flush(saving);
	if (saving->failed)
		status =
			fail(out, "cannot save the files that were written: %s",
			     saving->lacks_page ? pcache_failure() : "the host has not taken them");
	kfree(saving);
	return status;
}
