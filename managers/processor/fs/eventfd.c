/* A counter that wakes those who poll it. */
#include <lego/mm.h>
#include <lib/string.h>

#include "../user/syscall.h"
#include "fs.h"

#define EFD_SEMAPHORE 1
#define MAX_COUNT (U64_MAX - 1)

struct eventfd {
	u64 count; /* atomic */
	bool is_semaphore;
	struct event_source events;
};

/* Returns what it took, or 1; and 0 if it would have to wait. */
static u64 try_to_change(struct eventfd *counter, bool adds, u64 more)
{
	u64 old = READ_ONCE(counter->count), taken;

	do {
		taken = adds ? 0 : counter->is_semaphore ? 1 : old;
		if (adds ? more > MAX_COUNT - old : !old)
			return 0;
	} while (!__atomic_compare_exchange_n(&counter->count, &old, old + more - taken, false,
					      __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
	return taken ?: 1;
}

static long change(struct file *file, struct io *io, bool adds)
{
	struct eventfd *counter = file->private;
	u64 more = 0, result;
	int error;

	if (io->size < sizeof(more) ||
	    (adds && memcpy(&more, io->bytes, sizeof(more)) && more > MAX_COUNT))
		return -EINVAL;
	result = try_to_change(counter, adds, more);
	error = result ? 0 :
		io->flags & MSG_DONTWAIT ?
			 -EAGAIN :
			 wait_interruptible(&counter->events.queue,
					    (result = try_to_change(counter, adds, more)),
					    NO_DEADLINE);
	if (error)
		return error;
	memcpy(io->bytes, &result, sizeof(result));
	event_raise(&counter->events);
	return sizeof(result);
}

static long read_counter(struct file *file, struct io *io)
{
	return change(file, io, false);
}

static long write_counter(struct file *file, struct io *io)
{
	return change(file, io, true);
}

static u32 poll_counter(struct file *file)
{
	u64 count = READ_ONCE(((struct eventfd *)file->private)->count);

	return (count ? POLLIN : 0) | (count < MAX_COUNT ? POLLOUT : 0);
}

static void release_counter(struct file *file)
{
	kfree(file->private);
}

SYSCALL(290, eventfd2, unsigned int count, int flags)
{
	static const struct file_operations operations = { .read = read_counter,
							   .write = write_counter,
							   .poll = poll_counter,
							   .release = release_counter };
	struct eventfd *counter;
	struct file *file;

	if (flags & ~(EFD_SEMAPHORE | O_NONBLOCK | O_CLOEXEC))
		return -EINVAL;
	counter = kzalloc(sizeof(*counter));
	file = counter ? file_new(&operations, 0600, O_RDWR | (flags & O_NONBLOCK), "eventfd") :
			 NULL;
	if (!file) {
		kfree(counter);
		return -ENOMEM;
	}
	*counter = (struct eventfd){ count, .is_semaphore = flags & EFD_SEMAPHORE };
	file->private = counter;
	file->events = &counter->events;
	return fd_alloc(file, 0, flags);
}

SYSCALL(284, eventfd, unsigned int count)
{
	return sys_eventfd2(count, 0);
}
