/* What a path stands for, and the table of descriptors. */
#include <lego/files.h>
#include <lego/left_out.h>
#include <lego/mm.h>
#include <lib/string.h>
#include <lib/text.h>

#include "files.h"

#define PROF_DIR "/prof/"

struct device {
	const char *path;
	u32 mode;
	long (*read)(struct open_file *file, char *bytes, size_t size);
	long (*write)(struct open_file *file, char *bytes, size_t size);
};

static DEFINE_SPINLOCK(descriptor_lock);
static struct open_file *fd_table[NR_OPEN];

static long null_read(struct open_file *file, char *bytes, size_t size)
{
	return 0;
}

static long zero_read(struct open_file *file, char *bytes, size_t size)
{
	memset(bytes, 0, size);
	return size;
}

static long random_read(struct open_file *file, char *bytes, size_t size)
{
	fill_random(bytes, size);
	return size;
}

static long null_write(struct open_file *file, char *bytes, size_t size)
{
	return size;
}

/* The first three become descriptors 0, 1 and 2. */
static const struct device devices[] = {
	{ "/dev/stdin", S_IFIFO, stdin_read, NULL },
	{ "/dev/stdout", S_IFIFO, NULL, stdout_write },
	{ "/dev/stderr", S_IFIFO, NULL, stderr_write },
	{ "/dev/null", S_IFCHR, null_read, null_write },
	{ "/dev/zero", S_IFCHR, zero_read, null_write },
	{ "/dev/urandom", S_IFCHR, random_read, null_write },
	{ "/", S_IFDIR, NULL, NULL },
	{ "/prof", S_IFDIR, NULL, NULL },
};

/* Each line of a write is one command. What is wrong with it goes to the log. */
static long control_write(struct open_file *file, char *bytes, size_t size)
{
	const char *words[MAX_WORDS];
	char line[COMMAND_MAX];

	for (struct lines lines = LINES_OF(bytes, size); next_line(&lines, WHOLE_LINES);) {
		int count;

		if (format(line, sizeof(line), "%.*s", lines.length, lines.line) >= sizeof(line))
			return -E2BIG;
		count = command_split(&log_output, line, words);
		if (count < 0 ||
		    (count && kernel_file_write(&log_output, file->path, count, words)))
			return -EINVAL;
	}
	return size;
}

/* A report is made when it is opened, so that it reads as one whole. */
static int open_report(struct open_file *file, const struct kernel_file *report, bool with_content)
{
	struct buffer_output buffer;
	int status;

	file->write = report->write ? control_write : NULL;
	if (file->access == O_WRONLY || !with_content)
		return 0;
	buffer_output_init(&buffer);
	status = kernel_file_show(&buffer.output, file->path);
	file->content = file->owned = buffer.text;
	file->size = buffer.length;
	return buffer.out_of_memory ? -ENOMEM : status ? -ENOENT : 0;
}

static int find_file(struct open_file *file, bool with_content)
{
	const struct kernel_file *report = kernel_file_find(file->path);
	struct cpio_file member;

	for (const struct device *device = devices; device < devices + ARRAY_SIZE(devices);
	     device++) {
		if (strcmp(device->path, file->path))
			continue;
		file->mode = device->mode;
		file->read = device->read;
		file->write = device->write;
		return 0;
	}
	file->mode = S_IFREG;
	if (report && !strncmp(file->path, PROF_DIR, strlen(PROF_DIR)))
		return open_report(file, report, with_content);
	if (!initrd_find(file->path, &member)) {
		if (with_content && !strncmp(file->path, PROF_DIR, strlen(PROF_DIR)) &&
		    fail_if_left_out(&log_output, "file", file->path))
			return -ENOENT;
		return file->access == O_RDONLY ? -ENOENT : -EROFS;
	}
	file->content = member.data;
	file->size = member.size;
	return 0;
}

int file_open(const char *path, int access, bool with_content, struct open_file **result)
{
	struct open_file *file = *path ? kzalloc(sizeof(*file)) : NULL;
	int error;

	if (!file)
		return *path ? -ENOMEM : -ENOENT;
	/* The working folder is always the root. */
	while (*path == '/' || (path[0] == '.' && (path[1] == '/' || !path[1])))
		path++;
	format(file->path, sizeof(file->path), "/%s", path);
	file->refcount = 1;
	file->access = access;
	error = find_file(file, with_content);
	if (!error && access != O_RDONLY && !file->write)
		error = -EROFS;
	if (error)
		file_put(file);
	*result = error ? NULL : file;
	return error;
}

void file_put(struct open_file *file)
{
	if (!file || __atomic_sub_fetch(&file->refcount, 1, __ATOMIC_ACQ_REL))
		return;
	kfree(file->owned);
	kfree(file);
}

struct open_file *fd_get(int fd)
{
	struct open_file *file;

	if ((unsigned int)fd >= NR_OPEN)
		return NULL;
	spin_lock(&descriptor_lock);
	file = fd_table[fd];
	if (file)
		__atomic_fetch_add(&file->refcount, 1, __ATOMIC_RELAXED);
	spin_unlock(&descriptor_lock);
	return file;
}

long fd_alloc(struct open_file *file, int lowest)
{
	unsigned int fd = lowest;

	spin_lock(&descriptor_lock);
	while (fd < NR_OPEN && fd_table[fd])
		fd++;
	if (fd < NR_OPEN)
		fd_table[fd] = file;
	spin_unlock(&descriptor_lock);
	if (fd < NR_OPEN)
		return fd;
	file_put(file);
	return -EMFILE;
}

long fd_replace(int fd, struct open_file *file)
{
	bool valid = (unsigned int)fd < NR_OPEN;
	struct open_file *old = file;

	if (valid) {
		spin_lock(&descriptor_lock);
		old = fd_table[fd];
		fd_table[fd] = file;
		spin_unlock(&descriptor_lock);
	}
	file_put(old);
	return valid && (old || file) ? 0 : -EBADF;
}

bool files_open(void)
{
	for (int fd = 0; fd < 3; fd++)
		if (file_open(devices[fd].path, fd ? O_WRONLY : O_RDONLY, true, &fd_table[fd]))
			return false;
	return true;
}

void files_close(void)
{
	for (int fd = 0; fd < NR_OPEN; fd++)
		fd_replace(fd, NULL);
}
