/* Pipes, and FIFOs, which are pipes with a name. */
#include <lego/mm.h>

#include "../user/syscall.h"
#include "fs.h"
#include "ring.h"

#define PIPE_BUF 4096 /* a write of so many bytes is never split */
#define PIPE_SIZE 65536
#define MAX_PIPE_SIZE (1 << 20)

enum {
	READERS,
	WRITERS
};

struct pipe {
	spinlock_t lock;
	struct byte_ring ring;
	int ends[2], opens[2];
	struct event_source events;
};

void pipe_free(struct pipe *pipe)
{
	if (pipe)
		kfree(pipe->ring.bytes);
	kfree(pipe);
}

static void count_ends(struct file *file, int change)
{
	struct pipe *pipe = file->inode->pipe;
	int access = file->flags & O_ACCMODE;

	spin_lock(&pipe->lock);
	for (int end = READERS; end <= WRITERS; end++) {
		if (access == (end == READERS ? O_WRONLY : O_RDONLY))
			continue;
		pipe->ends[end] += change;
		pipe->opens[end] += change > 0;
	}
	if (!pipe->ends[READERS] && !pipe->ends[WRITERS])
		pipe->ring.used = 0;
	spin_unlock(&pipe->lock);
	event_raise(&pipe->events);
}

static void release_pipe(struct file *file)
{
	count_ends(file, -1);
}

static int attach(struct file *file)
{
	struct pipe *pipe = file->inode->pipe ? NULL : kzalloc(sizeof(*pipe)), *none = NULL;

	if (pipe)
		pipe->ring.limit = PIPE_SIZE;
	if (pipe && !__atomic_compare_exchange_n(&file->inode->pipe, &none, pipe, false,
						 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		kfree(pipe);
	if (!file->inode->pipe)
		return -ENOMEM;
	file->events = &file->inode->pipe->events;
	return 0;
}

/* A FIFO's end waits for the other. One that has come and gone meanwhile counts. */
static int open_pipe(struct file *file)
{
	int other = (file->flags & O_ACCMODE) == O_RDONLY ? WRITERS : READERS, error = attach(file),
	    opens;
	struct pipe *pipe = file->inode->pipe;
	bool was_there;

	if (error)
		return error;
	opens = READ_ONCE(pipe->opens[other]);
	was_there = READ_ONCE(pipe->ends[other]) || !file->inode->links;
	if (!was_there && (file->flags & (O_ACCMODE | O_NONBLOCK)) == (O_WRONLY | O_NONBLOCK))
		return -ENXIO;
	/* A reader sees no hang-up until a writer has been. */
	file->private = (void *)(long)(was_there ? -1 : opens);
	count_ends(file, 1);
	if (!was_there && !(file->flags & O_NONBLOCK))
		error = wait_interruptible(&pipe->events.queue,
					   READ_ONCE(pipe->opens[other]) != opens, NO_DEADLINE);
	if (error)
		release_pipe(file);
	return error;
}

static long read_pipe(struct file *file, struct io *io)
{
	struct pipe *pipe = file->inode->pipe;

	for (;;) {
		bool was_full, has_ended;
		size_t size;
		long error;

		spin_lock(&pipe->lock);
		size = min(io->size, pipe->ring.used);
		was_full = ring_space(&pipe->ring) < PIPE_BUF;
		has_ended = !pipe->ends[WRITERS];
		ring_peek(&pipe->ring, 0, io->bytes, size);
		ring_drop(&pipe->ring, size);
		spin_unlock(&pipe->lock);
		if (size && was_full)
			event_raise(&pipe->events);
		if (size || has_ended)
			return size;
		error = io->flags & MSG_DONTWAIT ?
				-EAGAIN :
				wait_interruptible(&pipe->events.queue,
						   READ_ONCE(pipe->ring.used) ||
							   !READ_ONCE(pipe->ends[WRITERS]),
						   NO_DEADLINE);
		if (error)
			return error;
	}
}

static long write_pipe(struct file *file, struct io *io)
{
	struct pipe *pipe = file->inode->pipe;
	size_t least = min(io->size, (size_t)PIPE_BUF);
	long result = 0;

	while (!result) {
		spin_lock(&pipe->lock);
		result = ring_space(&pipe->ring) < least ? 0 :
							   min(io->size, ring_space(&pipe->ring));
		if (!pipe->ends[READERS] || !ring_reserve(&pipe->ring, result))
			result = pipe->ends[READERS] ? -ENOMEM : -EPIPE;
		else if (result)
			ring_append(&pipe->ring, io->bytes, result);
		spin_unlock(&pipe->lock);
		if (!result)
			result = io->flags & MSG_DONTWAIT ?
					 -EAGAIN :
					 wait_interruptible(&pipe->events.queue,
							    ring_space(&pipe->ring) >= PIPE_BUF ||
								    !READ_ONCE(pipe->ends[READERS]),
							    NO_DEADLINE);
	}
	if (result > 0)
		event_raise(&pipe->events);
	return result;
}

static size_t bytes_in_pipe(struct file *file)
{
	return READ_ONCE(file->inode->pipe->ring.used);
}

static u32 poll_pipe(struct file *file)
{
	const struct pipe *pipe = file->inode->pipe;
	bool hung_up = !READ_ONCE(pipe->ends[WRITERS]) &&
		       READ_ONCE(pipe->opens[WRITERS]) != (long)file->private;
	int access = file->flags & O_ACCMODE;
	u32 events = 0;

	if (access != O_WRONLY)
		events |= (bytes_in_pipe(file) ? POLL_READABLE : 0) | (hung_up ? POLLHUP : 0);
	if (access != O_RDONLY)
		events |= (ring_space(&pipe->ring) >= PIPE_BUF ? POLL_WRITABLE : 0) |
			  (READ_ONCE(pipe->ends[READERS]) ? 0 : POLLERR);
	return events;
}

const struct file_operations pipe_operations = { open_pipe,	read_pipe,    write_pipe, poll_pipe,
						 bytes_in_pipe, release_pipe, false };

long pipe_resize(struct file *file, long size)
{
	struct pipe *pipe = file->inode->pipe;
	long result = PAGE_SIZE;

	if (!pipe || size > MAX_PIPE_SIZE)
		return pipe ? -EPERM : -EBADF;
	while (result < size)
		result *= 2;
	spin_lock(&pipe->lock);
	if (size >= 0 && result < pipe->ring.used)
		result = -EBUSY;
	else
		result = pipe->ring.limit = size < 0 ? pipe->ring.limit : result;
	spin_unlock(&pipe->lock);
	event_raise(&pipe->events);
	return result;
}

SYSCALL(293, pipe2, unsigned long numbers_at, int flags)
{
	struct file *ends[2] = { NULL, NULL };
	struct inode *inode;
	char name[32];

	if (flags & ~(O_CLOEXEC | O_NONBLOCK))
		return unsupported("pipes of packets", -EINVAL);
	inode = inode_new(S_IFIFO | 0600);
	for (int end = READERS; inode && end <= WRITERS; end++) {
		format(name, sizeof(name), "pipe:[%llu]", inode->number);
		file_open(inode, flags | (end == READERS ? O_RDONLY : O_WRONLY), name, &ends[end]);
	}
	inode_put(inode);
	return fd_alloc_pair(ends[READERS], ends[WRITERS], flags, numbers_at);
}

SYSCALL(22, pipe, unsigned long numbers_at)
{
	return sys_pipe2(numbers_at, 0);
}
