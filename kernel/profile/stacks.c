/*
 * The timers and TRACE_ME() put backtraces into their CPU's ring. The drain counts equal stacks in a
 * map, and saves each sample for the host.
 */
#include <lego/profile.h>
#include <lib/string.h>
#include <lib/text.h>

#include "stacks.h"

#define RING_BYTES KIT_OR(16 << 10, 256 << 10)
#define POOL_BYTES KIT_OR(32 << 10, 1 << 20)
#define LARGEST_STACK (sizeof(struct stack) + MAX_STACK_DEPTH * sizeof(long))

/* A ring holds more than this many of the deepest stacks. */
#define PERIODS_PER_DRAIN KIT_OR(16, 64)
#define SHORTEST_DRAIN_NS (2 * NSEC_PER_MSEC)
#define LONGEST_DRAIN_NS (64 * NSEC_PER_MSEC)

/* A record's fields are the period, the pid, and the depth with this bit. The name and frames follow. */
#define CUT_BIT 0x100
#define MORE_SLOTS(depth) (1 + DIV_ROUND_UP(depth, RING_SLOT_WORDS))

#define OPTIMER_USAGE "; usage: optimer N|all on|off, or optimer period USEC"

struct cpu_counts {
	u64 lost[NR_STACK_SOURCES];    /* its own CPU writes these, */
	u64 drained[NR_STACK_SOURCES]; /* and the drain the rest */
	u64 lost_at_sync[NR_STACK_SOURCES];
};

static PORT_DEFINE_PER_CPU(struct cpu_counts, stack_counts);
static PORT_DEFINE_PER_CPU(struct ring, stack_ring);
static PORT_DEFINE_PER_CPU(struct sample_tap, stack_tap);
DEFINE_SHARED_MAP(stacks, stack_map, struct stack_row, KIT_OR(512, 8192));

struct stack_profile profile_stacks = { .map = &stack_map };
bool profile_stacks_recording;

/* The rows' stacks, one after another. */
static char *pool;
static size_t pool_used;

/* `caller` is where a walk from here reaches the code that asked for it. */
static __always_inline void record(enum stack_source source, const port_regs_t *regs,
				   unsigned long caller)
{
	u64 words[RING_SLOT_WORDS * MORE_SLOTS(MAX_STACK_DEPTH + 1)], *more = words;
	unsigned long *frames = (unsigned long *)words + RING_SLOT_WORDS;
	struct ring *ring = port_this_cpu_ptr(&stack_ring);
	const char *name = port_task_name();
	bool cut;
	int depth = port_backtrace(regs, frames, MAX_STACK_DEPTH, &cut), own = 0;
	struct trace_record head = { .event = TRACE_FIRST_EVENT + source,
				     .thread = port_task_id() };

	while (caller && own < depth && frames[own] != caller - 1)
		own++;
	own = own < depth ? own : 0;
	more += own;
	more[0] = more[1] = more[2] = 0;
	memcpy(more, name, strnlen(name, STACK_NAME_SIZE - 1));
	depth -= own;
	head.small = depth | (cut ? CUT_BIT : 0);
	port_local_add(&ring->emitted, 1);
	if (!ring_put(ring, head.tag, source == SOURCE_TIMER ? profile_stack_consumer.period_ns : 0,
		      port_task_pid(), more, MORE_SLOTS(depth)))
		port_local_add(&port_this_cpu_ptr(&stack_counts)->lost[source], 1);
}

static void profile_take_stack(const port_regs_t *regs)
{
	record(SOURCE_TIMER, regs, 0);
}

struct sample_consumer profile_stack_consumer = { profile_take_stack, &stack_tap,
						  .period_ns = NSEC_PER_MSEC };
REGISTER_SAMPLE_CONSUMER(profile_stack_consumer);

noinline void profile_trace_me(void)
{
	unsigned int context;
	unsigned long token = port_write_begin(&context);

	if (READ_ONCE(profile_stacks_recording))
		record(SOURCE_TRACE_ME, NULL, (unsigned long)__builtin_return_address(0));
	port_write_end(token);
}

/* Frees a quarter of the pool: first the stacks whose rows were evicted, then the lightest. */
static void compact_pool(void)
{
	for (u64 lightest = 1; pool_used > POOL_BYTES / 4 * 3; lightest *= 2) {
		char *end = pool + pool_used;
		size_t size;

		pool_used = 0;
		for (char *at = pool; at < end; at += size) {
			struct stack *stack = (struct stack *)at;
			struct stack_row *row = stack->row;

			size = sizeof(*stack) + stack->depth * sizeof(long);
			if (row->stack != stack)
				continue;
			row->stack = NULL;
			if (row->head.count + row->head.inherited >= lightest) {
				row->stack = memmove(pool + pool_used, stack, size);
				pool_used += size;
			}
		}
	}
}

