/*
 * The nested calls that `legoprof graph` shows. Each open call keeps its callees' spans, and drops
 * the shortest when they are too many. Each function keeps a few whole calls.
 */
#ifndef EXACT_SPANS_H
#define EXACT_SPANS_H

#include <lib/histogram.h>

#include "code.h"

#define MAX_SPANS 400
#define SLOWEST_CALLS 10

struct thread;

/* The letters stand in the file. */
enum span_kind {
	SPAN_CALL = 'c', /* the value is the function */
	SPAN_MACHINE = 'm',
	SPAN_WAIT = 'w',
	SPAN_ASLEEP = 's',
	SPAN_RUNNABLE = 'u',
	SPAN_RPC = 'r',	    /* the memory node */
	SPAN_REQUEST = '>', /* the bytes */
	SPAN_QUEUED = 'q',
	SPAN_SERVICE = 'h', /* the memory node */
	SPAN_REPLY = '<',   /* the bytes */
};

struct span {
	u64 start, ticks;
	u32 value, site, depth;
	u8 kind;
	bool is_thinned; /* some of its callees are left out */
};

/* In the order of their ends, so a span follows those inside it. */
struct span_log {
	struct span *spans;
	u32 count, room;
};

/* A frame's part of the log. */
struct span_range {
	u32 first;
	bool is_thinned;
	u64 floor; /* shorter callees are not kept */
};

struct kept_call {
	u64 ticks;
	struct stack *root;
	u32 count;
	struct span spans[];
};

struct calls {
	u64 count;
	u64 slow; /* a longer call is among the slowest */
	struct kept_call *slowest[SLOWEST_CALLS];

	/* Each votes for its commonest length, and keeps a call that has it. */
	struct call_bucket {
		u64 count, votes, ticks;
		u64 next_copy; /* by count: each copy makes the next one rarer */
		struct kept_call *kept;
	} buckets[HISTOGRAM_BUCKETS];
};

/* To the thread's innermost frame. */
void spans_add(struct thread *thread, enum span_kind kind, u32 value, const struct block *site,
	       u64 start, u64 ticks, bool is_thinned);
void spans_add_tree(struct thread *thread, const struct span *spans, u32 count);

/* For a worker between requests, whose next calls must all be kept. */
void spans_make_room(struct thread *thread);

/* True if calls_keep() should have a look at the call. */
static __always_inline bool calls_count(struct function *function, u64 ticks)
{
	struct calls *calls = function->calls;
	struct call_bucket *bucket;

	if (unlikely(!calls))
		calls = function->calls = allocate(sizeof(*calls));
	bucket = &calls->buckets[histogram_bucket(ticks)];
	calls->count++;
	bucket->ticks = bucket->votes ? bucket->ticks : ticks;
	bucket->votes += bucket->ticks == ticks ? 1 : -1;
	return ++bucket->count > bucket->next_copy || ticks > calls->slow;
}

/* The call of the thread's innermost frame, which ends now. */
void calls_keep(struct thread *thread, u64 ticks);
const struct kept_call *calls_typical(const struct calls *calls);

#endif
