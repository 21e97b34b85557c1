/* Rows of `bench overhead`: a free spinlock taken and released, with its probes and without. */
#include <lego/bench.h>
#include <lego/spinlock.h>

static DEFINE_SPINLOCK(lockstat_timed_lock);

static __always_inline void lock_and_unlock_bare(spinlock_t *lock)
{
	preempt_disable();
	if (unlikely(spin_test_and_set(lock)))
		spin_lock_slow(lock, true);
	__atomic_store_n(&lock->locked, 0, __ATOMIC_RELEASE);
	preempt_enable();
}

static u64 lockstat_time_bare(const struct bench_case *unused)
{
	return BENCH_TIME_BATCH(lock_and_unlock_bare(&lockstat_timed_lock));
}
DEFINE_OVERHEAD(spinlock_bare, lockstat_time_bare);

static u64 lockstat_time_probed(const struct bench_case *unused)
{
	return BENCH_TIME_BATCH(spin_lock(&lockstat_timed_lock); spin_unlock(&lockstat_timed_lock));
}
DEFINE_OVERHEAD(spinlock_probed, lockstat_time_probed);
