#include <lego/mutex.h>

enum {
	UNLOCKED,
	LOCKED,
	LOCKED_WITH_WAITERS
};

static __always_inline bool try_acquire(struct mutex *mutex)
{
	u32 expected = UNLOCKED;

	return __atomic_compare_exchange_n(&mutex->state, &expected, LOCKED, false,
					   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

__lockfunc bool mutex_trylock(struct mutex *mutex)
{
	return try_acquire(mutex);
}

__lockfunc void mutex_lock(struct mutex *mutex)
{
	if (likely(try_acquire(mutex)))
		return;
	/* Having waited, we cannot know that nobody else does, so we leave the mark set. */
	wait_event(&mutex->waiters, __atomic_exchange_n(&mutex->state, LOCKED_WITH_WAITERS,
							__ATOMIC_ACQUIRE) == UNLOCKED);
}

__lockfunc void mutex_unlock(struct mutex *mutex)
{
	if (__atomic_exchange_n(&mutex->state, UNLOCKED, __ATOMIC_RELEASE) == LOCKED_WITH_WAITERS)
		wake_up_one(&mutex->waiters);
}
