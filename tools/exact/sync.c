/*
 * How a program's threads wait for each other in ring 3, whatever their library. A lock is a word that
 * one thread sets with an exchange, and clears with another atomic operation. A spin is a loop with PAUSE.
 */
#include "guest.h"
#include "pages.h"

#define FEWEST_SPINS 2	      /* a thread may make one more turn before it sees that it is free */
#define LONGEST_SPIN_TURN 200 /* in ticks */

static struct lock {
	u64 space, address;
	u64 user; /* the last thread to take it */
	bool is_held, was_released, is_shared;
	bool is_recorded; /* its present holder's taking */
} locks[PAGE_LOCK_SLOTS];

static void take(struct lock *lock, u64 thread)
{
	lock->is_shared |= lock->user && lock->user != thread;
	lock->user = thread;
	lock->is_held = true;
	/* A flag that is only ever set is no lock. */
	if ((lock->is_recorded = lock->is_shared && lock->was_released)) {
		turn_end();
		pages_put_record(PAGE_ACQUIRES, lock - locks);
	}
}

/* A word that another thread clears is a signal, and no lock. */
static void release(struct lock *lock, u64 thread)
{
	if (lock->is_recorded) {
		turn_end();
		pages_put_record(PAGE_RELEASES, lock - locks);
		pages_put_number(lock->user);
	}
	lock->is_held = lock->is_recorded = false;
	lock->was_released = lock->user == thread;
}

void on_atomic(unsigned int vcpu, u32 info, u64 address, void *exchanges)
{
	struct recorded_thread *own = &now.thread->recorded;
	struct lock *lock =
		&locks[((address ^ own->space) * 0x9e3779b97f4a7c15ULL >> 40) % PAGE_LOCK_SLOTS];
	u64 frame;

	if (!records_pages || *now.paused || !own->number || !qemu_plugin_mem_is_store(info))
		return;
	own->wants_lock = own->waits_for_lock = false;
	if (qemu_plugin_mem_size_shift(info) != 2 || address % sizeof(u32) ||
	    !(frame = guest_user_frame(own->space, address)))
		return;
	if (lock->space != own->space || lock->address != address) {
		if (lock->is_recorded || !exchanges)
			return;
		*lock = (struct lock){ own->space, address, .user = 0 };
	}
	if (!guest(u32, layout.direct_map + frame + address % PAGE_SIZE)) {
		if (lock->is_held)
			release(lock, own->number);
	} else if (lock->is_held) {
		own->wants_lock = lock->is_recorded && lock->user != own->number;
	} else if (exchanges) {
		take(lock, own->number);
	}
}

/* The time between two turns of a spin is no work. */
void sync_note_pause(void)
{
	struct recorded_thread *own = &now.thread->recorded;
	u64 since;

	turn_count_work();
	since = own->all_work - own->work_at_pause;
	own->work_at_pause = own->all_work;
	if (own->number && since <= LONGEST_SPIN_TURN) {
		own->work -= min(since, own->work);
		own->nr_spins++;
	}
}

static bool is_awake_beside(const struct thread *thread, const struct recorded_thread *own)
{
	return thread->recorded.space == own->space && !thread->recorded.sleeps;
}

/* If all the others have spun for one, they were at a barrier, and that one has to meet them too. */
void sync_check_spin(void)
{
	struct recorded_thread *own = &now.thread->recorded;
	u64 nr_spinning = 0, nr_working = 0;
	struct thread *other;

	if (own->all_work - own->work_at_pause <= LONGEST_SPIN_TURN)
		return;
	if (own->nr_spins < FEWEST_SPINS) {
		own->nr_spins = 0;
		return;
	}
	list_for_each(other, threads)
		if (is_awake_beside(other, own))
			++*(other->recorded.nr_spins >= FEWEST_SPINS ? &nr_spinning : &nr_working);
	turn_end();
	list_for_each(other, threads)
		if (other == now.thread ||
		    (nr_spinning > 1 && nr_working <= 1 && is_awake_beside(other, own))) {
			pages_put_record(PAGE_MEETS, other->recorded.number);
			other->recorded.nr_spins = 0;
		}
}
