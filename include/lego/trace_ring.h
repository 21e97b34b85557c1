/*
 * The fast path of a trace event; include <lego/trace.h>. A CPU writes only its own ring, with no
 * lock, bus lock or fence. What an interrupt or an NMI could split is done in one instruction, or
 * tried again. It is inline because, under an emulator, a call costs a third as much as the rest.
 */
#ifndef LEGO_TRACE_RING_H
#define LEGO_TRACE_RING_H

#include <lego/clock.h>
#include <lego/preempt.h>
#include <lib/trace_format.h>

/* Positions count records since the boot. */
struct trace_ring {
	/* Fixed: */
	struct trace_record *records;
	u64 mask;

	/* Written by its own CPU, with single instructions: */
	u64 head;    /* the next position to hand out */
	u64 open_to; /* below this position there is room, and no gap to be ended */
	u64 emitted, lost;
	u64 lost_marked; /* how many of the lost a TRACE_GAP_END has owned up to */
	u64 gap_records;

	/* Written by the drain: */
	u64 limit __aligned(CACHE_LINE); /* the first position that must not be written */
	u64 tail;
	u64 tail_ticks; /* of the record before the tail */
	u64 overwritten;
};

DECLARE_PER_CPU(struct trace_ring *, trace_this_ring);
DECLARE_PER_CPU(u64, trace_thread_tag); /* the running thread's number, where a tag has it */

void trace_put_slowly(struct trace_ring *ring, u64 tag, u64 first, u64 second);

static __always_inline void trace_count(u64 *counter, u64 more)
{
	asm volatile("addq %1, %0" : "+m"(*counter) : "er"(more) : "cc");
}

static __always_inline bool trace_advance(u64 *head, u64 from)
{
	bool done;

	asm volatile("cmpxchgq %3, %1" : "=@ccz"(done), "+m"(*head), "+a"(from) : "r"(from + 1));
	return done;
}

/*
 * False if the head has reached `end`, or a nested writer has moved it since the clock was read: a
 * later position never has an earlier time. Both show in one branch, since an emulator ends a block
 * at each, and no head is ever all ones.
 */
static __always_inline bool trace_try_put(struct trace_ring *ring, u64 end, u64 tag, u64 first,
					  u64 second)
{
	u64 position = READ_ONCE(ring->head), ticks = clock_ticks();
	struct trace_record *record;

	if (unlikely(!trace_advance(&ring->head, position | -(u64)(position >= end))))
		return false;
	record = &ring->records[position & ring->mask];
	record->tag = tag;
	record->values[0] = first;
	record->values[1] = second;
	/* Last: a reader tells a finished record from the previous lap's by its time. */
	__atomic_store_n(&record->ticks, ticks, __ATOMIC_RELEASE);
	return true;
}

/* Turns preemption off and tells the drain, in one instruction. Returns the record's context. */
static __always_inline u64 trace_begin_writing(void)
{
	unsigned int depth = PREEMPT_TRACE;

	asm volatile("xaddl %0, %%gs:%1" : "+r"(depth), "+m"(preempt_depth) : : "cc", "memory");
	return (depth / PREEMPT_IRQ & 1) * TRACE_IN_IRQ | (depth / PREEMPT_NMI & 1) * TRACE_IN_NMI;
}

/* Reads the flag again: the caller may have been preempted since it did, and the recording ended. */
static __always_inline void trace_record(const u8 *id_if_on, u64 first, u64 second, u16 third)
{
	u64 context = trace_begin_writing(), id = READ_ONCE(*id_if_on), on = id != 0;
	u64 tag = id | context << 8 | (u64)third << 16 | this_cpu_read(trace_thread_tag);
	struct trace_ring *ring = this_cpu_read(trace_this_ring);

	trace_count(&ring->emitted, on);
	if (unlikely(!trace_try_put(ring, READ_ONCE(ring->open_to) & -on, tag, first, second)) &&
	    on)
		trace_put_slowly(ring, tag, first, second);
	preempt_count_add(-PREEMPT_TRACE);
	if (unlikely(this_cpu_read(need_resched)))
		preempt_if_possible();
}

#endif
