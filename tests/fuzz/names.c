/*
 * Fuzzes the "#!" line, the making of the tree from an initrd's members, and the walk of paths. An
 * input is strings: a script's head, then members and paths, each after a letter that says which.
 */
#include "input.h"

#include <lego/files.h>
#include <lego/mm.h>

#include "../../managers/processor/proc/programs.h"

static struct process process;
static struct user_thread user = { .process = &process };
static struct thread thread = { .user = &user };
struct thread *current_thread = &thread;
const struct file_operations regular_operations, folder_operations, pipe_operations;

static const char *strings, *strings_end;

#define STUB(type, name, result, ...) \
	type name(__VA_ARGS__)        \
	{                             \
		return result;        \
	}

STUB(bool, processor_has_memory, true, void)
STUB(bool, process_is_root, true, void)
STUB(bool, process_is_in_group, true, u32 group)
STUB(bool, devices_add, true, void)
STUB(bool, procfs_add, true, void)
STUB(bool, vdso_add, true, void)
STUB(u64, real_time_ns, 0, void)
STUB(struct file *, fd_get_any, NULL, int fd)
STUB(int, copy_string_from_user, -EFAULT, char *to, unsigned long from, size_t size)
STUB(char *, kstrndup, strndup(text, length), const char *text, size_t length)
STUB(void, vdso_remove, , void)
STUB(void, file_put, , struct file *file)
STUB(void, pipe_free, , struct pipe *pipe)
STUB(void, inode_free_pages, , struct inode *inode)
STUB(void, inode_set_original, , struct inode *inode, const void *bytes, size_t size)
STUB(void, program_add, , struct inode *inode, const struct cpio_file *symbols)

static const char *after(const char *string)
{
	return string + strlen(string) + 1;
}

enum cpio_result initrd_next(size_t *position, struct cpio_file *member)
{
	for (const char *at = strings + *position; at < strings_end; at = after(at)) {
		u32 type = *at == 'd' ? S_IFDIR : *at == 'f' ? S_IFREG : *at == 'l' ? S_IFLNK : 0;

		if (!type)
			continue;
		*member = (struct cpio_file){ .name = at + 1,
					      .mode = type | 0755,
					      .data = after(at),
					      .size = strlen(after(at)) };
		*position = (type == S_IFLNK ? after(after(at)) : after(at)) - strings;
		return CPIO_FILE;
	}
	return CPIO_END;
}

/* A folder's own path must lead back to it. */
static void check_walk(const char *path, bool follow)
{
	struct lookup first, second;
	struct text back = { 0 };

	if (lookup_begin(&first, AT_FDCWD, path, follow))
		return;
	assert(!follow || !first.inode || inode_type(first.inode) != S_IFLNK);
	if (first.inode && inode_type(first.inode) == S_IFDIR) {
		folder_path(first.inode, NULL, &back);
		assert(!lookup_locked(&second, root_folder, back.bytes, false));
		assert(second.inode == first.inode);
		lookup_put(&second);
		kfree(back.bytes);
	}
	lookup_end(&first);
}

static void check_script(char *path)
{
	struct exec_request request = { .argc = 2 };
	char head[PAGE_SIZE] = "#!";
	int count = 0;

	strncpy(head + 2, strings + 2 * !strncmp(strings, "#!", 2), sizeof(head) - 3);
	text_append(&request.strings, "name\0last", sizeof("name\0last"));
	if (!follow_script(&request, head, path)) {
		for (size_t i = 0; i < request.strings.length; i++)
			count += !request.strings.bytes[i];
		assert(count == request.argc && !strcmp(request.strings.bytes, path));
		assert(*path && !strpbrk(path, " \t\n"));
		assert(!memcmp(request.strings.bytes + request.strings.length - 12, "script\0last",
			       12));
	}
	kfree(request.strings.bytes);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	char path[PATH_MAX] = "script", *copy = memcpy(kzalloc(size + 3), bytes, size);

	strings = copy;
	strings_end = copy + size;
	check_script(path);
	if (!tree_open(&log_output)) {
		process.cwd = root_folder;
		check_walk(path, true);
		for (const char *at = strings; at < strings_end; at = after(at))
			if (*at)
				check_walk(at + 1, *at == '?');
		tree_free();
	}
	missing_paths_forget();
	kfree(copy);
	return 0;
}
