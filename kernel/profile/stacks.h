/* Stack sampling: stacks.c records and counts, stacks_file.c saves, and stacks_report.c prints. */
#ifndef KERNEL_PROFILE_STACKS_H
#define KERNEL_PROFILE_STACKS_H

#include <lego/kpctl.h>
#include <lego/profile/map.h>
#include <lego/profile/sampler.h>
#include <lego/profile/stream.h>

#define MAX_STACK_DEPTH KIT_OR(63, 127) /* a mask too */
#define MARKERS_KEPT KIT_OR(8, 64)
#define STACK_NAME_SIZE 24

enum stack_source {
	SOURCE_TIMER,
	SOURCE_TRACE_ME,
	NR_STACK_SOURCES
};

/* As it is in the file; Documentation/sampling.md describes that. */
struct stack_sample {
	u16 source, size;
	u16 cpu;
	u8 depth;
	bool cut;
	u32 thread;
	u32 period_ns;
	u64 time_ns;
	char thread_name[STACK_NAME_SIZE];
	/* Innermost first. A caller's address is the last byte of its call instruction. */
	unsigned long frames[MAX_STACK_DEPTH + RING_SLOT_WORDS];
};

/* Counts the samples with one source, thread name and chain of functions. */
struct stack_row {
	struct map_row head;
	struct stack *stack; /* NULL if that had to make room for heavier ones */
};

struct stack {
	struct stack_row *row;
	u8 source, depth;
	bool cut;
	char thread_name[STACK_NAME_SIZE];
	unsigned long functions[];
};

struct stack_counts {
	u64 taken, lost; /* the lost found the ring full */
};

struct marker {
	u64 time_ns;
	int cpu;
	char text[MARKER_MAX + 1];
};

/* All that follows needs profile_control_mutex, and the functions the stream's mutex too. */
extern struct stack_profile {
	cpuset_t chosen_cpus, sampled_cpus;
	struct profile_map *map;
	u64 nr_markers;
	struct marker markers[MARKERS_KEPT]; /* the latest */
} profile_stacks;

extern struct stream stack_stream;
extern struct sample_consumer profile_stack_consumer;

/* Brings the table and the file up to date. The counts are as of then. */
void stacks_sync(void);
struct stack_counts stacks_counts(cpuset_t cpus, enum stack_source source);

/* A function that the sample file already has is not saved again. */
void stacks_save_function(unsigned long address, const struct symbol *function);
void stacks_save_sample(const struct stack_sample *sample, u32 pid);
void stacks_save_marker(const struct marker *marker);
void stacks_save_totals(void);
void stacks_save_reset(void);

#endif
