/*
 * What a replay needs to move each thread on by itself: how long it ran between its references,
 * whom it woke, and when it held its address space's lock.
 */
#include <stdlib.h>

#include "guest.h"
#include "pages.h"

#define TICKS_IN_A_TURN (1 << 19)

struct unborn_thread {
	u64 address;
	struct recorded_thread recorded;
};

static struct thread *speaker; /* whose the last record was; NULL for the kernel */
static u64 speakers_space, nr_references;
static u64 last_space;
static struct numbers numbers;
static struct table space_numbers;
static struct list unborn; /* threads that are yet to run */
static u64 first_time, last_time;

/* A replay has its own model of these waits. */
static bool waits_for_memory(const struct thread *thread)
{
	return thread->miss.began || thread->miss.fault_began || thread->recorded.wants_space;
}

void turn_count_work(void)
{
	struct recorded_thread *own = &now.thread->recorded;
	u64 time = thread_time(), ticks = max(time, own->counted_at) - own->counted_at;

	if (own->number && !now.thread->is_off_cpu && !waits_for_memory(now.thread)) {
		own->work += ticks;
		own->all_work += ticks;
	}
	own->counted_at = time;
}

static void end_turn(void)
{
	u64 work = speaker ? speaker->recorded.work : 0;

	if (work || nr_references)
		pages_put_record(PAGE_WORK, work);
	if (speaker)
		speaker->recorded.work = 0;
	nr_references = 0;
}

static void announce(void)
{
	struct thread *thread = now.thread->recorded.number ? now.thread : NULL;
	u64 space = thread ? thread->recorded.space : 0;
	void **number;

	if (thread == speaker && space == speakers_space)
		return;
	end_turn();
	speaker = thread;
	speakers_space = space;
	number = table_slot(&space_numbers, space + 1, 0);
	*number = *number ?: (void *)++last_space;
	pages_put_record(PAGE_THREAD, thread ? thread->recorded.number : 0);
	pages_put_number((u64)*number);
}

bool turn_note_reference(void)
{
	bool is_long;

	turn_count_work();
	if (now.thread->recorded.nr_spins)
		sync_check_spin();
	last_time = max(last_time, now.thread->recorded.counted_at);
	first_time = first_time ?: last_time;
	announce();
	is_long = now.thread->recorded.work >= TICKS_IN_A_TURN ||
		  nr_references == PAGE_TURN_REFERENCES;
	if (is_long)
		end_turn();
	nr_references++;
	return is_long;
}

void turn_end(void)
{
	turn_count_work();
	announce();
	end_turn();
}

u64 turns_finish(void)
{
	end_turn();
	return last_time - first_time;
}

void turns_note_new_thread(struct thread *thread)
{
	for (size_t i = 0; i < unborn.count; i++) {
		struct unborn_thread *made = unborn.items[i];

		if (made->address == thread->address) {
			thread->recorded = made->recorded;
			unborn.items[i] = unborn.items[--unborn.count];
			free(made);
			return;
		}
	}
}

void turn_resume(void)
{
	struct thread *thread = now.thread;
	struct recorded_thread *own = &thread->recorded;

	/* A job's first thread, which comes after all of the last job. */
	if (thread->is_program && !own->number) {
		end_turn();
		pages_put_record(PAGE_MEETS, own->number = take_number(&numbers));
	}
	if (own->number && !own->space)
		own->counted_at = thread_time();
	if (own->number)
		own->space = guest(u64, thread->address + layout.thread_mm);
}

static void note_exit(struct recorded_thread *own)
{
	struct unborn_thread *made;
	struct thread *other;

	turn_end();
	pages_put_record(PAGE_EXITS, own->parent);
	speaker = NULL;
	speakers_space = 0;
	list_for_each(other, threads)
		if (other->recorded.parent == own->number)
			other->recorded.parent = 0;
	list_for_each(made, unborn)
		if (made->recorded.parent == own->number)
			made->recorded.parent = 0;
	give_number_back(&numbers, own->number);
}

void turn_leave_cpu(bool sleeps, bool exits)
{
	struct recorded_thread *own = &now.thread->recorded;

	if (!records_pages || !own->number)
		return;
	turn_count_work();
	if (exits) {
		note_exit(own);
	} else if (sleeps && !waits_for_memory(now.thread) && !own->waits_for_lock) {
		turn_end();
		pages_put_kind(PAGE_SLEEPS);
		own->sleeps = true;
		own->nr_spins = 0;
	}
}

/* And not an interrupt on its stack, nor a miss that has seen another's reply. */
static bool is_a_threads_own_act(void)
{
	for (const struct frame *frame = now.thread->top; frame > now.thread->frames; frame--)
		if (frame->kind == FRAME_INTERRUPT)
			return false;
	return now.thread->recorded.number && !now.thread->miss.began;
}

static bool any_is_awake(void)
{
	const struct thread *thread;

	list_for_each(thread, threads)
		if (thread->recorded.number && !thread->recorded.sleeps)
			return true;
	return false;
}

void turn_wake(u64 address)
{
	struct thread *woken = thread_known_at(address);
	struct recorded_thread *other = woken ? &woken->recorded : NULL;

	if (woken ? !other->sleeps : !is_a_threads_own_act())
		return;
	if (!woken) {
		struct unborn_thread *made = allocate(sizeof(*made));

		list_add(&unborn, made);
		made->address = address;
		other = &made->recorded;
		other->number = take_number(&numbers);
		other->parent = now.thread->recorded.number;
	}
	if (is_a_threads_own_act()) {
		turn_end();
		pages_put_record(PAGE_WAKES, other->number);
	} else {
		end_turn();
		pages_put_record(PAGE_SLEPT, other->number);
		pages_put_number(max(thread_time(), woken->left_at) - woken->left_at);
		pages_put_number(any_is_awake());
	}
	other->sleeps = false;
}

void turn_lock_space(long mark)
{
	struct recorded_thread *own = &now.thread->recorded;

	turn_count_work();
	own->wants_space = mark != EXACT_SPACE_UNLOCKED;
	if (mark == EXACT_SPACE_LOCKED)
		own->locked_at = thread_time();
	if (mark == EXACT_SPACE_UNLOCKED) {
		turn_end();
		pages_put_record(PAGE_LOCKS, thread_time() - own->locked_at);
	}
}
