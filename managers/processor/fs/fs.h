/*
 * One tree of files for all processes. Names and attributes are in the processor's memory; regular
 * files' bytes are on the memory nodes, behind the pcache. Functions return 0, a count or -errno.
 */
#ifndef MANAGERS_PROCESSOR_FS_FS_H
#define MANAGERS_PROCESSOR_FS_FS_H

#include <lego/mutex.h>
#include <lego/output.h>
#include <lib/errno.h>

#define PATH_MAX 4096
#define NAME_MAX 255
#define PROF_FOLDER "/prof/"
#define IO_CHUNK (16 * PAGE_SIZE)
#define AT_FDCWD (-100)
#define AT_SYMLINK_NOFOLLOW 0x100
#define AT_EMPTY_PATH 0x1000

enum {
	O_RDONLY,
	O_WRONLY,
	O_RDWR,
	O_ACCMODE,
	O_CREAT = 0100,
	O_EXCL = 0200,
	O_NOCTTY = 0400,
	O_TRUNC = 01000,
	O_APPEND = 02000,
	O_NONBLOCK = 04000,
	O_ASYNC = 020000,
	O_LARGEFILE = 0100000,
	O_DIRECTORY = 0200000,
	O_NOFOLLOW = 0400000,
	O_CLOEXEC = 02000000,
	O_PATH = 010000000,
	O_TMPFILE = 020000000,
};
enum {
	S_IFIFO = 0010000,
	S_IFCHR = 0020000,
	S_IFDIR = 0040000,
	S_IFREG = 0100000,
	S_IFLNK = 0120000,
	S_IFSOCK = 0140000,
	S_IFMT = 0170000,
	S_ISVTX = 01000,
	S_IALLUGO = 07777,
};
enum {
	MAY_EXEC = 1,
	MAY_WRITE = 2,
	MAY_READ = 4
};
enum {
	POLLIN = 1,
	POLLPRI = 2,
	POLLOUT = 4,
	POLLERR = 8,
	POLLHUP = 0x10,
	POLLNVAL = 0x20,
	POLL_READABLE = POLLIN | 0x40,
	POLL_WRITABLE = POLLOUT | 0x100,
	POLLRDHUP = 0x2000,
};
enum {
	MSG_OOB = 1,
	MSG_PEEK = 2,
	MSG_TRUNC = 0x20,
	MSG_DONTWAIT = 0x40,
	MSG_WAITALL = 0x100,
	MSG_NOSIGNAL = 0x4000,
};

struct file;
struct pcache_miss;
struct range;
struct process;
struct program;

/* Text that grows. After a failure it has `failed` set, and takes no more. */
struct text {
	char *bytes;
	size_t length, room;
	bool failed;
};

void text_append(struct text *text, const void *bytes, size_t size);
__printf(2, 3) void text_format(struct text *text, const char *fmt, ...);

/* What poll and epoll wait on. All zeros is one that nobody does. */
struct event_source {
	struct wait_queue queue;
	struct epoll_item *watchers;
};

void event_raise(struct event_source *source);
void epoll_notify(struct event_source *source);

/* One read or write, of at most IO_CHUNK bytes of kernel memory. */
struct io {
	char *bytes;
	size_t size;
	u64 position; /* in a seekable file; the operation may move it, as to the end */
	int flags;    /* MSG_DONTWAIT and its kin. A read sets MSG_TRUNC if it has cut a message */
};

struct file_operations {
	int (*open)(struct file *file);
	long (*read)(struct file *file, struct io *io);
	long (*write)(struct file *file, struct io *io);
	u32 (*poll)(struct file *file); /* takes no lock. Without it, a file is always ready */
	size_t (*readable)(struct file *file);
	void (*release)(struct file *file);
	bool seekable; /* and a read goes on until it has all that was asked for */
};

/* For what the kernel makes up when it is asked. Any of them may be missing. */
struct inode_operations {
	struct inode *(*lookup)(struct inode *folder, const char *name);
	void (*list)(struct inode *folder, struct text *entries);
	int (*show)(struct inode *inode, struct text *content);
};

struct inode {
	int refs; /* atomic; each of its names holds one */
	u64 number;
	const struct file_operations *ops;
	const struct inode_operations *made_up;
	long argument; /* for those */

