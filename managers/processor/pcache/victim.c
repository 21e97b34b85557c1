/* Moves victims from list to list. No thread does only that: misses do it while they wait anyway. */
#include <lego/node.h>

#include "victim.h"

#define WRITES_STARTED_AT_ONCE 2

_Static_assert(PCACHE_MAX_BATCH <= MAX_TLB_BATCH, "a batch is shot down at once");

DEFINE_TRACE_EVENT(pcache_written, "took:d victim:x", "the wait for a write-back is over");

u32 victims_unwritten;

static struct victim victims[NR_VICTIMS];

static DEFINE_SPINLOCK(victims_lock); /* guards these, and the victims that nobody owns */
static struct list_head lists[VICTIM_OWNED];
static u32 counts[VICTIM_OWNED];
static u32 backlog; /* dirty ones that came in a batch, and need not all start at once */

static u32 nr_writing[MAX_MEMORY_NODES + 1]; /* atomic */

static __always_inline void count(enum victim_state state, int change)
{
	counts[state] += change;
	if (state == VICTIM_DIRTY || state == VICTIM_WRITING)
		victims_unwritten += change;
	if (state == VICTIM_DIRTY)
		backlog = min(backlog, counts[state]);
}

static __always_inline struct victim *own(struct victim *victim, enum victim_state state)
{
	list_del(&victim->node);
	count(state, -1);
	victim->state = VICTIM_OWNED;
	return victim;
}

/* The oldest of that list; or NULL. */
static __always_inline struct victim *take(enum victim_state state)
{
	struct victim *victim = NULL;

	if (!READ_ONCE(counts[state]))
		return NULL;
	spin_lock(&victims_lock);
	if (counts[state])
		victim = own(list_first_entry(&lists[state], struct victim, node), state);
	spin_unlock(&victims_lock);
	return victim;
}

static __always_inline void put(struct victim *victim, enum victim_state state, bool first)
{
	spin_lock(&victims_lock);
	victim->state = state;
	list_add(&victim->node, first ? &lists[state] : lists[state].prev);
	count(state, 1);
	spin_unlock(&victims_lock);
}

/* First, so that few frames are in use, and those stay in the CPUs' caches. */
void victim_free(struct victim *victim)
{
	put(victim, VICTIM_SPARE, true);
}

static void release(struct victim *victim)
{
	pcache_profile_add(PCACHE_VICTIMS_DROPPED, !!pcache.victims);
	evict_finish(&victim->page);
	victim_free(victim);
}

static void keep(struct victim *victim)
{
	if (pcache.victims) {
		put(victim, VICTIM_KEPT, false);
		victim = READ_ONCE(counts[VICTIM_KEPT]) > pcache.victims ? take(VICTIM_KEPT) : NULL;
	}
	if (victim)
		release(victim);
}

static int node_of(const struct victim *victim)
{
	return backing_home(victim->page.address, victim->page.old);
}

static void start_write(struct victim *victim, struct backing_call *call,
			const struct transfer *fetch)
{
	victim->transfer = eviction_transfer(&victim->page, victim->frame.data);
	victim->write_began = write_back_start(call, &victim->transfer, fetch);
}

/* After a failure it stays owned, with its page in transit: nobody can read an old copy. */
void victim_end_ride(struct victim *victim, bool written)
{
	if (!written)
		return;
	write_back_end(victim->write_began);
	eviction_note_written(&victim->page, &victim->transfer);
	keep(victim);
}

static void finish_write(struct victim *victim)
{
	bool written = backing_finish(&victim->call);

	__atomic_fetch_sub(&nr_writing[victim->call.node], 1, __ATOMIC_RELAXED);
	victim_end_ride(victim, written);
}

/* Writes keep their slots until somebody looks, so they must leave most of a link's to the fetches. */
static bool try_to_write(struct victim *victim)
{
	int node = node_of(victim);

	if (__atomic_add_fetch(&nr_writing[node], 1, __ATOMIC_RELAXED) > PCACHE_MAX_WRITES ||
	    !backing_try_begin(&victim->call, node)) {
		__atomic_fetch_sub(&nr_writing[node], 1, __ATOMIC_RELAXED);
		return false;
	}
	start_write(victim, &victim->call, NULL);
	put(victim, VICTIM_WRITING, false);
	return true;
}

