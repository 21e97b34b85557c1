/* Advisory locks: fcntl's on ranges, which a process or an open file owns, and flock's. */
#include <lego/mm.h>

#include "../user/syscall.h"
#include "fs.h"

#define MAX_DEADLOCK_STEPS 16
#define END_OF_FILE (1ULL << 63)
/* flock's locks are apart from fcntl's, so they have a range of their own. */
#define WHOLE_FILE_AT END_OF_FILE

enum {
	F_GETLK = 5,
	F_SETLK,
	F_SETLKW,
	F_OFD_GETLK = 36,
	F_OFD_SETLK,
	F_OFD_SETLKW
};
enum {
	F_RDLCK,
	F_WRLCK,
	F_UNLCK
};
enum {
	LOCK_SH = 1,
	LOCK_EX = 2,
	LOCK_NB = 4,
	LOCK_UN = 8
};

struct flock {
	s16 type, from;
	long start, length;
	int pid;
};

struct file_lock {
	struct list_head node;
	const void *owner;
	const void *awaited; /* of one that waits: the owner in its way */
	int type, pid;
	u64 start, end;
};

static DEFINE_MUTEX(locks_mutex);
static struct list_head waiting = LIST_HEAD_INIT(waiting);
static struct wait_queue locks_changed;
static u64 changes;

static const struct file_lock *in_the_way(const struct inode *inode, const struct file_lock *wanted)
{
	const struct file_lock *lock;

	list_for_each_entry(lock, &inode->locks, node)
		if (lock->owner != wanted->owner && lock->start < wanted->end &&
		    wanted->start < lock->end && wanted->type != F_UNLCK &&
		    (lock->type == F_WRLCK || wanted->type == F_WRLCK))
			return lock;
	return NULL;
}

static bool would_deadlock(const void *owner, const void *awaited)
{
	for (int step = 0; awaited && awaited != owner && step < MAX_DEADLOCK_STEPS; step++) {
		const struct file_lock *lock;
		const void *next = NULL;

		list_for_each_entry(lock, &waiting, node)
			next = lock->owner == awaited ? lock->awaited : next;
		awaited = next;
	}
	return awaited == owner;
}

/* `spare` is for a lock that the new one splits. Locks of one type that touch become one. */
static void replace_range(struct inode *inode, struct file_lock *wanted, struct file_lock **spare)
{
	struct file_lock *lock, *following;

	list_for_each_entry_safe(lock, following, &inode->locks, node) {
		bool joins = lock->type == wanted->type &&
			     (lock->start < WHOLE_FILE_AT) == (wanted->start < WHOLE_FILE_AT);

		if (lock->owner != wanted->owner || lock->start > wanted->end ||
		    wanted->start > lock->end)
			continue;
		if (joins) {
			wanted->start = min(wanted->start, lock->start);
			wanted->end = max(wanted->end, lock->end);
		}
		if (lock->start < wanted->start && lock->end > wanted->end) {
			**spare = *lock;
			(*spare)->start = wanted->end;
			list_add(&(*spare)->node, &inode->locks);
			*spare = NULL;
		}
		if (lock->start < wanted->start) {
			lock->end = min(lock->end, wanted->start);
		} else if (lock->end > wanted->end) {
			lock->start = max(lock->start, wanted->end);
		} else {
			list_del(&lock->node);
			kfree(lock);
		}
	}
	WRITE_ONCE(changes, changes + 1);
	wake_up_all(&locks_changed);
}

static int wait_for_change(struct file_lock *wanted, const struct file_lock *other)
{
	u64 seen = changes;
	int error;

	if (wanted->pid > 0 && would_deadlock(wanted->owner, other->owner))
		return -EDEADLK;
	wanted->awaited = other->owner;
	list_add(&wanted->node, &waiting);
	mutex_unlock(&locks_mutex);
	error = wait_interruptible(&locks_changed, READ_ONCE(changes) != seen, NO_DEADLINE);
	mutex_lock(&locks_mutex);
	list_del(&wanted->node);
	return error;
}