/* The C library's code below these keeps no frames, so no walk gets further. */
static bool starts_a_thread(const char *function)
{
	static const char *const starts[] = {
		"main",		  "_start",	      "_start_c",
		"__libc_start_*", "libc_start_main*", "start_thread",
		"start",	  "start_c11",	      "*@pthread_create.?",
		"clone",	  "clone3",	      "__clone*",
		"runtime.goexit*"
	};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (glob_match(starts[i], function))
			return true;
	return false;
}

/* Neighbouring samples share their outer frames, so the last look-up at each level is kept. */
static const struct symbol *function_at(int level, unsigned long address)
{
	static struct {
		unsigned long address;
		struct symbol function;
	} last[MAX_STACK_DEPTH];

	if (last[level].address != address || !last[level].function.name) {
		last[level].address = address;
		last[level].function = sampler_function_at(address);
		stacks_save_function(address, &last[level].function);
	}
	return &last[level].function;
}

/* Builds the stack at the end of the pool, where it stays if its row has none. */
static void count_sample(struct stack_sample *sample)
{
	int last = sample->depth - 1;
	struct stack *stack;
	u64 hash = 0;

	if (pool_used + LARGEST_STACK > POOL_BYTES)
		compact_pool();
	/* A null or wild frame pointer proves nothing in a program, so the outermost function decides. */
	if (last >= 0 && port_mapping(sample->frames[last]))
		sample->cut |= !port_code_is_outermost(sample->frames[last]) &&
			       !starts_a_thread(function_at(0, sample->frames[last])->name);
	stack = memset(pool + pool_used, 0, sizeof(*stack));
	stack->source = sample->source;
	stack->depth = sample->depth;
	stack->cut = sample->cut;
	for (int i = 0; i < STACK_NAME_SIZE && sample->thread_name[i]; i++)
		stack->thread_name[i] =
			sample->thread_name[i] == ';' ? ':' : sample->thread_name[i];
	for (int i = 0; i <= last; i++)
		stack->functions[i] = function_at(last - i, sample->frames[i])->start;
	for (const char *at = (char *)stack; at < (char *)&stack->functions[last + 1]; at += 8) {
		u64 word;

		__builtin_memcpy(&word, at, sizeof(word));
		hash = (hash ^ hash >> 29 ^ word) * 0x9e3779b97f4a7c15ULL;
	}
	stack->row = profile_map_row(&stack_map, 0, hash);
	if (!stack->row->stack) {
		stack->row->stack = stack;
		pool_used += sizeof(*stack) + stack->depth * sizeof(long);
	}
}

/* A sample's slots may come in two runs, but always in one round. */
static void read_samples(int cpu, u64 position, const struct trace_record *slots, u64 count)
{
	static struct stack_sample sample;
	static int slots_read, slots_due, pid;

	for (const struct trace_record *slot = slots; slot < slots + count; slot++) {
		if (slots_read < slots_due) {
			__builtin_memcpy((char *)&sample +
						 offsetof(struct stack_sample, thread_name) +
						 slots_read++ * RING_SLOT_WORDS * sizeof(u64),
					 (const char *)slot + sizeof(slot->ticks),
					 RING_SLOT_WORDS * sizeof(u64));
			if (slots_read < slots_due)
				continue;
			count_sample(&sample);
			stacks_save_sample(&sample, pid);
			port_per_cpu(stack_counts, cpu).drained[sample.source]++;
		} else if (slot->event >= TRACE_FIRST_EVENT) {
			sample.source =
				slot->event == TRACE_FIRST_EVENT ? SOURCE_TIMER : SOURCE_TRACE_ME;
			sample.cpu = cpu;
			sample.depth = slot->small & MAX_STACK_DEPTH;
			sample.size =
				offsetof(struct stack_sample, frames) + sample.depth * sizeof(long);
			sample.cut = slot->small & CUT_BIT;
			sample.thread = slot->thread;
			sample.period_ns = slot->values[0];
			pid = slot->values[1];
			sample.time_ns = ticks_to_ns(slot->ticks - port_boot_ticks());
			slots_read = 0;
			slots_due = MORE_SLOTS(sample.depth);
		}
	}
}

static u64 drain_period_ns(void)
{
	return clamp(PERIODS_PER_DRAIN * profile_stack_consumer.period_ns, SHORTEST_DRAIN_NS,
		     LONGEST_DRAIN_NS);
}

static u64 drain_samples(void)
{
	int cpu;

	port_for_each_cpu(cpu)
		stream_read(&stack_stream, cpu, read_samples);
	stream_flush(&stack_stream);
	return drain_period_ns();
}
DEFINE_STREAM(stack_stream, .port = PORT_STREAM_SAMPLES, .ring = &stack_ring,
	      .buffer_size = KIT_OR(4 << 10, 64 << 10), .drain = drain_samples);

struct stack_counts stacks_counts(cpuset_t cpus, enum stack_source source)
{
	struct stack_counts sum = { 0 };
	int cpu;