	/* Guarded by tree_lock: */
	u32 mode, links, user, group;
	u64 accessed, modified, changed; /* in ns since 1970 */
	bool is_saved;			 /* a program has made or written it */
	bool is_fixed;			 /* nothing may be made or removed in it */
	char *path;			 /* a name that it has had, for reports; or NULL */
	struct list_head entries;	 /* of a folder */
	struct inode *parent;		 /* of a folder, with a reference */
	char *target;			 /* of a link */
	struct inode *destination;	 /* of a link in /proc that leads straight there */

	/* A regular file's; see regular.c: */
	struct mutex write_lock;
	u64 size, base, room;
	const void *original; /* its bytes in the initrd, while those are still right */
	struct list_head node;
	struct program *program;

	struct list_head locks;
	struct pipe *pipe;
};

struct entry {
	struct list_head node;
	struct inode *inode;
	char name[];
};

struct file {
	int refs; /* atomic */
	int flags;
	struct inode *inode;
	const struct file_operations *ops;
	struct event_source *events; /* with ops->poll */
	void *private;
	char *path;

	struct mutex
		lock; /* of a seekable file: guards the rest, and is held across a read or write */
	u64 position;
	struct text content; /* of a folder, or of a file that the kernel makes up */
};

/* inode.c. The tree's lock is never held while a program's memory is touched. */
extern struct mutex tree_lock;
extern struct inode *root_folder;

static inline u32 inode_type(const struct inode *inode)
{
	return inode->mode & S_IFMT;
}

/* With no name, and one reference. It belongs to the calling process, or else to root. */
struct inode *inode_new(u32 mode);
/* Both take NULL too. */
struct inode *inode_get(struct inode *inode);
void inode_put(struct inode *inode);
void inode_mark_changed(struct inode *inode);
int inode_permits(const struct inode *inode, int wanted);
bool inode_is_ours(const struct inode *inode);

/* These need tree_lock. */
struct entry *folder_find(const struct inode *folder, const char *name);
int folder_add(struct inode *folder, const char *name, struct inode *inode);
void folder_remove(struct inode *folder, struct entry *entry);
void folder_emit(struct text *entries, const char *name, u64 number, u32 mode);
/* Makes `path` a folder's, followed by the name if there is one. */
void folder_path(const struct inode *folder, const char *name, struct text *path);

/* namei.c. A lookup holds tree_lock, and a reference to each inode, until lookup_end(). */
struct lookup {
	struct inode *folder; /* that has or would have the last name */
	struct inode *inode;  /* NULL if it does not exist */
	char name[NAME_MAX + 1];
	bool wants_folder; /* the path ends in a slash */
};

/* A last name that does not exist is no error. After an error there is nothing to end. */
int lookup_begin(struct lookup *lookup, int dirfd, const char *path, bool follow);
int lookup_from_user(struct lookup *lookup, int dirfd, unsigned long user_path, bool follow);
void lookup_end(struct lookup *lookup);
/* A second one, while the first holds the lock. */
int lookup_locked(struct lookup *lookup, struct inode *start, const char *path, bool follow);
void lookup_put(struct lookup *lookup);
int lookup_start(int dirfd, const char *path, struct inode **start);
/* Whether the last name may be made, and making it. */
int lookup_may_create(const struct lookup *lookup);
int lookup_create(struct lookup *lookup, u32 mode);
/* An inode that exists, by AT_EMPTY_PATH and AT_SYMLINK_NOFOLLOW. Gives a reference. */
int inode_at(int dirfd, unsigned long user_path, int flags, struct inode **inode);
/* Names the paths that the job looked for last, and did not find. */
void missing_paths_report(struct output *out, const char *program);
void missing_paths_forget(void);

/* regular.c */
extern const struct file_operations regular_operations;
long inode_read(struct inode *inode, void *bytes, size_t size, u64 position);
int inode_resize(struct inode *inode, u64 size, bool may_shrink);
#define inode_truncate(inode, size) inode_resize(inode, size, true)
/* These two may be called under an address space's lock. */
void inode_punch_pages(struct inode *inode, u64 from, u64 to);
void inode_page_out(struct inode *inode, u64 from, u64 to);
void inode_set_original(struct inode *inode, const void *bytes, size_t size);
void inode_free_pages(struct inode *inode);
/* Points a miss at the file's page, which stays until the unlock. False if it is beyond the end. */
bool file_page_lock(struct inode *inode, u64 offset, struct pcache_miss *miss,
		    struct range *extent);
