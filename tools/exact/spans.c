#include <stdlib.h>
#include <string.h>

#include "thread.h"

static struct span *append(struct span_log *log, u32 count)
{
	if (log->count + count > log->room) {
		u32 room = 2 * (log->count + count);

		log->spans = enlarge(log->spans, log->room * sizeof(struct span),
				     room * sizeof(struct span));
		log->room = room;
	}
	log->count += count;
	return log->spans + log->count - count;
}

static int magnitude(u64 ticks)
{
	return 63 - __builtin_clzll(ticks | 1);
}

/* The first few callees stay whole, so that a loop of equal calls leaves an example. */
static struct span *after_first_callees(struct span *first, u32 depth)
{
	struct span *after = first;

	for (struct span *span = first; span < first + MAX_SPANS / 4; span++)
		if (span->depth == depth)
			after = span + 1;
	return after;
}

/* No span is longer than the one around it, so what stays is still a tree. */
static noinline void thin_out(struct thread *thread)
{
	struct span_range *range = &thread->top->spans;
	struct span *end = thread->log.spans + thread->log.count;
	struct span *from =
		after_first_callees(thread->log.spans + range->first, thread_depth(thread) + 1);
	struct span *to = from;
	u32 by_magnitude[64] = { 0 }, kept = 0, depth = 0;
	u64 dropped = 0;
	int least = 63;

	for (struct span *span = from; span < end; span++)
		by_magnitude[magnitude(span->ticks)]++;
	while (least && (kept += by_magnitude[least - 1]) <= MAX_SPANS / 2)
		least--;
	range->floor = max(range->floor, 1ULL << least);
	range->is_thinned = true;
	for (; from < end; from++) {
		/* Bit N of `dropped`: a span was dropped N levels out from the last one. */
		bool lost_callee = from->depth < depth && dropped & 1;

		dropped = from->depth < depth	   ? dropped >> 1 :
			  from->depth - depth < 64 ? dropped << (from->depth - depth) :
						     0;
		depth = from->depth;
		if (from->ticks < range->floor) {
			dropped |= 1;
		} else {
			*to = *from;
			to++->is_thinned |= lost_callee;
		}
	}
	thread->log.count = to - thread->log.spans;
}

static void keep_in_bounds(struct thread *thread)
{
	if (unlikely(thread->log.count - thread->top->spans.first > MAX_SPANS))
		thin_out(thread);
}

void spans_add(struct thread *thread, enum span_kind kind, u32 value, const struct block *site,
	       u64 start, u64 ticks, bool is_thinned)
{
	if (ticks < thread->top->spans.floor)
		return;
	*append(&thread->log, 1) =
		(struct span){ start, ticks,	 value, site->id, thread_depth(thread) + 1,
			       kind,  is_thinned };
	keep_in_bounds(thread);
}

void spans_add_tree(struct thread *thread, const struct span *spans, u32 count)
{
	struct span *copy;

	if (spans[count - 1].ticks < thread->top->spans.floor)
		return;
	copy = memcpy(append(&thread->log, count), spans, count * sizeof(*spans));
	for (u32 i = 0; i < count; i++) {
		copy[i].depth += thread_depth(thread) + 1;
		copy[i].start += thread->ahead;
	}
	keep_in_bounds(thread);
}

void spans_make_room(struct thread *thread)
{
	struct span_range *range = &thread->top->spans;

	if (!range->floor && thread->log.count - range->first < MAX_SPANS / 4)
		return;
	thread->log.count = range->first;
	*range = (struct span_range){ range->first, .is_thinned = true };
}

static struct kept_call *copy_call(const struct thread *thread, u64 ticks)
{
	const struct frame *frame = thread->top;
	u32 count = thread->log.count - frame->spans.first;
	struct kept_call *call = allocate(sizeof(*call) + (count + 1) * sizeof(struct span));

	*call = (struct kept_call){ ticks, thread->frames->stack, count + 1 };
	if (count)
		memcpy(call->spans, thread->log.spans + frame->spans.first,
		       count * sizeof(struct span));
	call->spans[count] = (struct span){ frame->began,	    ticks,
					    frame->function->id,    frame->arc->site->id,
					    thread_depth(thread),   SPAN_CALL,
					    frame->spans.is_thinned };
	return call;
}

static void keep_among_slowest(struct calls *calls, struct kept_call *call)
{
	int place = SLOWEST_CALLS - 1;

	free(calls->slowest[place]);
	for (; place &&
	       (!calls->slowest[place - 1] || calls->slowest[place - 1]->ticks < call->ticks);
	     place--)
		calls->slowest[place] = calls->slowest[place - 1];
	calls->slowest[place] = call;
	if (calls->slowest[SLOWEST_CALLS - 1])
		calls->slow = calls->slowest[SLOWEST_CALLS - 1]->ticks;
}

void calls_keep(struct thread *thread, u64 ticks)
{
	struct calls *calls = thread->top->function->calls;
	struct call_bucket *bucket = &calls->buckets[histogram_bucket(ticks)];

	if (ticks > calls->slow)
		keep_among_slowest(calls, copy_call(thread, ticks));
	if (bucket->count <= bucket->next_copy || bucket->ticks != ticks)
		return;
	bucket->next_copy = bucket->count + bucket->count / 8;
	if (bucket->kept && bucket->kept->ticks == ticks)
		return;
	free(bucket->kept);
	bucket->kept = copy_call(thread, ticks);
}

const struct kept_call *calls_typical(const struct calls *calls)
{
	const struct call_bucket *bucket = calls->buckets;

	for (u64 seen = bucket->count; 2 * seen < calls->count; seen += bucket->count)
		bucket++;
	return bucket->kept;
}
