/* epoll. A file's events put its items on their ready lists, so a wait costs what is ready. */
#include <lego/mm.h>

#include "../user/syscall.h"
#include "fs.h"

#define EPOLLONESHOT (1U << 30)
#define EPOLLET (1U << 31)
#define MAX_NESTING 4
#define EVENTS_AT_ONCE 1024

enum {
	EPOLL_CTL_ADD = 1,
	EPOLL_CTL_DEL,
	EPOLL_CTL_MOD
};

struct epoll_event {
	u32 events;
	u64 data;
} __packed;

struct epoll {
	struct list_head items, ready;
	struct event_source events;
};

/* It holds no reference to its file, and goes when that does. */
struct epoll_item {
	struct epoll_item *next; /* of the file's source */
	struct list_head node, ready_node;
	struct epoll *epoll;
	struct file *file;
	int fd;
	struct epoll_event wanted;
};

/* Guards all items and lists. */
static DEFINE_SPINLOCK(epoll_lock);
static const struct file_operations epoll_operations;

static u32 events_of(const struct epoll_item *item)
{
	return file_poll(item->file) & item->wanted.events;
}

static void notify(struct event_source *source);

static void make_ready(struct epoll_item *item)
{
	if (!events_of(item))
		return;
	if (list_empty(&item->ready_node))
		list_add_tail(&item->ready_node, &item->epoll->ready);
	wake_up_all(&item->epoll->events.queue);
	notify(&item->epoll->events);
}

static void notify(struct event_source *source)
{
	for (struct epoll_item *item = source->watchers; item; item = item->next)
		make_ready(item);
}

void epoll_notify(struct event_source *source)
{
	spin_lock(&epoll_lock);
	notify(source);
	spin_unlock(&epoll_lock);
}

static void remove_item(struct epoll_item *item)
{
	struct epoll_item **link = &item->file->events->watchers;

	while (*link != item)
		link = &(*link)->next;
	WRITE_ONCE(*link, item->next);
	list_del(&item->node);
	list_del(&item->ready_node);
	kfree(item);
}

void epoll_forget_file(struct file *file)
{
	if (!file->events || !READ_ONCE(file->events->watchers))
		return;
	spin_lock(&epoll_lock);
	for (struct epoll_item *item = file->events->watchers, *next; item; item = next) {
		next = item->next;
		if (item->file == file)
			remove_item(item);
	}
	spin_unlock(&epoll_lock);
}

static void release_epoll(struct file *file)
{
	struct epoll *epoll = file->private;

	spin_lock(&epoll_lock);
	while (!list_empty(&epoll->items))
		remove_item(list_first_entry(&epoll->items, struct epoll_item, node));
	spin_unlock(&epoll_lock);
	kfree(epoll);
}

/* An item whose event has passed stays on the list until the next wait, so this may be early. */
static u32 poll_epoll(struct file *file)
{
	return list_empty(&((struct epoll *)file->private)->ready) ? 0 : POLL_READABLE;
}

static const struct file_operations epoll_operations = { .poll = poll_epoll,
							 .release = release_epoll };

SYSCALL(291, epoll_create1, int flags)
{
	struct epoll *epoll = flags & ~O_CLOEXEC ? NULL : kzalloc(sizeof(*epoll));
	struct file *file = epoll ? file_new(&epoll_operations, 0600, O_RDWR, "eventpoll") : NULL;

	if (!file) {
		kfree(epoll);
		return flags & ~O_CLOEXEC ? -EINVAL : -ENOMEM;
	}
	list_init(&epoll->items);
	list_init(&epoll->ready);
	file->private = epoll;
	file->events = &epoll->events;
	return fd_alloc(file, 0, flags);
}

SYSCALL(213, epoll_create, int size)
{
	return size > 0 ? sys_epoll_create1(0) : -EINVAL;
}

/* Each gives up beyond the limit, which a loop also reaches. */
static int levels_above(const struct event_source *source, const struct event_source *inner,
			int limit)
{
	int most = source == inner ? MAX_NESTING : 0;

	for (const struct epoll_item *item = source->watchers; item && limit; item = item->next)
		most = max(most, 1 + levels_above(&item->epoll->events, inner, limit - 1));
	return most;
}

static int levels_below(const struct file *file, int limit)
{
	const struct epoll_item *item;
	int most = 0;

	if (file->ops != &epoll_operations || !limit)
		return 0;
	list_for_each_entry(item, &((struct epoll *)file->private)->items, node)
		most = max(most, levels_below(item->file, limit - 1));
	return most + 1;
}