void file_page_unlock(void);
/* The next page that has been written, from *offset on, with no miss. Only between jobs. */
/* Gives 1 for a page, 0 at the end, or -EIO. */
int inode_peek_page(struct inode *inode, u64 *offset, void *page);
/* Around each job. False if the pcache has failed. Closing then loses all that programs wrote. */
bool file_pages_open(void);
void file_pages_close(void);

/* tree.c. The tree is made from the initrd for the first job, and again after a failure. */
int tree_open(struct output *out);
void tree_free(void);
/* For that: makes a path with its folders. The result has no reference of its own. */
struct inode *tree_add(const char *path, u32 mode);
bool tree_add_link(const char *path, const char *target);
bool devices_add(void);
bool procfs_add(void);

/* procfs.c: an inode that is gone with its last reference. procfs_process.c: /proc/PID. */
struct inode *made_up_inode(struct inode *folder, u32 mode, const struct inode_operations *made_up,
			    long argument);
struct inode *process_folder_lookup(struct inode *proc, const char *name);
void process_folders_list(struct inode *proc, struct text *entries);

/* save.c. Sends the host all that programs have made or written. */
int files_save(struct output *out);

/* file.c */
struct descriptors {
	spinlock_t lock;
	struct descriptor {
		struct file *file;
		bool close_on_exec;
	} * table;
	int room;
};

extern const struct file_operations folder_operations, made_up_operations, zero_operations,
	pipe_operations;

/* Each result has one reference. The inode gets a new one. */
int file_open(struct inode *inode, int flags, const char *path, struct file **file);
/* One that has no name, such as a socket. NULL if memory is short. */
struct file *file_new(const struct file_operations *ops, u32 mode, int flags, const char *kind);
int file_open_path(int dirfd, const char *path, int flags, u32 mode, struct file **file);
void file_put(struct file *file);

/* A new reference, or NULL. The first refuses what O_PATH has opened. */
struct file *fd_get(int fd);
struct file *fd_get_any(int fd);
/* Both take over the reference. The first returns the lowest free descriptor from `lowest` on. */
long fd_alloc(struct file *file, int lowest, int flags);
long fd_replace(int fd, struct file *file_or_null, int flags);
long descriptors_replace(struct process *process, int fd, struct file *file_or_null, int flags);
/* Installs both, and tells the program; or neither. */
long fd_alloc_pair(struct file *first, struct file *second, int flags, unsigned long numbers_at);
/* Returns the old flag. With a negative value it only asks. */
int fd_close_on_exec(int fd, int value);
bool descriptors_copy(struct descriptors *to, struct descriptors *from);
void descriptors_close_on_exec(void);
int descriptors_open_standard(void);

#define WITH_FILE(name, fd, expression)                             \
	({                                                          \
		struct file *name = fd_get(fd);                     \
		long result__ = name ? (long)(expression) : -EBADF; \
                                                                    \
		file_put(name);                                     \
		result__;                                           \
	})

static inline u32 file_poll(struct file *file)
{
	return file->ops->poll ? file->ops->poll(file) : POLL_READABLE | POLL_WRITABLE;
}

/* sys_io.c */
struct iovec {
	unsigned long base, size;
};

#define AT_FILE_POSITION (-1L)

/* *flags is as in struct io. */
long file_transfer(struct file *file, struct iovec *parts, size_t count, bool write, long at,
		   int *flags);
long file_transfer_user(struct file *file, unsigned long parts_at, size_t count, bool write,
			long at, int *flags);

/* The others: */
void epoll_forget_file(struct file *file);
long file_lock_command(struct file *file, int command, unsigned long lock_at);
/* A process's locks go with any of its descriptors for the file; an open file's, with the last. */
void locks_release(struct inode *inode, const void *owner);
long pipe_resize(struct file *file, long size_or_minus_one);
void pipe_free(struct pipe *pipe);

long stdin_read(struct file *file, struct io *io);
long stdout_write(struct file *file, struct io *io);
long stderr_write(struct file *file, struct io *io);

#endif
