/* Writes samples to the host, each after the names that it needs. See Documentation/sampling.md. */
#include <lib/string.h>

#include "stacks.h"

#define MAGIC "LEGOSMP1"
#define LONGEST_TEXT 1024
#define WORDS(...) (const u64[]){ __VA_ARGS__ }, sizeof((const u64[]){ __VA_ARGS__ })

/* The first two are enum stack_source. */
enum record_type {
	RECORD_KERNEL = NR_STACK_SOURCES,
	RECORD_FUNCTION,
	RECORD_PROGRAM,
	RECORD_MARKER,
	RECORD_TOTALS,
	RECORD_RESET,
	RECORD_THREAD
};

struct record_head {
	u16 type, size;
	u32 small;
};

/* By address. One that loses its row is only saved again. */
DEFINE_SHARED_MAP(stacks, saved_functions, struct map_row, KIT_OR(256, 4096));
static bool begun;

static void *append(size_t size)
{
	void *room = stream_reserve(&stack_stream, size);

	stack_stream.used += size;
	return room;
}

static void put(enum record_type type, u32 small, const u64 *words, size_t words_size,
		const char *text)
{
	size_t length = strnlen(text, LONGEST_TEXT);
	size_t size = sizeof(struct record_head) + words_size + ALIGN(length, 8);
	struct record_head *head = memset(append(size), 0, size);

	*head = (struct record_head){ type, size, small };
	if (words)
		memcpy(head + 1, words, words_size);
	memcpy((char *)(head + 1) + words_size, text, length);
}

/* A node that collects nothing sends nothing. */
static void begin(void)
{
	struct symbol text;

	if (begun)
		return;
	begun = true;
	text = port_kernel_text();
	memcpy(append(strlen(MAGIC)), MAGIC, strlen(MAGIC));
	put(RECORD_KERNEL, port_counts_instructions(), WORDS(text.start, text.start + text.size),
	    "");
}

void stacks_save_function(unsigned long address, const struct symbol *function)
{
	static unsigned int saved_mapping;
	unsigned int mapping = port_mapping(address);
	struct map_row *row = profile_map_row(&saved_functions, 0, function->start);

	begin();
	if (mapping && mapping != saved_mapping) {
		saved_mapping = mapping;
		put(RECORD_PROGRAM, mapping, NULL, 0, port_mapping_path(mapping));
	}
	if ((function->size || (mapping && function->start)) && row->count == 1)
		put(RECORD_FUNCTION, 0, WORDS(function->start, function->size), function->name);
}

void stacks_save_sample(const struct stack_sample *sample, u32 pid)
{
	static u32 saved_threads[KIT_OR(1, 256)];
	u32 *saved = &saved_threads[sample->thread % ARRAY_SIZE(saved_threads)];

	begin();
	if (pid && *saved != sample->thread)
		put(RECORD_THREAD, *saved = sample->thread, WORDS(pid), "");
	memcpy(append(sample->size), sample, sample->size);
}

void stacks_save_marker(const struct marker *marker)
{
	begin();
	put(RECORD_MARKER, marker->cpu, WORDS(marker->time_ns), marker->text);
}

void stacks_save_totals(void)
{
	struct sample_counts counts = sampler_counts(&profile_stack_consumer, ALL_CPUS);
	struct stack_counts timer = stacks_counts(ALL_CPUS, SOURCE_TIMER);
	struct stack_counts trace_me = stacks_counts(ALL_CPUS, SOURCE_TRACE_ME);

	if (begun)
		put(RECORD_TOTALS, 0,
		    WORDS(timer.taken, timer.lost, trace_me.taken, trace_me.lost, counts.idle,
			  counts.missed, profile_stacks.sampled_cpus & ~sampler_nmi_cpus()),
		    "");
}

void stacks_save_reset(void)
{
	if (begun)
		put(RECORD_RESET, 0, NULL, 0, "");
}
