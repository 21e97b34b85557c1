#include <lego/rwsem.h>

__lockfunc void down_read_contended(struct rw_semaphore *semaphore)
{
	up_read(semaphore);
	mutex_lock(&semaphore->writer);
	__atomic_fetch_add(&semaphore->state, RWSEM_READER, __ATOMIC_ACQUIRE);
	mutex_unlock(&semaphore->writer);
}

__lockfunc void down_write(struct rw_semaphore *semaphore)
{
	mutex_lock(&semaphore->writer);
	if (__atomic_or_fetch(&semaphore->state, RWSEM_WRITER, __ATOMIC_SEQ_CST) != RWSEM_WRITER)
		wait_event(&semaphore->readers_gone, READ_ONCE(semaphore->state) == RWSEM_WRITER);
}

__lockfunc void up_write(struct rw_semaphore *semaphore)
{
	__atomic_fetch_and(&semaphore->state, ~RWSEM_WRITER, __ATOMIC_RELEASE);
	mutex_unlock(&semaphore->writer);
}
