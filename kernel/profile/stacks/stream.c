/* Sends samples to the host, each after the names that it needs. See Documentation/sampling.md. */
#include <lego/drivers/virtio_port.h>
#include <lego/panic.h>
#include <lego/symbols.h>
#include <lego/user.h>
#include <lib/string.h>

#include "stacks.h"

#define MAGIC "LEGOSMP1"
#define BUFFER_SIZE (64 * 1024)
#define LONGEST_TEXT 1024
#define REMEMBERED_FUNCTIONS 4096
#define MAX_PROBES 8

/* The first two are enum stack_source. */
enum record_type {
	RECORD_KERNEL = NR_STACK_SOURCES,
	RECORD_FUNCTION,
	RECORD_PROGRAM,
	RECORD_MARKER,
	RECORD_TOTALS,
	RECORD_RESET
};

struct record_head {
	u16 type, size;
	u32 small;
};

static char buffer[BUFFER_SIZE] __aligned(8);
static size_t used;
static bool begun, broken;

/* A name that has been forgotten is only sent again. */
static unsigned long sent_functions[REMEMBERED_FUNCTIONS];
static unsigned int sent_program;

void profile_stream_flush(void)
{
	/* A write sleeps until the host has taken it, which a panic cannot. */
	if (used && virtio_port_present(PORT_SAMPLES) && !broken && !panic_in_progress())
		broken = virtio_port_write(PORT_SAMPLES, buffer, used);
	used = 0;
}

bool profile_stream_broken(void)
{
	return broken;
}

static void *reserve(size_t size)
{
	if (used + size > BUFFER_SIZE)
		profile_stream_flush();
	used += size;
	return buffer + used - size;
}

#define WORDS(...) (const u64[]){ __VA_ARGS__ }, sizeof((const u64[]){ __VA_ARGS__ })

static void put(enum record_type type, u32 small, const u64 *words, size_t words_size,
		const char *text)
{
	size_t length = min(strlen(text), (size_t)LONGEST_TEXT);
	size_t size = sizeof(struct record_head) + words_size + ALIGN(length, 8);
	struct record_head *head = memset(reserve(size), 0, size);

	*head = (struct record_head){ type, size, small };
	memcpy(head + 1, words, words_size);
	memcpy((char *)(head + 1) + words_size, text, length);
}

/* A node that collects nothing sends nothing. */
static void begin(void)
{
	if (begun)
		return;
	begun = true;
	memcpy(reserve(strlen(MAGIC)), MAGIC, strlen(MAGIC));
	put(RECORD_KERNEL, clock_counts_instructions(), WORDS((u64)_text, (u64)_etext), "");
}

/* The function's entry, else a free one, else one to forget. */
static void *probe_sent(void *table, u64 start)
{
	u32 home = start * 0x9e3779b97f4a7c15ULL >> 32;
	unsigned long *sent = NULL;

	for (u32 probe = 0; probe < MAX_PROBES; probe++) {
		sent = (unsigned long *)table + (home + probe) % REMEMBERED_FUNCTIONS;
		if (*sent == start || !*sent)
			break;
	}
	return sent;
}

static void introduce(unsigned long address, const struct symbol *function)
{
	unsigned long *sent = sim_probe(probe_sent, sent_functions, function->start);

	if (is_user_code_address(address) && address >> PROGRAM_SHIFT != sent_program) {
		sent_program = address >> PROGRAM_SHIFT;
		put(RECORD_PROGRAM, sent_program, NULL, 0, user_program_path(sent_program) ?: "");
	}
	if (function->size && *sent != function->start) {
		*sent = function->start;
		put(RECORD_FUNCTION, 0, WORDS(function->start, function->size), function->name);
	}
}

void profile_stream_sample(const struct stack_sample *sample, const struct symbol *functions)
{
	begin();
	for (int i = 0; i < sample->depth; i++)
		introduce(sample->frames[i], &functions[i]);
	memcpy(reserve(sample->size), sample, sample->size);
}

void profile_stream_marker(const struct marker *marker)
{
	begin();
	put(RECORD_MARKER, marker->cpu, WORDS(marker->time_ns), marker->text);
}

void profile_stream_totals(const struct stack_totals *totals, const struct sample_counts *counts,
			   u64 blind_cpus)
{
	const struct stack_counts *timer = &totals->of[SOURCE_TIMER];
	const struct stack_counts *trace_me = &totals->of[SOURCE_TRACE_ME];

	if (timer->taken || trace_me->taken)
		begin();
	if (begun)
		put(RECORD_TOTALS, 0,
		    WORDS(timer->taken, timer->lost, trace_me->taken, trace_me->lost, counts->idle,
			  counts->missed, blind_cpus),
		    "");
}

void profile_stream_reset(void)
{
	if (begun)
		put(RECORD_RESET, 0, NULL, 0, "");
}
