/*
 * The queue of callers that wait for a slot. A slot that falls free is handed to the first of them,
 * so each sleeps once, and nobody overtakes. A slot that was abandoned falls free with no caller to
 * pass it on, so a timer looks for those while anybody waits.
 */
#include "rpc_core.h"

#define RECLAIM_INTERVAL_NS (100 * NSEC_PER_USEC)

struct slot_waiter {
	struct list_head node;
	struct thread *thread;
	int slot; /* -1 while it is in the queue */
};

/* An abandoned slot stays out of use until its reply has come: the handler may still write there. */
bool rpc_reclaim_slot(struct rpc_link *link, int index)
{
	struct rpc_slot *slot = &link->slots[index];

	if (!rpc_has_reply(link, index)) {
		__atomic_store_n(&slot->taken, false, __ATOMIC_RELEASE);
		return false;
	}
	if (slot->expired)
		rpc_count(late_replies);
	slot->abandoned = false;
	return true;
}

/* The queue is locked, and not empty. Returns the CPUs to tell. */
static u64 serve_first(struct rpc_slot_queue *queue, int slot)
{
	struct slot_waiter *first = list_first_entry(&queue->waiters, struct slot_waiter, node);

	queue->silence = (struct timeout){ 0 };
	first->slot = slot;
	list_del(&first->node);
	return wake_up_in_turn(first->thread);
}

void rpc_hand_over_slot(struct rpc_link *link, int slot)
{
	struct rpc_slot_queue *queue = &link->queue;
	u64 cpus_to_tell = 0;
	unsigned long flags;

	preempt_disable();
	spin_lock_irqsave(&queue->lock, flags);
	if (list_empty(&queue->waiters))
		__atomic_store_n(&link->slots[slot].taken, false, __ATOMIC_RELEASE);
	else
		cpus_to_tell = serve_first(queue, slot);
	spin_unlock_irqrestore(&queue->lock, flags);
	send_reschedule(cpus_to_tell);
	preempt_enable();
}

/* If it owes none, the queue stands still for the slots' holders, and the node is not to blame. */
static bool node_owes_a_reply(struct rpc_link *link)
{
	for (int slot = 0; slot < RPC_SLOTS; slot++)
		if (READ_ONCE(link->slots[slot].abandoned) && !rpc_has_reply(link, slot))
			return true;
	return false;
}

static void arm_reclaim_timer(struct rpc_slot_queue *queue)
{
	if (!queue->looking)
		timer_start(&queue->timer, clock_ticks() + ns_to_ticks(RECLAIM_INTERVAL_NS));
	queue->looking = true;
}

static void reclaim_timer_fn(struct timer *timer, struct pt_regs *regs)
{
	struct rpc_link *link = container_of(timer, struct rpc_link, queue.timer);
	struct rpc_slot_queue *queue = &link->queue;
	struct slot_waiter *waiter;
	u64 cpus_to_tell = 0;
	bool silent;
	int slot;

	rpc_link_poll(link);
	spin_lock(&queue->lock);
	while (!list_empty(&queue->waiters) && (slot = rpc_take_slot(link)) >= 0)
		cpus_to_tell |= serve_first(queue, slot);
	if (list_empty(&queue->waiters) || !node_owes_a_reply(link))
		queue->silence = (struct timeout){ 0 };
	silent = timeout_expired(&queue->silence, rpc_timeout_ms);
	if (READ_ONCE(link->dead))
		list_for_each_entry(waiter, &queue->waiters, node)
			cpus_to_tell |= wake_up_quietly(waiter->thread);
	queue->looking = false;
	if (!list_empty(&queue->waiters))
		arm_reclaim_timer(queue);
	spin_unlock(&queue->lock);
	send_reschedule(cpus_to_tell);
	if (silent)
		rpc_declare_dead(link);
}

int rpc_wait_for_slot(struct rpc_link *link, u64 deadline)
{
	struct slot_waiter self = { .thread = current, .slot = -1 };
	struct rpc_slot_queue *queue = &link->queue;
	unsigned long flags;

	spin_lock_irqsave(&queue->lock, flags);
	list_add_tail(&self.node, &queue->waiters);
	arm_reclaim_timer(queue);
	while (self.slot < 0 && !READ_ONCE(link->dead) && !clock_passed(deadline)) {
		prepare_to_sleep();
		spin_unlock_irqrestore(&queue->lock, flags);
		schedule_until(deadline);
		spin_lock_irqsave(&queue->lock, flags);
	}
	list_del(&self.node);
	spin_unlock_irqrestore(&queue->lock, flags);
	if (self.slot >= 0)
		return self.slot;
	rpc_count(timeouts);
	return READ_ONCE(link->dead) ? -EHOSTDOWN : -ETIMEDOUT;
}

void rpc_slots_init(struct rpc_link *link)
{
	for (int slot = 0; slot < RPC_SLOTS; slot++)
		link->slots[slot].id = slot;
	list_init(&link->queue.waiters);
	link->queue.timer.function = reclaim_timer_fn;
}
