#include <lego/wait.h>

static void enqueue(struct wait_queue *queue, struct waiter *waiter)
{
	struct waiter *first = queue->first;

	*waiter = (struct waiter){ NULL, first ? first->prev : waiter, current, true };
	if (first) {
		first->prev->next = waiter;
		first->prev = waiter;
	} else {
		queue->first = waiter;
	}
}

static void dequeue(struct wait_queue *queue, struct waiter *waiter)
{
	(waiter->next ?: queue->first)->prev = waiter->prev;
	if (waiter == queue->first)
		queue->first = waiter->next;
	else
		waiter->prev->next = waiter->next;
	waiter->queued = false;
}

void prepare_to_wait(struct wait_queue *queue, struct waiter *waiter)
{
	unsigned long flags;

	spin_lock_irqsave(&queue->lock, flags);
	if (!waiter->queued)
		enqueue(queue, waiter);
	prepare_to_sleep();
	spin_unlock_irqrestore(&queue->lock, flags);
}

void finish_wait(struct wait_queue *queue, struct waiter *waiter)
{
	unsigned long flags;

	cancel_sleep();
	spin_lock_irqsave(&queue->lock, flags);
	if (waiter->queued)
		dequeue(queue, waiter);
	spin_unlock_irqrestore(&queue->lock, flags);
}

static __always_inline void wake_up(struct wait_queue *queue, unsigned int count,
				    u64 (*wake)(struct thread *thread))
{
	u64 cpus_to_tell = 0;
	unsigned long flags;

	preempt_disable();
	spin_lock_irqsave(&queue->lock, flags);
	while (queue->first && count--) {
		struct waiter *waiter = queue->first;

		dequeue(queue, waiter);
		cpus_to_tell |= wake(waiter->thread);
	}
	spin_unlock_irqrestore(&queue->lock, flags);
	send_reschedule(cpus_to_tell);
	preempt_enable();
}

void wake_up_one(struct wait_queue *queue)
{
	wake_up(queue, 1, wake_up_quietly);
}

void wake_up_all(struct wait_queue *queue)
{
	wake_up(queue, U32_MAX, wake_up_quietly);
}

void wake_up_one_in_turn(struct wait_queue *queue)
{
	wake_up(queue, 1, wake_up_in_turn);
}
