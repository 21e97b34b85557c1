/*
 * Stack sampling. record.c puts backtraces into rings on each CPU. A thread in collect.c empties
 * those into merge.c's table, which report.c prints, and into stream.c's file on the host.
 */
#ifndef KERNEL_PROFILE_STACKS_H
#define KERNEL_PROFILE_STACKS_H

#include <lego/kpctl.h>
#include <lego/mutex.h>
#include <lego/sched.h>

#include <lego/profile/sampler.h>

#define MAX_STACK_DEPTH 127
#define MARKERS_KEPT 64

enum stack_source {
	SOURCE_TIMER,
	SOURCE_TRACE_ME,
	NR_STACK_SOURCES
};

/* As it is in a ring, and in the file; Documentation/sampling.md describes that. */
struct stack_sample {
	u16 source, size;
	u16 cpu;
	u8 depth;
	bool cut;
	u32 thread;
	u32 period_ns;
	u64 time; /* ticks; in the file, ns since boot */
	char thread_name[THREAD_NAME_SIZE];

	/* Innermost first. A caller's address is the last byte of its call instruction. */
	unsigned long frames[];
};

struct stack_counts {
	u64 taken, lost;
};

struct stack_totals {
	struct stack_counts of[NR_STACK_SOURCES];
};

struct stack_key {
	u8 source, depth;
	bool cut;
	u8 unused[5];
	char thread_name[THREAD_NAME_SIZE];
	unsigned long functions[];
};

/* Samples with the same source, thread name and functions. */
struct merged_stack {
	u64 count;
	struct stack_key *key;
};

struct marker {
	u64 time_ns;
	int cpu;
	char text[MARKER_MAX + 1];
};

/* All that has been collected since the last reset. */
struct stack_profile {
	struct mutex mutex; /* guards the rest, the rings' reading ends, merge.c and stream.c */
	cpuset_t sampled_cpus;
	struct stack_totals cpus[MAX_CPU_IDS], all; /* as of profile_stacks_settle() */
	u64 merged[NR_STACK_SOURCES], unmerged[NR_STACK_SOURCES];
	u64 nr_markers;
	struct marker markers[MARKERS_KEPT]; /* the latest */
};

extern struct stack_profile profile_stacks;
extern struct sample_consumer profile_stack_consumer;

/* control.c */
cpuset_t profile_stacks_chosen_cpus(void);

/* collect.c. Starts or stops the recording, as opstart, pause and optimer have it now. */
void profile_stacks_update(void);

/* With the mutex held: brings the profile and the file up to date. */
void profile_stacks_settle(void);

/* record.c. Draining with `totals` also gives each CPU's counts of exactly the samples so far. */
bool profile_rings_init(void);
void profile_rings_drain(void (*consume)(struct stack_sample *sample), struct stack_totals *totals);

/* Only while nothing is recorded. */
void profile_rings_clear(void);

/* merge.c. Adding fails when the table is full. */
bool profile_merge_init(void);
bool profile_merge_add(const struct stack_sample *sample, const struct symbol *functions);
void profile_merge_clear(void);

/* One source's stacks, most frequent first, or NULL if out of memory. kfree it. */
struct merged_stack *profile_merge_rank(enum stack_source source, u32 *count);

/* stream.c. Without a port to the host these do nothing. */
void profile_stream_sample(const struct stack_sample *sample, const struct symbol *functions);
void profile_stream_marker(const struct marker *marker);
void profile_stream_totals(const struct stack_totals *totals, const struct sample_counts *counts,
			   u64 blind_cpus);
void profile_stream_reset(void);
void profile_stream_flush(void);
bool profile_stream_broken(void);

#endif
