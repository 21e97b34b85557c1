/* For lanes.c. */
#ifndef REPLAY_SCHED_H
#define REPLAY_SCHED_H

#include "lanes.h"

/* From that time on, or its own if that is later. */
void activate(struct lane *lane, double time);
void go_idle(struct lane *lane);
void leave_cpu(struct lane *lane, double time);
/* The same, while it waits for a page. */
void give_way(struct lane *lane, double time);

/* Where these refuse, the lane is taken out of the active ones until it can try again. */
bool get_cpu(struct lane *lane);
bool must_wait(struct lane *lane);
bool acquire(struct lane *lane, u64 lock);

/* If not, its clock says when to ask again. */
bool sleep_is_over(struct lane *lane);
void release(struct lane *lane, u64 lock);
/* After each of its turns. */
void wake_waiters(struct lane *lane);

/* The serial of the first turn that is not over; U64_MAX if there is none. */
u64 first_unfinished(void);

#endif
