/*
 * A CPU's ring of records, for samples and events alike. Its tasks, interrupt handlers and NMIs all
 * write it, with no lock, bus lock or fence: a writer takes its slots with one port_local_cmpxchg().
 *
 * A record is a struct trace_record. Whatever does not fit there, such as a pid, a stack or a
 * mapping, follows in more slots. Every slot starts with its time, which tells it from the last lap's.
 */
#ifndef LEGO_PROFILE_RING_H
#define LEGO_PROFILE_RING_H

#include <lego/profile/port.h>
#include <lib/trace_format.h>

#define RING_SLOT_WORDS 3 /* after the time */

/* Positions count slots since the boot. */
struct ring {
	struct trace_record *slots;
	u64 mask;

	/* Written by its own CPU: */
	u64 head;    /* the next position to hand out */
	u64 open_to; /* below this position there is room, and no gap to be ended */
	u64 emitted, lost;
	u64 lost_reported; /* by a TRACE_GAP_END */
	u64 extra_slots;   /* the marks of gaps, and all but the first slot of a record */

	/* Written by the drain: */
	u64 limit __aligned(PORT_CACHE_LINE); /* the first position that must not be written */
	u64 tail;
	u64 tail_ticks; /* of the slot before the tail */
	u64 overwritten;
};

static inline u64 ring_size(const struct ring *ring)
{
	return ring->mask + 1;
}

/*
 * Writes a record, then `more_slots` times RING_SLOT_WORDS words of `more`; or counts it as lost, and
 * returns false. The caller is inside port_write_begin(), and has counted the record in `emitted`.
 */
bool ring_put(struct ring *ring, u64 tag, u64 first, u64 second, const u64 *more, u64 more_slots);

/*
 * False if the record would pass `end`, or a nested writer has moved the head since the clock was
 * read: a later position never has an earlier time. Both show in one branch, since an emulator ends a
 * block at each, and no head is ever all ones.
 */
static __always_inline bool ring_try_put(struct ring *ring, u64 end, u64 tag, u64 first, u64 second,
					 const u64 *more, u64 more_slots)
{
	u64 position = READ_ONCE(ring->head), ticks = port_ticks();
	u64 expected = position | -(u64)(position + more_slots >= end);
	struct trace_record *record;

	if (unlikely(!port_local_cmpxchg(&ring->head, expected, expected + 1 + more_slots)))
		return false;
	for (u64 i = 1; i <= more_slots; i++, more += RING_SLOT_WORDS) {
		record = &ring->slots[(position + i) & ring->mask];
		record->ticks = ticks;
		record->tag = more[0];
		record->values[0] = more[1];
		record->values[1] = more[2];
	}
	record = &ring->slots[position & ring->mask];
	record->tag = tag;
	record->values[0] = first;
	record->values[1] = second;
	/* Last: this hands the record to the reader. A simulated CPU took its turn at the clock. */
	(__atomic_store_n)(&record->ticks, ticks, __ATOMIC_RELEASE);
	return true;
}

/* From any CPU. True if no record was being written, so that the counts agree. */
bool ring_account(const struct ring *ring, struct trace_account *account);

#endif
