/* Takes backtraces, for the timers and for TRACE_ME(), into rings with one writer and one reader. */
#include <lego/backtrace.h>
#include <lego/mm.h>
#include <lego/profile.h>
#include <lego/smp.h>
#include <lego/symbols.h>
#include <lego/user.h>
#include <lib/string.h>

#include "stacks.h"

#define MAX_KERNEL_DEPTH 64
#define LARGEST_SAMPLE (sizeof(struct stack_sample) + MAX_STACK_DEPTH * sizeof(long))
#define RING_ALLOCATION (128 * 1024)

/* A sample is never split: the one at the end runs on into the spare bytes. */
#define RING_SIZE (RING_ALLOCATION - LARGEST_SAMPLE)

struct sample_ring {
	char *bytes;

	/* Own CPU: */
	u64 head;
	struct stack_totals totals;

	/* The reader: */
	u64 tail, drain_to;
};

/* An NMI can cut into a writer, so it has a ring of its own. */
#define RINGS_PER_CPU 2
static DEFINE_PER_CPU(struct sample_ring[RINGS_PER_CPU], profile_rings);
static DEFINE_PER_CPU(struct sample_tap, profile_stack_tap);

bool profile_stacks_recording;

static struct sample_ring *ring_of(int cpu, int index)
{
	return per_cpu_ptr(&profile_rings[index], cpu);
}

static void add_user_frames(struct stack_sample *sample, struct code_place place)
{
	static const struct user_memory memory = { read_user_nofault, user_function_at };
	unsigned long *frames = &sample->frames[sample->depth];
	int depth = user_stack_walk(&memory, place, frames, MAX_STACK_DEPTH - sample->depth);

	for (int i = 0; i < depth; i++)
		frames[i] = user_code_address(current->program, frames[i] - (i > 0));
	sample->depth += depth;
	sample->cut = sample->depth == MAX_STACK_DEPTH;
}

/* Call with interrupts off. */
static void record(enum stack_source source, const struct backtrace *trace, int first_frame)
{
	struct sample_ring *ring = ring_of(smp_processor_id(), in_nmi());
	struct stack_sample *sample = (void *)(ring->bytes + ring->head % RING_SIZE);

	ring->totals.of[source].taken++;
	if (ring->head - __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE) + LARGEST_SAMPLE >
	    RING_SIZE) {
		ring->totals.of[source].lost++;
		return;
	}
	*sample = (struct stack_sample){ .source = source,
					 .cpu = smp_processor_id(),
					 .cut = trace->cut,
					 .thread = current->id,
					 .period_ns = source == SOURCE_TIMER ?
							      profile_stack_consumer.period_ns :
							      0,
					 .time = clock_ticks() };
	memcpy(sample->thread_name, current->name, THREAD_NAME_SIZE);
	for (int i = first_frame; i < trace->depth; i++)
		sample->frames[sample->depth++] = trace->frames[i] - !(trace->exact >> i & 1);
	if (trace->user.ip)
		add_user_frames(sample, trace->user);
	sample->size = sizeof(*sample) + sample->depth * sizeof(long);
	__atomic_store_n(&ring->head, ring->head + sample->size, __ATOMIC_RELEASE);
}

static void profile_take_stack(const struct pt_regs *regs)
{
	unsigned long frames[MAX_KERNEL_DEPTH];
	struct backtrace trace = { .frames = frames, .capacity = MAX_KERNEL_DEPTH };

	backtrace_from_regs(&trace, regs);
	record(SOURCE_TIMER, &trace, 0);
}

struct sample_consumer profile_stack_consumer = { profile_take_stack, &profile_stack_tap,
						  .period_ns = NSEC_PER_MSEC };
REGISTER_SAMPLE_CONSUMER(profile_stack_consumer);

noinline void profile_trace_me(void)
{
	unsigned long frames[MAX_KERNEL_DEPTH], flags;
	struct backtrace trace = { .frames = frames, .capacity = MAX_KERNEL_DEPTH };
	int first = 0;

	local_irq_save(flags);
	backtrace_here(&trace);
	while (first < trace.depth && frames[first] != (unsigned long)__builtin_return_address(0))
		first++;
	/* Asked again with interrupts off, so that a cross-CPU call waits for the last writer. */
	if (READ_ONCE(profile_stacks_recording))
		record(SOURCE_TRACE_ME, &trace, first);
	local_irq_restore(flags);
}

static void mark_rings(void *all_totals)
{
	struct stack_totals *sum = (struct stack_totals *)all_totals + smp_processor_id();

	*sum = (struct stack_totals){ 0 };
	for (int index = 0; index < RINGS_PER_CPU; index++) {
		struct sample_ring *ring = ring_of(smp_processor_id(), index);
		struct stack_totals totals;

		/* Only an NMI can cut in, and it runs to its end before we go on. */
		do {
			totals = ring->totals;
			barrier();
			ring->drain_to = READ_ONCE(ring->head);
			barrier();
		} while (memcmp(&totals, &ring->totals, sizeof(totals)));
		for (int source = 0; source < NR_STACK_SOURCES; source++) {
			sum->of[source].taken += totals.of[source].taken;
			sum->of[source].lost += totals.of[source].lost;
		}
	}
}

void profile_rings_drain(void (*consume)(struct stack_sample *sample), struct stack_totals *totals)
{
	int cpu;

	if (totals)
		on_each_cpu(mark_rings, totals);
	for_each_online_cpu(cpu) {
		for (int index = 0; index < RINGS_PER_CPU; index++) {
			struct sample_ring *ring = ring_of(cpu, index);
			u64 end = totals ? ring->drain_to :
					   __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE);

			while (ring->tail < end) {
				struct stack_sample *sample =
					(void *)(ring->bytes + ring->tail % RING_SIZE);

				consume(sample);
				__atomic_store_n(&ring->tail, ring->tail + sample->size,
						 __ATOMIC_RELEASE);
			}
		}
	}
}

void profile_rings_clear(void)
{
	int cpu;

	for_each_online_cpu(cpu) {
		per_cpu(profile_stack_tap, cpu).counts = (struct sample_counts){ 0 };
		for (int index = 0; index < RINGS_PER_CPU; index++)
			*ring_of(cpu, index) =
				(struct sample_ring){ .bytes = ring_of(cpu, index)->bytes };
	}
}

bool profile_rings_init(void)
{
	int cpu;

	for_each_online_cpu(cpu)
		for (int index = 0; index < RINGS_PER_CPU; index++)
			if (!(ring_of(cpu, index)->bytes = kmalloc(RING_ALLOCATION)))
				return false;
	return true;
}
