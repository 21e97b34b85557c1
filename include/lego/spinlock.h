/*
 * Spinlocks and reader-writer spinlocks. Holding one turns preemption off. They are unfair on
 * purpose: a queue stalls whenever the host deschedules the virtual CPU at its head.
 */
#ifndef LEGO_SPINLOCK_H
#define LEGO_SPINLOCK_H

#include <lego/preempt.h>

/* Marks functions that take a lock or wait for their caller. */
#define __lockfunc __section(".text.lock")

/* All zeros is unlocked, for both. */
typedef struct {
	u32 locked;
} spinlock_t;

typedef struct {
	u32 state;
} rwlock_t;

#define DEFINE_SPINLOCK(name) spinlock_t name = { 0 }
#define DEFINE_RWLOCK(name) rwlock_t name = { 0 }

void spin_lock_contended(spinlock_t *lock);

static __always_inline bool spin_try_acquire(spinlock_t *lock)
{
	return !__atomic_exchange_n(&lock->locked, 1, __ATOMIC_ACQUIRE);
}

static __always_inline void spin_release(spinlock_t *lock)
{
	__atomic_store_n(&lock->locked, 0, __ATOMIC_RELEASE);
}

static __always_inline void spin_lock(spinlock_t *lock)
{
	preempt_disable();
	if (unlikely(!spin_try_acquire(lock)))
		spin_lock_contended(lock);
}

static __always_inline bool spin_trylock(spinlock_t *lock)
{
	preempt_disable();
	if (spin_try_acquire(lock))
		return true;
	preempt_enable();
	return false;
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
