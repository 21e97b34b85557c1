/* poll and select. */
#include <lego/mm.h>
#include <lib/string.h>

#include "../user/syscall.h"
#include "fs.h"

#define ALWAYS_REPORTED (POLLERR | POLLHUP | POLLNVAL)
#define SELECT_SETS 3

struct pollfd {
	int fd;
	u16 wanted, found;
};

struct watch {
	struct file *file;
	struct waiter waiter;
};

void event_raise(struct event_source *source)
{
	/* Either a waiter sees the change, or we see the waiter. */
	smp_mb();
	if (READ_ONCE(source->queue.first))
		wake_up_all(&source->queue);
	if (READ_ONCE(source->watchers))
		epoll_notify(source);
}

static int look(struct pollfd *polls, const struct watch *watches, size_t count, u16 always)
{
	int ready = 0;

	for (size_t i = 0; i < count; i++) {
		u32 events = watches[i].file ? file_poll(watches[i].file) :
			     polls[i].fd < 0 ? 0 :
					       POLLNVAL;

		polls[i].found = events & (polls[i].wanted | always);
		ready += !!polls[i].found;
	}
	return ready;
}

static long wait_for_any(struct pollfd *polls, struct watch *watches, size_t count, u16 always,
			 u64 deadline)
{
	long result;

	for (;;) {
		/* First, as a wake-up for an early one must not be undone by joining a later one. */
		for (size_t i = 0; i < count; i++)
			if (watches[i].file && watches[i].file->events)
				prepare_to_wait(&watches[i].file->events->queue,
						&watches[i].waiter);
		prepare_to_sleep();
		result = look(polls, watches, count, always) ?:
				 signal_pending()	     ? -ERESTARTNOHAND :
							       0;
		if (result || clock_passed(deadline))
			break;
		user_thread_block(deadline);
	}
	for (size_t i = 0; i < count; i++)
		if (watches[i].file && watches[i].file->events)
			finish_wait(&watches[i].file->events->queue, &watches[i].waiter);
	cancel_sleep();
	return result;
}

static long do_poll(struct pollfd *polls, size_t count, u16 always, u64 deadline)
{
	struct watch *watches = kzalloc(count * sizeof(*watches));
	long result;

	if (!watches)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		watches[i].file = fd_get(polls[i].fd);
	result = look(polls, watches, count, always) ?:
			 wait_for_any(polls, watches, count, always, deadline);
	for (size_t i = 0; i < count; i++)
		file_put(watches[i].file);
	kfree(watches);
	return result;
}

static long poll_user(unsigned long polls_at, unsigned int count, u64 deadline)
{
	size_t size = count * sizeof(struct pollfd);
	struct pollfd *polls;
	long result;

	if (count > this_process()->limits[RLIMIT_NOFILE].soft)
		return -EINVAL;
	polls = kmalloc(size);
	result = !polls				       ? -ENOMEM :
		 copy_from_user(polls, polls_at, size) ?:
			  do_poll(polls, count, ALWAYS_REPORTED, deadline);
	result = result < 0 ? result : copy_to_user(polls_at, polls, size) ?: result;
	kfree(polls);
	return result;
}

SYSCALL(7, poll, unsigned long polls_at, unsigned int count, int ms)
{
	return poll_user(polls_at, count, deadline_from_ms(ms));
}

/* Linux tells the caller how much of its time is left. */
static long with_time_left(long result, unsigned long time_at, u64 deadline, u64 ns_per_fraction)
{
	if (time_at)
		put_time(time_left_ns(deadline), ns_per_fraction, time_at);
	return result;
}

SYSCALL(271, ppoll, unsigned long polls_at, unsigned int count, unsigned long time_at,
	unsigned long mask_at, size_t mask_size)
{
	u64 deadline;

	return deadline_from_user(time_at, 1, &deadline)	?:
		       signal_mask_for_call(mask_at, mask_size) ?:
		       with_time_left(poll_user(polls_at, count, deadline), time_at, deadline, 1);
}

/* What makes a descriptor ready in each set. */
static const u16 select_events[SELECT_SETS] = { POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR,
						POLLPRI };

static long select_sets(u64 *sets, size_t words, int nr_fds, struct pollfd *polls, u64 deadline)
{
	size_t count = 0;
	long ready;

	for (int fd = 0; fd < nr_fds; fd++) {
		polls[count] = (struct pollfd){ fd, 0, 0 };
		for (int set = 0; set < SELECT_SETS; set++)
			polls[count].wanted |=
				sets[set * words + fd / 64] >> fd % 64 & 1 ? select_events[set] : 0;
		count += !!polls[count].wanted;
	}
	ready = do_poll(polls, count, POLLNVAL, deadline);
	if (ready < 0)
		return ready;
	memset(sets, 0, SELECT_SETS * words * sizeof(*sets));
	ready = 0;
	for (const struct pollfd *poll = polls; poll < polls + count; poll++) {
		if (poll->found & POLLNVAL)
			return -EBADF;
		for (int set = 0; set < SELECT_SETS; set++) {
			if ((poll->wanted & select_events[set]) != select_events[set] ||
			    !(poll->found & select_events[set]))
				continue;
			sets[set * words + poll->fd / 64] |= 1ULL << poll->fd % 64;
			ready++;
		}
	}
	return ready;
}

static long do_select(int nr_fds, const unsigned long *sets_at, u64 deadline)
{
	size_t words, size;
	long result = 0;
	u64 *sets;

	if (nr_fds < 0)
		return -EINVAL;
	nr_fds = min(nr_fds, max(READ_ONCE(this_process()->descriptors.room), 1024));
	words = DIV_ROUND_UP(nr_fds, 64);
	size = words * sizeof(*sets);
	sets = kzalloc(SELECT_SETS * size + (nr_fds + 1) * sizeof(struct pollfd));
	if (!sets)
		return -ENOMEM;
	for (int set = 0; set < SELECT_SETS && !result; set++)
		result = sets_at[set] ? copy_from_user(sets + set * words, sets_at[set], size) : 0;
	result = result ?:
			  select_sets(sets, words, nr_fds,
				      (struct pollfd *)(sets + SELECT_SETS * words), deadline);
	for (int set = 0; set < SELECT_SETS && result >= 0; set++)
		result =
			(sets_at[set] ? copy_to_user(sets_at[set], sets + set * words, size) : 0) ?:
				result;
	kfree(sets);
	return result;
}

SYSCALL(23, select, int nr_fds, unsigned long read_at, unsigned long write_at,
	unsigned long except_at, unsigned long time_at)
{
	u64 deadline;

	return deadline_from_user(time_at, NSEC_PER_USEC, &deadline) ?:
		       with_time_left(do_select(nr_fds,
						(unsigned long[]){ read_at, write_at, except_at },
						deadline),
				      time_at, deadline, NSEC_PER_USEC);
}

SYSCALL(270, pselect6, int nr_fds, unsigned long read_at, unsigned long write_at,
	unsigned long except_at, unsigned long time_at, unsigned long mask_and_size_at)
{
	unsigned long mask[2] = { 0, 0 };
	u64 deadline;

	return (mask_and_size_at ? get_user(mask, mask_and_size_at) : 0) ?:
		       deadline_from_user(time_at, 1, &deadline)	 ?:
		       signal_mask_for_call(mask[0], mask[1])		 ?:
		       with_time_left(do_select(nr_fds,
						(unsigned long[]){ read_at, write_at, except_at },
						deadline),
				      time_at, deadline, 1);
}
