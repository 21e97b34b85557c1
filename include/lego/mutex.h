/* A lock that sleeps. For threads only, with no spinlock held. */
#ifndef LEGO_MUTEX_H
#define LEGO_MUTEX_H

#include <lego/wait.h>

/* All zeros is unlocked. */
struct mutex {
	LOCK_WAITERS_FIELD
	u32 state;
	struct wait_queue waiters;
#ifdef CONFIG_PROFILING_LOCKS
	struct lock_hold hold;
#endif
};

#define DEFINE_MUTEX(name) struct mutex name = { 0 }

void mutex_lock(struct mutex *mutex);
bool mutex_trylock(struct mutex *mutex);
void mutex_unlock(struct mutex *mutex);

#endif
