#include <lego/panic.h>
#include <lego/spinlock.h>

#define WRITER_HOLDS 1U
#define WRITER_WAITS 2U
#define ONE_READER 4U

static __always_inline bool change_state(rwlock_t *lock, u32 from, u32 to)
{
	return __atomic_compare_exchange_n(&lock->state, &from, to, false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED);
}

/* Losing a race to another reader is no reason to wait. */
static __always_inline bool try_read(rwlock_t *lock)
{
	for (;;) {
		u32 state = READ_ONCE(lock->state);

		if (state & (WRITER_HOLDS | WRITER_WAITS))
			return false;
		if (change_state(lock, state, state + ONE_READER))
			return true;
	}
}

static __always_inline bool write_or_announce(rwlock_t *lock)
{
	u32 state = READ_ONCE(lock->state);

	if (!(state & ~WRITER_WAITS) && change_state(lock, state, WRITER_HOLDS))
		return true;
	if (!(state & WRITER_WAITS))
		__atomic_fetch_or(&lock->state, WRITER_WAITS, __ATOMIC_RELAXED);
	return false;
}

static __always_inline bool try_again(void *lock, enum lock_type type)
{
	spinlock_t *spinlock = lock;

	if (type == LOCK_SPIN)
		return !READ_ONCE(spinlock->locked) && !spin_test_and_set(spinlock);
	return type == LOCK_READ ? try_read(lock) : write_or_announce(lock);
}

static bool is_unlocked(const void *lock)
{
	return !((const spinlock_t *)lock)->locked;
}

static bool takes_readers(const void *lock)
{
	return !(((const rwlock_t *)lock)->state & (WRITER_HOLDS | WRITER_WAITS));
}

/* A waiting writer also has to renew its announcement after another writer's turn. */
static bool concerns_writer(const void *lock)
{
	u32 state = ((const rwlock_t *)lock)->state;

	return state == WRITER_WAITS || !(state & WRITER_WAITS);
}

static noinline void wait_for_lock(void *lock, enum lock_type type, const struct lock_frame *frame)
{
	struct lock_wait wait = { 0 };

	if (panic_lets_through())
		return;
	lock_probe_wait_begin(lock, type, frame, &wait);
	do {
		if (!spin_or_nap(&wait.spin))
			panic("deadlock: lock %ps was not released in %d s", lock,
			      SPIN_DEADLINE_MS / 1000);
		spin_skip(&wait.spin, NULL,
			  type == LOCK_SPIN ? is_unlocked :
			  type == LOCK_READ ? takes_readers :
					      concerns_writer,
			  lock);
	} while (!try_again(lock, type));
	lock_probe_wait_end(lock, type, frame, &wait);
}

static __always_inline void finish_locking(void *lock, enum lock_type type, bool taken)
{
	if (taken)
		lock_probe(acquired, lock, type, this_lock_frame());
	else
		wait_for_lock(lock, type, this_lock_frame());
}

__lockfunc void spin_lock_slow(spinlock_t *lock, u32 was_locked)
{
	finish_locking(lock, LOCK_SPIN, !was_locked);
}

__lockfunc bool spin_trylock(spinlock_t *lock)
{
	preempt_disable();
	if (!spin_test_and_set(lock)) {
		lock_probe(acquired, lock, LOCK_SPIN, this_lock_frame());
		return true;
	}
	lock_probe(try_failed, lock, LOCK_SPIN, this_lock_frame());
	preempt_enable();
	return false;
}

__lockfunc void read_lock(rwlock_t *lock)
{
	preempt_disable();
	finish_locking(lock, LOCK_READ, try_read(lock));
}

__lockfunc void read_unlock(rwlock_t *lock)
{
	lock_probe(releasing, lock, LOCK_READ);
	__atomic_fetch_sub(&lock->state, ONE_READER, __ATOMIC_RELEASE);
	preempt_enable();
}

__lockfunc void write_lock(rwlock_t *lock)
{
	preempt_disable();
	finish_locking(lock, LOCK_WRITE, write_or_announce(lock));
}

__lockfunc void write_unlock(rwlock_t *lock)
{
	lock_probe(releasing, lock, LOCK_WRITE);
	__atomic_fetch_and(&lock->state, ~WRITER_HOLDS, __ATOMIC_RELEASE);
	preempt_enable();
}
