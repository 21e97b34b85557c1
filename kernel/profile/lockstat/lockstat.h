/* The lock profiler's tables: record.c writes them, and snapshot.c merges them for the reports. */
#ifndef PROFILE_LOCKSTAT_H
#define PROFILE_LOCKSTAT_H

#include <lego/mutex.h>
#include <lego/report.h>

#define LOCKSTAT_FRAMES 12
#define LOCKSTAT_NESTING 16

enum lockstat_mode {
	LOCKSTAT_OFF,
	LOCKSTAT_FULL,
	LOCKSTAT_CONTENTION
};

/* Rows by lock and by thread have only `wait`. */
enum lockstat_view {
	BY_BACKTRACE,
	BY_LOCK,
	BY_THREAD,
	NR_LOCKSTAT_VIEWS
};

struct lockstat_figures {
	u64 count, total, min, max;
};

struct lockstat_row {
	/* Fixed once the key is there: */
	u64 key; /* 0 in a free row */
	u64 first_seen;
	unsigned long lock;
	enum lock_type type;
	int thread_id; /* 0 for interrupt handlers */
	union {
		s32 frames[LOCKSTAT_FRAMES]; /* sign-extended; innermost first, then zeros */
		char thread_name[THREAD_NAME_SIZE];
	};

	bool cut;     /* the backtrace goes on beyond its frames */
	bool several; /* the backtrace took other locks too */
	u64 uncontended, tries, sleeps, rpc_holds;
	struct lockstat_figures hold, wait, spins;
	struct lockstat_figures blocking; /* how long others waited, for each hold where any did */
} __aligned(CACHE_LINE);

struct lockstat_table {
	struct lockstat_row *rows;
	u64 mask; /* the number of rows, less one */
	u64 lost;
};

/*
 * A CPU has one of these for threads and one for interrupt handlers. With preemption off each has
 * a single writer, so recording needs no lock and leaves interrupts on.
 */
struct lockstat_context {
	struct lockstat_table tables[NR_LOCKSTAT_VIEWS];
	u64 untimed;
	struct lockstat_held {
		void *lock;
		struct lock_hold hold;
	} held[LOCKSTAT_NESTING];
	unsigned long depth;
};

#define NR_LOCKSTAT_CONTEXTS 2
DECLARE_PER_CPU(struct lockstat_context[NR_LOCKSTAT_CONTEXTS], lockstat_contexts);

#define for_each_lockstat_context(context, cpu)                 \
	for_each_online_cpu(cpu)                                \
		for (context = per_cpu(lockstat_contexts, cpu); \
		     context < per_cpu(lockstat_contexts, cpu) + NR_LOCKSTAT_CONTEXTS; context++)

/* From a kpctl verb. Once it returns, nothing that the previous mode began is still running. */
void lockstat_record(enum lockstat_mode mode);

/* Guards the tables against being allocated or cleared, and the two variables below. */
extern struct mutex lockstat_mutex;
extern enum lockstat_mode lockstat_mode;
extern unsigned int lockstat_modes_used; /* a bit for each, since the last reset */

/* All CPUs' rows, merged, by falling count of waits. Waits are in ns; holds stay in ticks. */
struct lockstat_snapshot {
	struct lockstat_merged {
		struct lockstat_row *rows;
		size_t count;
		u64 lost;
	} views[NR_LOCKSTAT_VIEWS];
	u64 untimed;
	unsigned int modes_used;
};

int lockstat_snapshot_take(struct output *out, struct lockstat_snapshot *snapshot);
void lockstat_snapshot_free(struct lockstat_snapshot *snapshot);
void lockstat_copy_row(struct lockstat_row *copy, const struct lockstat_row *row);
void lockstat_merge_row(struct lockstat_row *sum, const struct lockstat_row *row);

/* The notes on the mode and on losses that close both reports. */
void lockstat_note_limits(struct report *report, const struct lockstat_snapshot *snapshot);
bool lockstat_has_news(void);

#define LOCKSTAT_NAME_SIZE 160

extern const char *const lockstat_type_names[NR_LOCK_TYPES];

/* "name+0xoffset" for a return address. */
void lockstat_name_frame(char *name, unsigned long address);

/* The variable that holds a lock, or "-" if it was allocated. */
void lockstat_name_lock(char *name, unsigned long lock);

/* A bit for each frame that is a lock's, the scheduler's or a marked wrapper's. */
unsigned int lockstat_lock_frames(const struct lockstat_row *row);

#endif
