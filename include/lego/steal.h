/*
 * Steal time: what the host took from a program's misses, by not running a virtual CPU that had
 * work. TCG does not tell, so it is inferred. Only timed runs under a hypervisor have any.
 */
#ifndef LEGO_STEAL_H
#define LEGO_STEAL_H

#include <lego/sched.h>

#ifdef CONFIG_PROFILING

/* Changes whenever a thread has had to wait for another to leave a CPU. */
extern u64 steal_handovers;

/* The start of a span of the current thread. Its clock reads 0 where nothing is to be counted. */
struct steal_mark {
	u64 ticks, handovers;
};

extern bool steal_is_counted;

static __always_inline struct steal_mark steal_mark(void)
{
	if (!steal_is_counted || !current->user)
		return (struct steal_mark){ 0 };
	return (struct steal_mark){ clock_ticks(), READ_ONCE(steal_handovers) };
}

/* Ends a span that only waited for so many ticks of work: the rest of it was the host's. */
void steal_count_beyond(struct steal_mark mark, u64 work_ticks);

/* Around a miss. The end returns how many of its ticks were the host's. */
static __always_inline void steal_begin_miss(void)
{
	if (steal_is_counted) {
		current->steal.ticks = 0;
		current->steal.handovers = READ_ONCE(steal_handovers);
	}
}

u64 steal_end_miss(u64 ticks);

#else

struct steal_mark {
	u64 ticks;
};

#define steal_is_counted false
#define steal_mark() ((struct steal_mark){ 0 })
#define steal_count_beyond(mark, work_ticks) ((void)(mark))

#endif

#endif