static void write_and_wait(struct victim *victim)
{
	if (!backing_begin(&victim->call, node_of(victim)))
		return;
	start_write(victim, &victim->call, NULL);
	victim_end_ride(victim, backing_finish(&victim->call));
}

static noinline bool shoot_down_batch(void)
{
	struct victim *taken[MAX_TLB_BATCH];
	struct tlb_batch batch = { .count = 0 };
	u32 nr_dirty = 0;
	u64 cpus = 0;

	spin_lock(&victims_lock);
	for (; counts[VICTIM_STALE] && batch.count < MAX_TLB_BATCH; batch.count++) {
		struct victim *victim = list_first_entry(&lists[VICTIM_STALE], struct victim, node);

		taken[batch.count] = own(victim, VICTIM_STALE);
		batch.addresses[batch.count] = victim->page.address;
		/* A CPU that has left the space since has dropped all of it. */
		cpus |= victim->page.stale & READ_ONCE(victim->page.space->mm.cpus);
	}
	spin_unlock(&victims_lock);
	count_shootdown(cpus);
	if (cpus)
		flush_tlb_batch(cpus, &batch);
	for (u64 i = 0; i < batch.count; i++) {
		taken[i]->page.stale = 0;
		nr_dirty += !!(taken[i]->page.old & PTE_DIRTY);
		if (taken[i]->page.old & PTE_DIRTY)
			put(taken[i], VICTIM_DIRTY, false);
		else
			keep(taken[i]);
		if (nr_dirty && pcache.write_back != WRITE_BACK_WAIT)
			WRITE_ONCE(backlog,
				   min(READ_ONCE(counts[VICTIM_DIRTY]), (u32)pcache.batch));
	}
	return batch.count;
}

void victim_put(struct victim *victim)
{
	struct eviction *page = &victim->page;

	WRITE_ONCE(*page->entry, (page->old & (PTE_NODE | PTE_TOUCHED)) | PTE_IN_TRANSIT |
					 PTE_VICTIM | (victim - victims) << PAGE_SHIFT);
	if (page->stale) {
		put(victim, VICTIM_STALE, false);
		if (READ_ONCE(counts[VICTIM_STALE]) >= pcache.batch)
			shoot_down_batch();
	} else if (!(page->old & PTE_DIRTY)) {
		keep(victim);
	} else if (pcache.write_back == WRITE_BACK_PIGGYBACK || !try_to_write(victim)) {
		put(victim, VICTIM_DIRTY, false);
	}
}

/* One step that waits. False if every victim is spare, kept or owned. */
static bool wait_for_a_write(void)
{
	struct victim *victim = take(VICTIM_WRITING);

	if (victim)
		finish_write(victim);
	else if ((victim = take(VICTIM_DIRTY)))
		write_and_wait(victim);
	return victim;
}

struct victim *victim_get(bool *waited)
{
	struct victim *victim;

	while (unlikely(!(victim = take(VICTIM_SPARE)))) {
		*waited = true;
		if (!wait_for_a_write() && !shoot_down_batch())
			pcache_nap();
		if (READ_ONCE(pcache.failed))
			return NULL;
	}
	return victim;
}

static bool start_oldest_write(void)
{
	struct victim *victim = take(VICTIM_DIRTY);

	if (!victim || try_to_write(victim))
		return victim;
	put(victim, VICTIM_DIRTY, true);
	return false;
}

void victims_work(void)
{
	struct victim *victim;

	while (READ_ONCE(counts[VICTIM_WRITING]) && (victim = take(VICTIM_WRITING))) {
		if (!rpc_is_answered(&victim->call.rpc)) {
			put(victim, VICTIM_WRITING, true);
			break;
		}
		finish_write(victim);
	}
	for (int i = 0; i < WRITES_STARTED_AT_ONCE && pcache.write_back != WRITE_BACK_PIGGYBACK;
	     i++)
		if (!start_oldest_write())
			break;
}

