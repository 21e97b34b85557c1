#include <lego/panic.h>
#include <lego/spin_wait.h>
#include <lego/spinlock.h>

#define WRITER_HOLDS 1U
#define WRITER_WAITS 2U
#define ONE_READER 4U

static __always_inline void wait_for_holder(struct spin_wait *wait, void *lock)
{
	if (!spin_or_nap(wait))
		panic("deadlock: lock %ps was not released in %d s", lock, SPIN_DEADLINE_MS / 1000);
}

__lockfunc void spin_lock_contended(spinlock_t *lock)
{
	struct spin_wait wait = { 0 };

	do
		wait_for_holder(&wait, lock);
	while (READ_ONCE(lock->locked) || !spin_try_acquire(lock));
}

static __always_inline bool change_state(rwlock_t *lock, u32 from, u32 to)
{
	return __atomic_compare_exchange_n(&lock->state, &from, to, false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED);
}

__lockfunc void read_lock(rwlock_t *lock)
{
	struct spin_wait wait = { 0 };

	preempt_disable();
	for (;;) {
		u32 state = READ_ONCE(lock->state);

		if (state & (WRITER_HOLDS | WRITER_WAITS))
			wait_for_holder(&wait, lock);
		else if (change_state(lock, state, state + ONE_READER))
			return;
	}
}

__lockfunc void read_unlock(rwlock_t *lock)
{
	__atomic_fetch_sub(&lock->state, ONE_READER, __ATOMIC_RELEASE);
	preempt_enable();
}

__lockfunc void write_lock(rwlock_t *lock)
{
	struct spin_wait wait = { 0 };

	preempt_disable();
	for (;;) {
		u32 state = READ_ONCE(lock->state);

		if (!(state & ~WRITER_WAITS) && change_state(lock, state, WRITER_HOLDS))
			return;
		if (!(state & WRITER_WAITS))
			__atomic_fetch_or(&lock->state, WRITER_WAITS, __ATOMIC_RELAXED);
		wait_for_holder(&wait, lock);
	}
}

__lockfunc void write_unlock(rwlock_t *lock)
{
	__atomic_fetch_and(&lock->state, ~WRITER_HOLDS, __ATOMIC_RELEASE);
	preempt_enable();
}
