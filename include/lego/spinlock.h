/*
 * Spinlocks and reader-writer spinlocks. Holding one turns preemption off. They are unfair on
 * purpose: a queue stalls whenever the host deschedules the virtual CPU at its head.
 */
#ifndef LEGO_SPINLOCK_H
#define LEGO_SPINLOCK_H

#include <lego/lock_probe.h>
#include <lego/preempt.h>

/* Marks a function that takes a lock or waits for its caller: profiles name that caller instead. */
#define __lockfunc __section(".text.lock")

/* All zeros is unlocked, for both. */
typedef struct {
	LOCK_WAITERS_FIELD
	u32 locked;
} spinlock_t;

typedef struct {
	LOCK_WAITERS_FIELD
	u32 state;
} rwlock_t;

#define DEFINE_SPINLOCK(name) spinlock_t name = { 0 }
#define DEFINE_RWLOCK(name) rwlock_t name = { 0 }

void spin_lock_slow(spinlock_t *lock, u32 was_locked);
bool spin_trylock(spinlock_t *lock);

static __always_inline u32 spin_test_and_set(spinlock_t *lock)
{
	return __atomic_exchange_n(&lock->locked, 1, __ATOMIC_ACQUIRE);
}

static __always_inline void spin_release(spinlock_t *lock)
{
	lock_probe(releasing, lock, LOCK_SPIN);
	__atomic_store_n(&lock->locked, 0, __ATOMIC_RELEASE);
}

static __always_inline void spin_lock(spinlock_t *lock)
{
	u32 was_locked;

	preempt_disable();
	was_locked = spin_test_and_set(lock);
	/* One branch and one call for both reasons, so that a call site has one backtrace. */
	if (unlikely(was_locked | (unsigned long)lock_probe_of(acquired)))
		spin_lock_slow(lock, was_locked);
}

static __always_inline void spin_unlock(spinlock_t *lock)
{
	spin_release(lock);
	preempt_enable();
}

#define spin_lock_irqsave(lock, flags) \
	do {                           \
		local_irq_save(flags); \
		spin_lock(lock);       \
	} while (0)

static __always_inline void spin_unlock_irqrestore(spinlock_t *lock, unsigned long flags)
{
	spin_release(lock);
	local_irq_restore(flags);
	preempt_enable();
}

/* A waiting writer holds new readers back, so a reader must not take the lock twice. */
void read_lock(rwlock_t *lock);
void read_unlock(rwlock_t *lock);
void write_lock(rwlock_t *lock);
void write_unlock(rwlock_t *lock);

#endif
