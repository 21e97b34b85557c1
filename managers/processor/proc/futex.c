/* Futexes, and the robust mutexes that a thread leaves behind. */
#include "../mm/vma.h"
#include "../user/syscall.h"

#define NR_BUCKETS 64
#define FUTEX_PRIVATE_FLAG 128
#define FUTEX_CLOCK_REALTIME 256
#define FUTEX_WAITERS 0x80000000
#define FUTEX_OWNER_DIED 0x40000000
#define FUTEX_TID_MASK 0x3fffffff
#define ROBUST_LIST_LIMIT 2048

enum {
	FUTEX_WAIT,
	FUTEX_WAKE,
	FUTEX_REQUEUE = 3,
	FUTEX_CMP_REQUEUE,
	FUTEX_WAIT_BITSET = 9,
	FUTEX_WAKE_BITSET,
};

/* A place in an address space or, for a shared mapping, in a file. */
struct futex_key {
	const void *object;
	u64 offset;
};

struct futex_waiter {
	struct list_head node; /* empty once woken */
	struct futex_key key;
	u32 bits;
	struct thread *thread;
};

/* A mutex, since reading the futex's word may miss in the pcache. */
struct bucket {
	struct mutex lock;
	struct list_head waiters;
};

static struct bucket futex_buckets[NR_BUCKETS];

static struct futex_key key_of(unsigned long address, bool is_private)
{
	struct address_space *space = this_address_space();
	struct futex_key key = { space, address };
	const struct range *vma;

	if (is_private)
		return key;
	down_read(&space->lock);
	vma = vma_at(space, address);
	if (vma && vma->value & VMA_SHARED)
		key = (struct futex_key){ vma_file(space, vma->value)->inode,
					  address + vma_file(space, vma->value)->shift };
	up_read(&space->lock);
	return key;
}

static struct bucket *lock_bucket(struct futex_key key)
{
	struct bucket *bucket =
		&futex_buckets[(key.offset * 0x9e3779b97f4a7c15ULL >> 32) % NR_BUCKETS];

	mutex_lock(&bucket->lock);
	if (!bucket->waiters.next)
		list_init(&bucket->waiters);
	return bucket;
}

static int check_word(unsigned long address, u32 expected)
{
	u32 word;

	return get_user(word, address) ?: word == expected ? 0 : -EAGAIN;
}

static long futex_wait(struct futex_key key, unsigned long address, u32 expected, u32 bits,
		       u64 deadline)
{
	struct futex_waiter waiter = { .key = key, .bits = bits, .thread = current };
	struct bucket *bucket = lock_bucket(key);
	long result = check_word(address, expected);

	if (!result)
		list_add_tail(&waiter.node, &bucket->waiters);
	mutex_unlock(&bucket->lock);
	if (result)
		return result;
	exact_show(EXACT_FUTEX_WAITS, &waiter);
	for (;;) {
		prepare_to_sleep();
		if (list_empty(&waiter.node) || clock_passed(deadline) || signal_pending())
			break;
		user_thread_block(deadline);
	}
	cancel_sleep();
	mutex_lock(&bucket->lock);
	result = list_empty(&waiter.node) ? 0 :
		 clock_passed(deadline)	  ? -ETIMEDOUT :
		 deadline == NO_DEADLINE  ? -ERESTARTSYS :
					    -ERESTARTNOHAND;
	list_del(&waiter.node);
	mutex_unlock(&bucket->lock);
	return result;
}

static long wake_key(struct futex_key key, int count, u32 bits)
{
	struct bucket *bucket = lock_bucket(key);
	struct futex_waiter *waiter, *following;
	long woken = 0;

	list_for_each_entry_safe(waiter, following, &bucket->waiters, node) {
		if (woken >= count || waiter->key.object != key.object ||
		    waiter->key.offset != key.offset || !(waiter->bits & bits))
			continue;
		list_del(&waiter->node);
		wake_up_thread(waiter->thread);
		woken++;
	}
	mutex_unlock(&bucket->lock);
	return woken;
}

long futex_wake(unsigned long address, int count)
{
	return wake_key(key_of(address, false), count, U32_MAX);
}

/* Others only ever add FUTEX_WAITERS to a word that we own, so setting it loses nothing. */
static void release_robust_futex(unsigned long address, bool may_be_free)
{
	u32 word, orphaned = FUTEX_OWNER_DIED | FUTEX_WAITERS;

	if (address % sizeof(word) || get_user(word, address))
		return;
	if ((word & FUTEX_TID_MASK) == (u32)this_user_thread()->id)
		may_be_free = !put_user(orphaned, address);
	if (may_be_free)
		futex_wake(address, 1);
}

void futex_release_robust_list(unsigned long head_at)
{
	struct {
		unsigned long next;
		long offset;
		unsigned long pending;
	} head;

	if (get_user(head, head_at))
		return;
	for (int i = 0; i < ROBUST_LIST_LIMIT && (head.next & ~1UL) != head_at; i++) {
		unsigned long entry = head.next & ~1UL;

		if (get_user(head.next, entry))
			break;
		if (entry != (head.pending & ~1UL))
			release_robust_futex(entry + head.offset, false);
	}
	if (head.pending)
		release_robust_futex((head.pending & ~1UL) + head.offset, true);
}

SYSCALL(202, futex, unsigned long address, int operation, u32 value, unsigned long timeout_or_count,
	unsigned long other_address, u32 last_value)
{
	int command = operation & ~(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME), error = 0;
	u32 bits =
		command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET ? last_value : U32_MAX;
	struct futex_key key = key_of(address, operation & FUTEX_PRIVATE_FLAG);
	u64 deadline = NO_DEADLINE;

	if (address % sizeof(u32) || !bits)
		return -EINVAL;
	switch (command) {
	case FUTEX_WAIT:
	case FUTEX_WAIT_BITSET:
		if (timeout_or_count)
			error = deadline_on_clock(
				timeout_or_count,
				operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC,
				command == FUTEX_WAIT_BITSET, &deadline);
		return error ?: futex_wait(key, address, value, bits, deadline);
	case FUTEX_WAKE:
	case FUTEX_WAKE_BITSET:
		return wake_key(key, max((int)value, 1), bits);
	case FUTEX_CMP_REQUEUE:
	case FUTEX_REQUEUE:
		/* Those that would be moved are woken: every user of a futex must bear that. */
		if (command == FUTEX_CMP_REQUEUE)
			error = check_word(address, last_value);
		return error ?:
			       wake_key(key, min((u64)value + (u32)timeout_or_count, 1ULL << 30),
					bits);
	default:
		return -ENOSYS;
	}
}
