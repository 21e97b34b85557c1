/* Reads a file of page references, a chunk at a time. Nothing in it is trusted. */
#ifndef REPLAY_STREAM_H
#define REPLAY_STREAM_H

#include <stdio.h>
#include <sys/types.h>

#include <lib/page_stream.h>

#define MAX_PAGES (1U << 25)
#define MOST_STEPS (1 << 26) /* in a chunk */

/* A step is a reference: its page and these bits. With page 0, it stands for the chunk's next event. */
#define STEP_WRITES 1
#define STEP_BY_CALL 2
#define STEP_PAGE_SHIFT 2

/* A stretch of the recorded run. */
struct window {
	u64 ticks, miss_ticks, threads;
	u64 references;
};

struct event {
	enum page_record
		kind; /* PAGE_TIME comes before its window's steps, and has its first thread */
	u32 step;     /* its own, in the chunk */
	u32 page;
	u8 bits;    /* of a new page */
	u64 number; /* a new page's place, an owner, a thread, or an enum page_counts */
	struct window window;
};

struct stream {
	/* Whole windows: */
	u32 *steps, nr_steps;
	struct event *events, *events_end;
	u64 thread; /* that ran last */

	FILE *file;
	pid_t unpacker;
	const char *path;
	u32 recent[PAGE_CLASSES][RECENT_PAGES];
	u8 *classes; /* by page: its class and 1, or 0 if it does not exist */
};

__noreturn __printf(1, 2) void die(const char *fmt, ...);
/* Zeroed, and given memory only where it is touched. */
void *reserve(size_t size);

void stream_open(struct stream *stream, const char *path);
/* Reads the next chunk. False at the end. */
bool stream_read(struct stream *stream);

/* For each reference, the index of the next to its page that could hit; or NEVER. */
#define NEVER U32_MAX
#define MAX_FORESEEN 500000000U
u32 *next_references(const char *path);

#endif
