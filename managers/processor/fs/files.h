/* A program's open files. The initrd's are read-only; /prof and a few devices are there too. */
#ifndef MANAGERS_PROCESSOR_FS_FILES_H
#define MANAGERS_PROCESSOR_FS_FILES_H

#include <lego/mutex.h>

#include "../proc/process.h"

#define NR_OPEN 256
#define IO_CHUNK (16 * PAGE_SIZE)

enum {
	O_RDONLY,
	O_WRONLY,
	O_RDWR,
	O_ACCMODE
};
enum {
	S_IFIFO = 0010000,
	S_IFCHR = 0020000,
	S_IFDIR = 0040000,
	S_IFREG = 0100000
};

struct open_file {
	int refcount; /* atomic */
	int access;
	u32 mode;

	/* Either has its whole content here, or is a stream with the two functions. */
	char path[PATH_SIZE];
	const char *content;
	size_t size;
	void *owned; /* freed with the file */

	/* They get at most IO_CHUNK bytes of kernel memory, and return a count or -errno. */
	long (*read)(struct open_file *file, char *bytes, size_t size);
	long (*write)(struct open_file *file, char *bytes, size_t size);

	struct mutex lock; /* guards the position, and is held across a read or write */
	u64 position;
};

/* For a process: the first gives it standard input, output and error. */
bool files_open(void);
void files_close(void);

/* Returns 0 and a file with one reference, or -errno. Reports are made only if `with_content`. */
int file_open(const char *path, int access, bool with_content, struct open_file **file);
void file_put(struct open_file *file);

/* A new reference, or NULL. */
struct open_file *fd_get(int fd);

/* Both take over the reference. The first returns the lowest free descriptor from `lowest` on. */
long fd_alloc(struct open_file *file, int lowest);
long fd_replace(int fd, struct open_file *file_or_null);

long stdin_read(struct open_file *file, char *bytes, size_t size);
long stdout_write(struct open_file *file, char *bytes, size_t size);
long stderr_write(struct open_file *file, char *bytes, size_t size);

#endif
