/* The rings beyond the fast path: gaps, counts and memory. */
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

struct trace_ring trace_rings[MAX_CPU_IDS];
DEFINE_PER_CPU(struct trace_ring *, trace_this_ring);

static u64 ring_bytes;

DEFINE_BOOT_PARAM(trace_ring_size, "trace.ring_size", &ring_bytes, SMALLEST_RING, KMALLOC_MAX,
		  "bytes in each CPU's trace ring; rounded down to a power of two");

static __always_inline u64 local_fetch_and_increment(u64 *word)
{
	u64 value = 1;

	asm volatile("xaddq %0, %1" : "+r"(value), "+m"(*word) : : "cc");
	return value;
}

/* False if the head has reached `end`. */
static bool trace_put(struct trace_ring *ring, u64 end, u64 tag, u64 first, u64 second)
{
	while (READ_ONCE(ring->head) < end)
		if (trace_try_put(ring, end, tag, first, second))
			return true;
	return false;
}

/*
 * Nested writers may each end the same gap; the totals that they write make that harmless. One that
 * opens a gap has found the head at a limit no lower than ours, so our open_to lets nothing past it.
 */
void trace_put_slowly(struct trace_ring *ring, u64 tag, u64 first, u64 second)
{
	u64 limit = READ_ONCE(ring->limit), end = limit - ROOM_FOR_GAP;
	u64 lost = READ_ONCE(ring->lost), whose = tag & ~0xffff00ffULL;

	if (lost != READ_ONCE(ring->lost_marked) &&
	    trace_put(ring, end - 1, whose | TRACE_GAP_END, lost, 0)) {
		trace_count(&ring->gap_records, 1);
		WRITE_ONCE(ring->lost_marked, lost);
	}
	if (lost == READ_ONCE(ring->lost_marked)) {
		WRITE_ONCE(ring->open_to, end);
		if (trace_put(ring, end, tag, first, second))
			return;
	}
	if (local_fetch_and_increment(&ring->lost) == READ_ONCE(ring->lost_marked) &&
	    trace_put(ring, READ_ONCE(ring->limit), whose | TRACE_GAP, 0, 0))
		trace_count(&ring->gap_records, 1);
	/* An interrupt may have opened it further meanwhile, and the next event must end the gap. */
	WRITE_ONCE(ring->open_to, 0);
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
		if ((!busy && emitted == READ_ONCE(ring->emitted)) || panic_in_progress())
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
