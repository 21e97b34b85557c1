/* Futexes. One process runs, so an address is a futex's whole identity. */
#include <lego/mutex.h>

#include "../user/syscall.h"

#define NR_BUCKETS 64
#define FUTEX_PRIVATE_FLAG 128
#define FUTEX_CLOCK_REALTIME 256

enum {
	FUTEX_WAIT,
	FUTEX_WAKE,
	FUTEX_REQUEUE = 3,
	FUTEX_CMP_REQUEUE,
	FUTEX_WAIT_BITSET = 9,
	FUTEX_WAKE_BITSET,
};

struct futex_waiter {
	struct list_head node; /* empty once woken */
	unsigned long address;
	u32 bits;
	struct thread *thread;
};

/* A mutex, since reading the futex's word may miss in the pcache. */
struct bucket {
	struct mutex lock;
	struct list_head waiters;
};

static struct bucket futex_buckets[NR_BUCKETS];

static struct bucket *lock_bucket(unsigned long address)
{
	struct bucket *bucket =
		&futex_buckets[(address * 0x9e3779b97f4a7c15ULL >> 32) % NR_BUCKETS];

	mutex_lock(&bucket->lock);
	if (!bucket->waiters.next)
		list_init(&bucket->waiters);
	return bucket;
}

/* The copy reads eight bytes in one load but four in four, and the word must not tear. */
static int check_word(unsigned long address, u32 expected)
{
	u64 pair;

	if (get_user(pair, ALIGN_DOWN(address, sizeof(pair))))
		return -EFAULT;
	return (u32)(pair >> address % sizeof(pair) * 8) == expected ? 0 : -EAGAIN;
}

static long futex_wait(unsigned long address, u32 expected, u32 bits, u64 deadline)
{
	struct futex_waiter waiter = { .address = address, .bits = bits, .thread = current };
	struct bucket *bucket = lock_bucket(address);
	long result = check_word(address, expected);

	if (!result)
		list_add_tail(&waiter.node, &bucket->waiters);
	mutex_unlock(&bucket->lock);
	if (result)
		return result;
	for (;;) {
		prepare_to_sleep();
		if (list_empty(&waiter.node) || clock_passed(deadline) || READ_ONCE(process.ending))
			break;
		user_thread_block(deadline);
	}
	cancel_sleep();
	mutex_lock(&bucket->lock);
	result = list_empty(&waiter.node) ? 0 : -ETIMEDOUT;
	list_del(&waiter.node);
	mutex_unlock(&bucket->lock);
	return result;
}

long futex_wake(unsigned long address, int count, u32 bits)
{
	struct bucket *bucket = lock_bucket(address);
	struct futex_waiter *waiter, *following;
	long woken = 0;

	list_for_each_entry_safe(waiter, following, &bucket->waiters, node) {
		if (woken >= count || waiter->address != address || !(waiter->bits & bits))
			continue;
		list_del(&waiter->node);
		wake_up_thread(waiter->thread);
		woken++;
	}
	mutex_unlock(&bucket->lock);
	return woken;
}

SYSCALL(202, futex, unsigned long address, int operation, u32 value, unsigned long timeout_or_count,
	unsigned long other_address, u32 last_value)
{
	int command = operation & ~(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME), error = 0;
	u32 bits =
		command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET ? last_value : U32_MAX;
	u64 deadline = NO_DEADLINE;

	if (address % sizeof(u32) || !bits)
		return -EINVAL;
	switch (command) {
	case FUTEX_WAIT:
	case FUTEX_WAIT_BITSET:
		if (timeout_or_count)
			error = deadline_from_user(
				timeout_or_count,
				operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC,
				command == FUTEX_WAIT_BITSET, &deadline);
		return error ?: futex_wait(address, value, bits, deadline);
	case FUTEX_WAKE:
	case FUTEX_WAKE_BITSET:
		return futex_wake(address, max((int)value, 1), bits);
	case FUTEX_CMP_REQUEUE:
	case FUTEX_REQUEUE:
		/* Those that would be moved are woken: every user of a futex must bear that. */
		if (command == FUTEX_CMP_REQUEUE)
			error = check_word(address, last_value);
		return error ?:
			       futex_wake(address,
					  min((u64)value + (u32)timeout_or_count, 1ULL << 30),
					  bits);
	default:
		return -ENOSYS;
	}
}
