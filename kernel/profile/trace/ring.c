/*
 * Recording. A CPU writes only its own ring, with no lock, bus lock or fence. What an interrupt or
 * an NMI could split is done in one instruction, or tried again.
 */
#include <lego/mm.h>
#include <lego/panic.h>
#include <lego/param.h>
#include <lego/smp.h>
#include <lego/spin_wait.h>

#include "trace.h"

#define SMALLEST_RING (64UL << 10)
#define USUAL_RING (4UL << 20)

/* Room that an event leaves free, so that the start of a gap can always be written down. */
#define ROOM_FOR_GAP 1

#define local_add(word, value) asm volatile("addq %1, %0" : "+m"(word) : "er"((u64)(value)) : "cc")

struct trace_ring trace_rings[CONFIG_NR_CPUS];
DEFINE_PER_CPU(struct trace_ring *, trace_this_ring);

static u64 ring_bytes;

DEFINE_BOOT_PARAM(trace_ring_size, "trace.ring_size", &ring_bytes, SMALLEST_RING, KMALLOC_MAX,
		  "bytes in each CPU's trace ring; rounded down to a power of two");

static __always_inline bool local_advance(u64 *word, u64 from)
{
	bool done;

	asm volatile("cmpxchgq %3, %1" : "=@ccz"(done), "+m"(*word), "+a"(from) : "r"(from + 1));
	return done;
}

static __always_inline u64 local_fetch_and_increment(u64 *word)
{
	u64 value = 1;

	asm volatile("xaddq %0, %1" : "+r"(value), "+m"(*word) : : "cc");
	return value;
}

/* The clock is read inside the retry, so a later position never has an earlier time. */
static __always_inline bool put(struct trace_ring *ring, u64 tag, u64 first, u64 second, u64 spare)
{
	struct trace_record *record;
	u64 position, ticks;

	do {
		position = READ_ONCE(ring->head);
		if (unlikely(position + spare >= READ_ONCE(ring->limit)))
			return false;
		ticks = clock_ticks();
	} while (unlikely(!local_advance(&ring->head, position)));
	record = &ring->records[position & ring->mask];
	record->tag = tag;
	record->values[0] = first;
	record->values[1] = second;
	/* Last: a reader tells a finished record from the previous lap's by its time. */
	__atomic_store_n(&record->ticks, ticks, __ATOMIC_RELEASE);
	return true;
}

/* Nested writers may each end the same gap; the totals that they write make that harmless. */
static noinline void put_around_gap(struct trace_ring *ring, u64 tag, u64 first, u64 second)
{
	u64 lost = READ_ONCE(ring->lost), whose = tag & ~0xffff00ffULL;

	if (lost != READ_ONCE(ring->lost_marked) &&
	    put(ring, whose | TRACE_GAP_END, lost, 0, ROOM_FOR_GAP + 1)) {
		local_add(ring->gap_records, 1);
		WRITE_ONCE(ring->lost_marked, lost);
	}
	if (lost == READ_ONCE(ring->lost_marked) && put(ring, tag, first, second, ROOM_FOR_GAP))
		return;
	if (local_fetch_and_increment(&ring->lost) == READ_ONCE(ring->lost_marked) &&
	    put(ring, whose | TRACE_GAP, 0, 0, 0))
		local_add(ring->gap_records, 1);
}

/* Turns preemption off and tells the drain, in one instruction. Returns the context. */
static __always_inline u64 begin_writing(void)
{
	unsigned int depth = PREEMPT_TRACE;

	asm volatile("xaddl %0, %%gs:%1" : "+r"(depth), "+m"(preempt_depth) : : "cc", "memory");
	return (depth / PREEMPT_IRQ & 1) * TRACE_IN_IRQ | (depth / PREEMPT_NMI & 1) * TRACE_IN_NMI;
}

static __always_inline void emit(const struct thread *thread, const struct trace_event *event,
				 u64 first, u64 second, u16 third)
{
	u64 tag = begin_writing() << 8 | (u64)third << 16 | (u64)thread->id << 32;
	struct trace_ring *ring = this_cpu_read(trace_this_ring);
	/* The caller's test may be old: it could have been preempted since. */
	u8 id = READ_ONCE(event->id_if_on);

	if (likely(id)) {
		local_add(ring->emitted, 1);
		if (unlikely(ring->lost != ring->lost_marked ||
			     !put(ring, tag | id, first, second, ROOM_FOR_GAP)))
			put_around_gap(ring, tag | id, first, second);
	}
	preempt_count_add(-PREEMPT_TRACE);
	if (unlikely(this_cpu_read(need_resched)))
		preempt_if_possible();
}

void trace_record(const struct trace_event *event, u64 first, u64 second, u16 third)
{
	emit(current, event, first, second, third);
}

void trace_record_for(const struct thread *thread, const struct trace_event *event, u64 first,
		      u64 second, u16 third)
{
	emit(thread, event, first, second, third);
}

static void do_nothing(void *unused)
{
}

static void wait_for_writer(struct spin_wait *wait, int cpu)
{
	if (!spin_or_nap(wait))
		panic("CPU %d is stuck in a trace event", cpu);
}

void trace_rings_settle(void)
{
	int cpu;

	/* Stands in for the fence that writers do without. */
	on_each_cpu(do_nothing, NULL);
	for_each_online_cpu(cpu)
		for (struct spin_wait wait = { 0 }; trace_is_writing(cpu);)
			wait_for_writer(&wait, cpu);
}

u64 trace_ring_account(int cpu, struct trace_account *account)
{
	const struct trace_ring *ring = &trace_rings[cpu];

	for (struct spin_wait wait = { 0 };; wait_for_writer(&wait, cpu)) {
		u64 emitted = READ_ONCE(ring->emitted), busy = trace_is_writing(cpu);
		u64 head = READ_ONCE(ring->head), gap_records = READ_ONCE(ring->gap_records);
		u64 undrained = head - ring->tail, size = trace_ring_size(ring);

		*account =
			(struct trace_account){ emitted, READ_ONCE(ring->lost), ring->overwritten };
		if (ring->limit == U64_MAX && undrained > size)
			account->overwritten += undrained - size;
		if (!busy && emitted == READ_ONCE(ring->emitted))
			return head - gap_records - account->overwritten;
	}
}

int trace_rings_allocate(struct output *out)
{
	u64 fair_share = nr_total_pages() * PAGE_SIZE / 8 / num_online_cpus();
	u64 bytes = ring_bytes ?: clamp(fair_share, SMALLEST_RING, USUAL_RING);
	int cpu;

	bytes = 1ULL << (63 - __builtin_clzll(bytes));
	if (trace_rings[0].records)
		return 0;
	for_each_online_cpu(cpu) {
		trace_rings[cpu].records = kzalloc(bytes);
		trace_rings[cpu].mask = bytes / sizeof(struct trace_record) - 1;
		per_cpu(trace_this_ring, cpu) = &trace_rings[cpu];
		if (trace_rings[cpu].records)
			continue;
		while (cpu--) {
			kfree(trace_rings[cpu].records);
			trace_rings[cpu].records = NULL;
		}
		return fail(
			out,
			"no memory for %d trace rings of %llu KiB: boot with a smaller trace.ring_size",
			num_online_cpus(), bytes >> 10);
	}
	return 0;
}
