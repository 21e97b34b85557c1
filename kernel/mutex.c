#include <lego/mutex.h>
#include <lego/panic.h>

enum {
	UNLOCKED,
	LOCKED,
	LOCKED_WITH_WAITERS
};

/* Observers count on preemption being off, as it is under the other locks. */
#define probe_if(listening, probe)         \
	do {                               \
		if (unlikely(listening)) { \
			preempt_disable(); \
			probe;             \
			preempt_enable();  \
		}                          \
	} while (0)

#define mutex_probe(event, ...) probe_if(lock_probe_of(event), lock_probe(event, __VA_ARGS__))

static __always_inline bool try_acquire(struct mutex *mutex)
{
	u32 expected = UNLOCKED;

	if (!__atomic_compare_exchange_n(&mutex->state, &expected, LOCKED, false, __ATOMIC_ACQUIRE,
					 __ATOMIC_RELAXED))
		return false;
	mutex_probe(acquired, mutex, LOCK_MUTEX, this_lock_frame());
	return true;
}

__lockfunc bool mutex_trylock(struct mutex *mutex)
{
	if (try_acquire(mutex))
		return true;
	mutex_probe(try_failed, mutex, LOCK_MUTEX, this_lock_frame());
	return false;
}

static __always_inline bool acquire_or_count_sleep(struct mutex *mutex, struct lock_wait *wait)
{
	wait->spin.spins++;
	/* Having waited, we cannot know that nobody else does, so we leave the mark set. */
	if (__atomic_exchange_n(&mutex->state, LOCKED_WITH_WAITERS, __ATOMIC_ACQUIRE) == UNLOCKED)
		return true;
	wait->sleeps++;
	return false;
}

__lockfunc void mutex_lock(struct mutex *mutex)
{
	struct lock_wait wait;

	if (likely(try_acquire(mutex)) || panic_lets_through())
		return;
	wait = (struct lock_wait){ 0 };
	probe_if(lock_probe_of(waiting) || lock_probe_of(waited),
		 lock_probe_wait_begin(mutex, LOCK_MUTEX, this_lock_frame(), &wait));
	wait_event(&mutex->waiters, acquire_or_count_sleep(mutex, &wait));
	probe_if(wait.since, lock_probe_wait_end(mutex, LOCK_MUTEX, this_lock_frame(), &wait));
}

__lockfunc void mutex_unlock(struct mutex *mutex)
{
	mutex_probe(releasing, mutex, LOCK_MUTEX);
	if (__atomic_exchange_n(&mutex->state, UNLOCKED, __ATOMIC_RELEASE) == LOCKED_WITH_WAITERS &&
	    !panic_in_progress())
		wake_up_one(&mutex->waiters);
}
