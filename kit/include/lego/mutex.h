/* The kit's lock for commands and reports: it waits in port_relax(). No probe takes it. */
#ifndef LEGO_MUTEX_H
#define LEGO_MUTEX_H

#include <lego/profile/port.h>

struct mutex {
	u32 locked;
};

#define DEFINE_MUTEX(name) struct mutex name = { 0 }

static inline bool mutex_trylock(struct mutex *mutex)
{
	return !__atomic_exchange_n(&mutex->locked, 1, __ATOMIC_ACQUIRE) || port_panicking();
}

static inline void mutex_lock(struct mutex *mutex)
{
	while (!mutex_trylock(mutex))
		port_relax();
}

static inline void mutex_unlock(struct mutex *mutex)
{
	__atomic_store_n(&mutex->locked, 0, __ATOMIC_RELEASE);
}

#endif
