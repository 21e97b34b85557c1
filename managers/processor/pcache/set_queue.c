/* Misses that wait, in turn, for a line of their set or for a page that another is moving. */
#include "fill.h"

/* A miss in a set's queue. Whoever ends a fill there claims a line for it. */
struct set_waiter {
	struct list_head node;
	struct thread *thread;
	struct fill *fill;
	bool popular; /* others wait for the same page */
	enum claim result;
};

/* With nearly all lines busy, each new page would be the next victim before its thread had used it. */
bool set_is_crowded(const struct pcache_set *set, int more_busy)
{
	u64 nr_busy = more_busy;

	for (u64 busy = pcache_busy_ways(set); busy; busy &= busy - 1)
		nr_busy++;
	return 2 * nr_busy > pcache.ways;
}

void pcache_serve_waiters(struct pcache_set *set)
{
	struct set_waiter *waiter, *following;
	u64 cpus_to_tell = 0;

	spin_lock(&set->lock);
	list_for_each_entry_safe(waiter, following, &set->waiters, node) {
		pte_t entry = READ_ONCE(*waiter->fill->entry);

		if (!READ_ONCE(pcache.failed)) {
			if (!(entry & (PTE_CACHED | PTE_IN_TRANSIT)) && !waiter->popular &&
			    set_is_crowded(set, 0))
				break;
			waiter->result = claim_line(waiter->fill, false);
			if (waiter->result == MUST_WAIT)
				continue;
		}
		list_del(&waiter->node);
		cpus_to_tell |= wake_up_in_turn(waiter->thread);
	}
	preempt_disable();
	spin_unlock(&set->lock);
	send_reschedule(cpus_to_tell);
	preempt_enable();
}

/* A page that several want, such as their code, goes first: they would lose their other pages. */
static void join_queue(struct pcache_set *set, struct set_waiter *self)
{
	struct set_waiter *other;

	list_for_each_entry(other, &set->waiters, node)
		if (other->fill->entry == self->fill->entry) {
			other->popular = self->popular = true;
			list_del(&other->node);
			list_add(&other->node, &set->waiters);
			list_add(&self->node, &other->node);
			return;
		}
	list_add_tail(&self->node, &set->waiters);
}

enum claim wait_and_claim(struct fill *fill)
{
	struct set_waiter self = { .thread = current, .fill = fill, .result = MUST_WAIT };
	struct pcache_set *set = fill->set;
	u64 began = trace_clock(pcache_lock);
	pte_t entry;

	spin_lock(&set->lock);
	join_queue(set, &self);
	spin_unlock(&set->lock);
	/* Either we see what map_line() has done, or its caller sees us. */
	smp_mb();
	entry = READ_ONCE(*fill->entry);
	if (!(entry & PTE_IN_TRANSIT) || entry & PTE_PARKED || READ_ONCE(pcache.failed))
		pcache_serve_waiters(set);
	spin_lock(&set->lock);
	while (!list_empty(&self.node)) {
		prepare_to_sleep();
		spin_unlock(&set->lock);
		schedule();
		spin_lock(&set->lock);
	}
	spin_unlock(&set->lock);
	trace_span(pcache_lock, began, &set->waiters);
	return self.result;
}