static bool is_behind(void)
{
	return READ_ONCE(counts[VICTIM_DIRTY]) > READ_ONCE(backlog) ||
	       (pcache.write_back == WRITE_BACK_WAIT && READ_ONCE(counts[VICTIM_WRITING]));
}

bool victims_catch_up(void)
{
	bool waited = false;
	u64 began;

	if (likely(!is_behind()))
		return false;
	began = trace_clock(pcache_written);
	while (is_behind() && !READ_ONCE(pcache.failed))
		if (pcache.write_back == WRITE_BACK_PIGGYBACK || !start_oldest_write())
			waited |= wait_for_a_write();
	trace_span(pcache_written, began, 0);
	return waited;
}

struct victim *victim_ride_along(struct backing_call *call, const struct transfer *fetch)
{
	struct victim *victim, *rider = NULL;

	spin_lock(&victims_lock);
	list_for_each_entry(victim, &lists[VICTIM_DIRTY], node)
		if (node_of(victim) == call->node) {
			rider = own(victim, VICTIM_DIRTY);
			break;
		}
	spin_unlock(&victims_lock);
	if (rider) {
		start_write(rider, call, fetch);
		pcache_profile_count(PCACHE_WRITE_BACKS_RIDDEN);
	}
	return rider;
}

/* With the lock. NULL unless the entry names one that is on a list. */
static struct victim *listed_victim_of(const pte_t *entry)
{
	pte_t bits = READ_ONCE(*entry);
	struct victim *victim = bits & PTE_VICTIM ? &victims[pte_index(bits)] : NULL;

	return victim && victim->state != VICTIM_OWNED && victim->state != VICTIM_SPARE ? victim :
											  NULL;
}

bool victim_hurry(const pte_t *entry, bool keep)
{
	enum victim_state state;
	struct victim *victim;

	spin_lock(&victims_lock);
	victim = listed_victim_of(entry);
	state = victim ? victim->state : VICTIM_OWNED;
	if (keep && (state == VICTIM_STALE || state == VICTIM_KEPT))
		state = VICTIM_OWNED;
	if (state != VICTIM_OWNED && state != VICTIM_STALE)
		own(victim, state);
	spin_unlock(&victims_lock);
	if (state == VICTIM_STALE)
		shoot_down_batch();
	else if (state == VICTIM_DIRTY)
		write_and_wait(victim);
	else if (state == VICTIM_WRITING)
		finish_write(victim);
	else if (state == VICTIM_KEPT)
		release(victim);
	return state != VICTIM_OWNED;
}

struct victim *victim_take_back(const pte_t *entry)
{
	struct victim *victim;

	spin_lock(&victims_lock);
	victim = listed_victim_of(entry);
	if (victim && (victim->state == VICTIM_STALE || victim->state == VICTIM_KEPT))
		own(victim, victim->state);
	else
		victim = NULL;
	spin_unlock(&victims_lock);
	return victim;
}

void victims_settle(void)
{
	struct victim *victim;

	while (!pcache.failed && (shoot_down_batch() || wait_for_a_write()))
		continue;
	while ((victim = take(VICTIM_WRITING)))
		finish_write(victim);
	while ((victim = take(VICTIM_KEPT)))
		release(victim);
}

const void *victim_data(pte_t entry)
{
	return victims[pte_index(entry)].frame.data;
}

void victims_forget(void)
{
	for (int state = 0; state < VICTIM_OWNED; state++) {
		list_init(&lists[state]);
		counts[state] = 0;
	}
	victims_unwritten = backlog = 0;
	for (int i = 0; i < NR_VICTIMS; i++)
		victim_free(&victims[i]);
}

void victims_init(u64 first_frame)
{
	for (int i = 0; i < NR_VICTIMS; i++)
		victims[i].frame.data = frame_at(first_frame + i);
	victims_forget();
}
