/* Each lock must keep a slow read-modify-write whole, against all CPUs. */
#include <lego/load.h>
#include <lego/mutex.h>

#include "ktest.h"

#define THREADS 6
#define TURNS 1000

static DEFINE_SPINLOCK(test_spinlock);
static DEFINE_RWLOCK(test_rwlock);
static DEFINE_MUTEX(test_mutex);
static u64 counter, copy;

static void count_slowly(void)
{
	u64 value = READ_ONCE(counter) + 1;

	WRITE_ONCE(copy, value);
	load_burn(300);
	cpu_relax();
	WRITE_ONCE(counter, value);
}

static void expect_whole_count(struct ktest *test, void (*function)(struct ktest *test))
{
	counter = copy = 0;
	ktest_in_threads(test, THREADS, function);
	EXPECT_EQ(counter, THREADS * TURNS);
}

static void count_under_spinlock(struct ktest *test)
{
	for (int turn = 0; turn < TURNS; turn++) {
		unsigned long flags;

		spin_lock_irqsave(&test_spinlock, flags);
		count_slowly();
		spin_unlock_irqrestore(&test_spinlock, flags);
	}
}

KTEST(spinlock_excludes)
{
	expect_whole_count(test, count_under_spinlock);
	EXPECT(spin_trylock(&test_spinlock));
	EXPECT(!spin_trylock(&test_spinlock));
	spin_unlock(&test_spinlock);
	EXPECT_EQ(preempt_count(), 0);
}

static void count_under_mutex(struct ktest *test)
{
	for (int turn = 0; turn < TURNS; turn++) {
		mutex_lock(&test_mutex);
		count_slowly();
		if (turn % 100 == 0)
			schedule();
		mutex_unlock(&test_mutex);
	}
}

KTEST(mutex_excludes)
{
	expect_whole_count(test, count_under_mutex);
	EXPECT(mutex_trylock(&test_mutex));
	EXPECT(!mutex_trylock(&test_mutex));
	mutex_unlock(&test_mutex);
}

static void count_under_rwlock(struct ktest *test)
{
	for (int turn = 0; turn < TURNS; turn++) {
		write_lock(&test_rwlock);
		count_slowly();
		write_unlock(&test_rwlock);
		read_lock(&test_rwlock);
		EXPECT(READ_ONCE(counter) == READ_ONCE(copy));
		read_unlock(&test_rwlock);
	}
}

KTEST(rwlock_excludes)
{
	expect_whole_count(test, count_under_rwlock);
}