	for_each_cpu_in(cpu, cpus) {
		const struct cpu_counts *counts = &port_per_cpu(stack_counts, cpu);

		sum.lost += counts->lost_at_sync[source];
		sum.taken += counts->lost_at_sync[source] + counts->drained[source];
	}
	return sum;
}

void stacks_sync(void)
{
	int cpu;

	drain_samples();
	port_for_each_cpu(cpu) {
		struct cpu_counts *counts = &port_per_cpu(stack_counts, cpu);

		for (int source = 0; source < NR_STACK_SOURCES; source++)
			counts->lost_at_sync[source] = READ_ONCE(counts->lost[source]);
	}
	stacks_save_totals();
	stream_flush(&stack_stream);
}

static void select_timers(void)
{
	cpuset_t cpus = profiler_recording(stacks) ? profile_stacks.chosen_cpus : 0;

	WRITE_ONCE(profile_stacks_recording, profiler_recording(stacks));
	profile_stacks.sampled_cpus |= cpus;
	sampler_select(&profile_stack_consumer, cpus);
}

static bool in_opstart;

/* `opstart` samples only the CPUs that were chosen; `stacks on` all, if none was. */
static int enable_stacks(struct output *out)
{
	pool = pool ?: port_alloc(POOL_BYTES);
	if (!pool || !stream_allocate(&stack_stream, RING_BYTES))
		return fail(out,
			    "out of memory for stack sampling; give the node more, or fewer CPUs");
	if (!in_opstart && !profile_stacks.chosen_cpus) {
		profile_stacks.chosen_cpus = ALL_CPUS;
		select_timers();
	}
	return 0;
}

static void start_stacks(void)
{
	mutex_lock(&stack_stream.mutex);
	stream_start(&stack_stream, false, drain_period_ns());
	mutex_unlock(&stack_stream.mutex);
	select_timers();
}

static void flush_stacks(void)
{
	mutex_lock(&stack_stream.mutex);
	stream_stop(&stack_stream);
	stacks_sync();
	mutex_unlock(&stack_stream.mutex);
}

static void reset_stacks(void)
{
	int cpu;

	mutex_lock(&stack_stream.mutex);
	port_for_each_cpu(cpu)
		port_per_cpu(stack_tap, cpu).counts = (struct sample_counts){ 0 };
	pool_used = profile_stacks.sampled_cpus = profile_stacks.nr_markers = 0;
	stacks_save_reset();
	stacks_sync();
	mutex_unlock(&stack_stream.mutex);
}

static void follow_opstart(void)
{
	in_opstart = true;
	profiler_switch(&log_output, &stacks_profiler,
			profile_collecting() ? PROFILER_ON : PROFILER_OFF);
	in_opstart = false;
}

static bool add_marker(const char *text)
{
	struct marker *marker = &profile_stacks.markers[profile_stacks.nr_markers++ % MARKERS_KEPT];

	marker->time_ns = uptime_ns();
	marker->cpu = port_cpu_id();
	format(marker->text, sizeof(marker->text), "%s", text);
	mutex_lock(&stack_stream.mutex);
	stacks_save_marker(marker);
	mutex_unlock(&stack_stream.mutex);
	return true;
}
DEFINE_PROFILER(stacks, PROFILER_COUNTS(stack_counts), .enable = enable_stacks,
		.start = start_stacks, .stop = select_timers, .flush = flush_stacks,
		.reset = reset_stacks, .collecting_changed = follow_opstart,
		.wind_up = follow_opstart, .marker = add_marker);

DEFINE_SWITCH_VERB(opclear, stacks, PROFILER_RESET, "forget the stacks and markers so far");

static int optimer_verb(struct output *out, int argc, const char **argv)
{
	cpuset_t cpus = ALL_CPUS, *chosen = &profile_stacks.chosen_cpus;
	bool on = !strcmp(argv[1], "on");
	u64 cpu;

	if (!strcmp(argv[0], "period"))
		return sampler_set_period(out, NULL, argv[1], OPTIMER_USAGE);
	if (strcmp(argv[0], "all")) {
		if (!parse_number(argv[0], &cpu) || cpu >= (u64)port_nr_cpus())
			return fail(out, "this node has CPUs 0 to %d, not '%.200s'" OPTIMER_USAGE,
				    port_nr_cpus() - 1, argv[0]);
		cpus = cpuset_of(cpu);
	}
	if (!on && strcmp(argv[1], "off"))
		return fail(out, "a timer is on or off, not '%.200s'" OPTIMER_USAGE, argv[1]);
	*chosen = on ? *chosen | cpus : *chosen & ~cpus;
	if (profiler_recording(stacks))
		select_timers();
	return 0;
}
DEFINE_KPCTL_VERB(optimer, optimer_verb, 2, 2, "N|all on|off, or period USEC",
		  "choose the CPUs whose stacks are sampled");