static int set_lock(struct inode *inode, struct file_lock wanted, bool waits)
{
	struct file_lock *new = kmalloc(sizeof(*new)), *spare = kmalloc(sizeof(*spare));
	int error = new &&spare && (wanted.type == F_UNLCK || processor_has_memory()) ? 0 : -ENOMEM;
	const struct file_lock *other;

	mutex_lock(&locks_mutex);
	while (!error && (other = in_the_way(inode, &wanted)))
		error = waits ? wait_for_change(&wanted, other) : -EAGAIN;
	if (!error)
		replace_range(inode, &wanted, &spare);
	if (!error && wanted.type != F_UNLCK) {
		*new = wanted;
		list_add(&new->node, &inode->locks);
		new = NULL;
	}
	mutex_unlock(&locks_mutex);
	kfree(new);
	kfree(spare);
	return error;
}

void locks_release(struct inode *inode, const void *owner)
{
	struct file_lock *none = NULL;

	if (list_empty(&inode->locks))
		return;
	mutex_lock(&locks_mutex);
	replace_range(inode, &(struct file_lock){ .owner = owner, .type = F_UNLCK, .end = U64_MAX },
		      &none);
	mutex_unlock(&locks_mutex);
}

static long test_lock(struct inode *inode, const struct file_lock *wanted, struct flock flock,
		      unsigned long lock_at)
{
	const struct file_lock *other;

	mutex_lock(&locks_mutex);
	other = in_the_way(inode, wanted);
	flock.type = F_UNLCK;
	if (other)
		flock = (struct flock){ other->type, 0, other->start,
					other->end == END_OF_FILE ? 0 : other->end - other->start,
					other->pid };
	mutex_unlock(&locks_mutex);
	return put_user(flock, lock_at);
}

long file_lock_command(struct file *file, int command, unsigned long lock_at)
{
	bool of_file = command >= F_OFD_GETLK;
	struct file_lock wanted = { .owner = of_file ? (void *)file : this_process(),
				    .pid = of_file ? -1 : this_process()->pid };
	struct flock flock;

	command -= of_file ? F_OFD_GETLK - F_GETLK : 0;
	if (command < F_GETLK || command > F_SETLKW)
		return -ENOSYS;
	if (get_user(flock, lock_at))
		return -EFAULT;
	wanted.type = flock.type;
	wanted.start = flock.start + min(flock.length, 0L) +
		       (flock.from == 1 ? file->position :
			flock.from == 2 ? file->inode->size :
					  0);
	wanted.end = flock.length ? wanted.start + (flock.length < 0 ? -(u64)flock.length :
								       (u64)flock.length) :
				    END_OF_FILE;
	if ((u16)flock.type > F_UNLCK || (u16)flock.from > 2 || wanted.start >= END_OF_FILE ||
	    wanted.end > END_OF_FILE)
		return -EINVAL;
	if (command == F_GETLK)
		return flock.type == F_UNLCK ? -EINVAL :
					       test_lock(file->inode, &wanted, flock, lock_at);
	if (flock.type != F_UNLCK &&
	    (file->flags & O_ACCMODE) == (flock.type == F_RDLCK ? O_WRONLY : O_RDONLY))
		return -EBADF;
	return set_lock(file->inode, wanted, command == F_SETLKW);
}

static long lock_whole_file(struct file *file, int kind, bool waits)
{
	struct file_lock wanted = {
		.owner = file, .type = F_UNLCK, .start = WHOLE_FILE_AT + 1, .end = U64_MAX
	};

	if (kind != LOCK_SH && kind != LOCK_EX && kind != LOCK_UN)
		return -EINVAL;
	/* As on Linux, a lock that changes its kind is given up first. */
	if (waits || kind == LOCK_UN)
		set_lock(file->inode, wanted, false);
	wanted.type = kind == LOCK_SH ? F_RDLCK : F_WRLCK;
	return kind == LOCK_UN ? 0 : set_lock(file->inode, wanted, waits);
}

SYSCALL(73, flock, int fd, int operation)
{
	return WITH_FILE(file, fd,
			 lock_whole_file(file, operation & ~LOCK_NB, !(operation & LOCK_NB)));
}
