/*
 * A state machine for each lock, over the ordered events: waits, holds and hand-overs. An event that
 * cannot follow the lock's state is a broken sequence. Where events may be missing, the state is
 * unknown until an event settles it, and nothing is judged or timed across that place.
 */
#include "views.h"

#define MAX_NESTED 8

/* As enum lock_type in include/lego/lock_probe.h. */
enum {
	TYPE_SPIN,
	TYPE_MUTEX,
	TYPE_READ,
	TYPE_WRITE
};

struct durations {
	u64 count;
	s64 total, max;
};

struct lock {
	struct node *node;
	unsigned int type;
	u64 acquisitions, broken;
	struct durations waits, holds, handovers;

	u64 epoch;
	bool known, held;
	u64 holder; /* a mutex's thread; else a CPU, since a run queue's lock changes threads */
	u64 readers;
	s64 acquired_at, released_at;
};

/* The waits, or the read holds, that a thread and its interrupts are in. */
struct open_spans {
	int count;
	struct {
		const struct lock *lock;
		s64 since;
	} spans[MAX_NESTED];
};

struct lock_user {
	u64 epoch;
	struct open_spans waits, reads;
	bool excused;
};

static struct map locks[MAX_NODES], users;

static void add_duration(struct durations *durations, s64 duration)
{
	durations->count++;
	durations->total += duration;
	durations->max = max(durations->max, duration);
}

static bool end_span(struct open_spans *open, const struct lock *lock, s64 *since)
{
	for (int i = open->count; i--;) {
		if (open->spans[i].lock == lock) {
			*since = open->spans[i].since;
			open->spans[i] = open->spans[--open->count];
			return true;
		}
	}
	return false;
}

/* False if the span was open already. */
static bool begin_span(struct open_spans *open, const struct lock *lock, s64 now)
{
	s64 unused;
	bool was_open = end_span(open, lock, &unused);

	open->count = min(open->count, MAX_NESTED - 1);
	open->spans[open->count].lock = lock;
	open->spans[open->count++].since = now;
	return !was_open;
}

static u64 holder_of(const struct event *event)
{
	return event->record->small == TYPE_MUTEX ? event->record->thread : (u64)event->cpu;
}

static bool acquire(struct lock *lock, struct lock_user *user, const struct event *event)
{
	bool reads = event->record->small == TYPE_READ;
	bool possible = !lock->held && (reads || !lock->readers);
	s64 since;

	if (end_span(&user->waits, lock, &since)) {
		add_duration(&lock->waits, event->time - since);
		if (lock->released_at >= since)
			add_duration(&lock->handovers, event->time - lock->released_at);
	}
	lock->held = !reads;
	if (reads) {
		lock->readers += begin_span(&user->reads, lock, event->time);
		return possible;
	}
	lock->known = true;
	lock->readers = 0;
	lock->holder = holder_of(event);
	lock->acquired_at = event->time;
	return possible;
}

/* A wait that began before the recording ends with no event. A thread can have been in one. */
static bool excuse(const struct lock *lock, struct lock_user *user, const struct event *event)
{
	if (user->excused || lock->held || lock->holder == holder_of(event))
		return false;
	return user->excused = true;
}

static bool release(struct lock *lock, struct lock_user *user, const struct event *event)
{
	bool reads = event->record->small == TYPE_READ, matched, possible;
	s64 since = lock->acquired_at;

	lock->released_at = event->time;
	if (reads) {
		matched = end_span(&user->reads, lock, &since);
		lock->readers -= matched && lock->readers;
	} else {
		matched = lock->held && lock->holder == holder_of(event);
	}
	if (matched)
		add_duration(&lock->holds, event->time - since);
	possible = matched || !lock->known || excuse(lock, user, event);
	if (!reads) {
		lock->held = false;
		lock->known = true;
	}
	return possible;
}

void locks_event(const struct event *event)
{
	enum event_kind kind = event->type->kind;
	u64 epoch = event->node->pass.epoch + 1;
	struct lock_user *user;
	struct lock *lock;
	bool possible;

	if ((kind != EVENT_lock_wait && kind != EVENT_lock_acquire && kind != EVENT_lock_release) ||
	    !in_window(event) || !(options.nodes >> event->node->id & 1))
		return;
	lock = map_get(&locks[event->node->id], event->record->values[0], sizeof(*lock));
	lock->node = event->node;
	lock->type = event->record->small;
	lock->acquisitions += kind == EVENT_lock_acquire;
	if (!node_is_complete(event->node))
		return;
	if (lock->epoch != epoch) {
		lock->epoch = epoch;
		lock->known = lock->held = false;
		lock->readers = 0;
		lock->holder = U64_MAX;
		lock->released_at = S64_MIN;
	}
	user = map_get(&users, thread_key(event), sizeof(*user));
	if (user->epoch != epoch)
		*user = (struct lock_user){ .epoch = epoch };
	if (kind == EVENT_lock_wait)
		possible = begin_span(&user->waits, lock, event->time);
	else if (kind == EVENT_lock_acquire)
		possible = acquire(lock, user, event);
	else
		possible = release(lock, user, event);
	lock->broken += !possible;
}

static void print_durations(FILE *out, const char *name, const struct durations *durations)
{
	fprintf(out, ", \"%s\": {\"count\": %llu, \"total\": %lld, \"max\": %lld}", name,
		durations->count, durations->total, durations->max);
}

void locks_print(FILE *out)
{
	const char *separator = "";

	fputs("[", out);
	for (int node = 0; node < MAX_NODES; node++) {
		map_for_each(slot, &locks[node])
		{
			const struct lock *lock = slot->value;

			fprintf(out, "%s{\"node\": %d, \"address\": %llu, \"name\": ", separator,
				node, slot->key);
			json_string(out, address_name(lock->node, 'p', slot->key));
			fprintf(out, ", \"type\": \"%s\", \"acquisitions\": %llu, \"broken\": %llu",
				lock->type == TYPE_SPIN	 ? "spinlock" :
				lock->type == TYPE_MUTEX ? "mutex" :
							   "rwlock",
				lock->acquisitions, lock->broken);
			print_durations(out, "waits", &lock->waits);
			print_durations(out, "holds", &lock->holds);
			print_durations(out, "handovers", &lock->handovers);
			fputs("}", out);
			separator = ",\n";
		}
	}
	fputs("]", out);
}