static int change_item(struct epoll *epoll, int operation, struct file *file, int fd,
		       struct epoll_event wanted)
{
	struct epoll_item *item = file->events->watchers;

	while (item && (item->epoll != epoll || item->file != file || item->fd != fd))
		item = item->next;
	if (!item != (operation == EPOLL_CTL_ADD))
		return item ? -EEXIST : -ENOENT;
	if (operation == EPOLL_CTL_DEL) {
		remove_item(item);
		return 0;
	}
	if (!item) {
		if (file->ops == &epoll_operations &&
		    levels_above(&epoll->events, file->events, MAX_NESTING) +
				    levels_below(file, MAX_NESTING) >=
			    MAX_NESTING)
			return -ELOOP;
		item = processor_has_memory() ? kmalloc(sizeof(*item)) : NULL;
		if (!item)
			return -ENOMEM;
		*item = (struct epoll_item){ file->events->watchers, .epoll = epoll, .file = file,
					     .fd = fd };
		list_init(&item->ready_node);
		list_add(&item->node, &epoll->items);
		WRITE_ONCE(file->events->watchers, item);
		smp_mb();
	}
	item->wanted = (struct epoll_event){ wanted.events | POLLERR | POLLHUP, wanted.data };
	make_ready(item);
	return 0;
}

static long control(struct file *own, int operation, struct file *file, int fd,
		    struct epoll_event wanted)
{
	int error;

	if (!file->events)
		return -EPERM;
	if (own->ops != &epoll_operations || own == file || operation < EPOLL_CTL_ADD ||
	    operation > EPOLL_CTL_MOD)
		return -EINVAL;
	spin_lock(&epoll_lock);
	error = change_item(own->private, operation, file, fd, wanted);
	spin_unlock(&epoll_lock);
	return error;
}

SYSCALL(233, epoll_ctl, int epoll_fd, int operation, int fd, unsigned long event_at)
{
	struct epoll_event wanted = { 0, 0 };
	struct file *own;
	long result;

	if (operation != EPOLL_CTL_DEL && get_user(wanted, event_at))
		return -EFAULT;
	own = fd_get(epoll_fd);
	result = own ? WITH_FILE(file, fd, control(own, operation, file, fd, wanted)) : -EBADF;
	file_put(own);
	return result;
}

/* Those that stay ready go to the back, so that all get their turn. */
static int take_events(struct epoll *epoll, struct epoll_event *events, int room)
{
	struct list_head end;
	int count = 0;

	spin_lock(&epoll_lock);
	list_add_tail(&end, &epoll->ready);
	while (count < room && epoll->ready.next != &end) {
		struct epoll_item *item =
			list_first_entry(&epoll->ready, struct epoll_item, ready_node);

		list_del(&item->ready_node);
		events[count] = (struct epoll_event){ events_of(item), item->wanted.data };
		if (!events[count].events)
			continue;
		count++;
		if (item->wanted.events & EPOLLONESHOT)
			item->wanted.events = 0;
		else if (!(item->wanted.events & EPOLLET))
			list_add_tail(&item->ready_node, &epoll->ready);
	}
	list_del(&end);
	spin_unlock(&epoll_lock);
	return count;
}

static long wait_for_events(struct file *file, unsigned long events_at, int room, u64 deadline)
{
	struct epoll *epoll = file->private;
	struct epoll_event *events;
	long count, error = 0;

	if (file->ops != &epoll_operations || room <= 0)
		return -EINVAL;
	room = min(room, EVENTS_AT_ONCE);
	events = kmalloc(room * sizeof(*events));
	if (!events)
		return -ENOMEM;
	while (!(count = take_events(epoll, events, room)) && !error)
		error = wait_interruptible(&epoll->events.queue, !list_empty(&epoll->ready),
					   deadline);
	error = count		    ? copy_to_user(events_at, events, count * sizeof(*events)) :
		error == -ETIMEDOUT ? 0 :
				      -EINTR;
	kfree(events);
	return error ?: count;
}

SYSCALL(281, epoll_pwait, int fd, unsigned long events_at, int room, int ms, unsigned long mask_at,
	size_t mask_size)
{
	return signal_mask_for_call(mask_at, mask_size) ?:
							  WITH_FILE(file, fd,
								    wait_for_events(file, events_at, room, deadline_from_ms(ms)));
}

SYSCALL(232, epoll_wait, int fd, unsigned long events_at, int room, int ms)
{
	return sys_epoll_pwait(fd, events_at, room, ms, 0, 0);
}
