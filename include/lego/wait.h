/* Wait queues. Make the condition true, then wake. Waking is safe in an interrupt handler. */
#ifndef LEGO_WAIT_H
#define LEGO_WAIT_H

#include <lego/sched.h>
#include <lib/errno.h>

struct waiter {
	struct waiter *next, *prev; /* the first's `prev` is the last */
	struct thread *thread;
	bool queued;
};

/* All zeros is empty. */
struct wait_queue {
	spinlock_t lock;
	struct waiter *first;
};

void prepare_to_wait(struct wait_queue *queue, struct waiter *waiter);
void finish_wait(struct wait_queue *queue, struct waiter *waiter);
void wake_up_one(struct wait_queue *queue);
void wake_up_all(struct wait_queue *queue);

/* A thread that wakes another this way keeps its CPU. */
void wake_up_one_in_turn(struct wait_queue *queue);

/* Sleeps, by `sleep(deadline)`, until `outcome` is 0 or less, and gives that. It must not sleep itself. */
#define wait_for_outcome(queue, outcome, deadline, sleep)              \
	({                                                             \
		struct waiter waiter__ = { 0 };                        \
		u64 deadline__ = (deadline);                           \
		int outcome__;                                         \
                                                                       \
		for (;;) {                                             \
			prepare_to_wait(queue, &waiter__);             \
			outcome__ = (outcome);                         \
			if (outcome__ > 0 && clock_passed(deadline__)) \
				outcome__ = -ETIMEDOUT;                \
			if (outcome__ <= 0)                            \
				break;                                 \
			sleep(deadline__);                             \
		}                                                      \
		finish_wait(queue, &waiter__);                         \
		outcome__;                                             \
	})

/* Sleeps until the condition holds (true) or the deadline passes (false). */
#define wait_event_deadline(queue, condition, deadline) \
	({ !wait_for_outcome(queue, !(condition), deadline, schedule_until); })

#define wait_event(queue, condition) ((void)wait_event_deadline(queue, condition, NO_DEADLINE))

#endif
