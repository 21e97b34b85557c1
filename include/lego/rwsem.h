/* A reader-writer lock that sleeps. A waiting writer holds new readers back. */
#ifndef LEGO_RWSEM_H
#define LEGO_RWSEM_H

#include <lego/mutex.h>

#define RWSEM_WRITER 1U
#define RWSEM_READER 2U

/* All zeros is unlocked. */
struct rw_semaphore {
	u32 state;	     /* atomic */
	struct mutex writer; /* readers wait on it too, so the lock profiler sees their waits */
	struct wait_queue readers_gone;
};

void down_read_contended(struct rw_semaphore *semaphore);

static __always_inline void down_read(struct rw_semaphore *semaphore)
{
	if (unlikely(__atomic_fetch_add(&semaphore->state, RWSEM_READER, __ATOMIC_ACQUIRE) &
		     RWSEM_WRITER))
		down_read_contended(semaphore);
}

static __always_inline void up_read(struct rw_semaphore *semaphore)
{
	if (unlikely(__atomic_sub_fetch(&semaphore->state, RWSEM_READER, __ATOMIC_RELEASE) ==
		     RWSEM_WRITER))
		wake_up_all(&semaphore->readers_gone);
}

void down_write(struct rw_semaphore *semaphore);
void up_write(struct rw_semaphore *semaphore);

#endif
