/* Reads a file of page references. Nothing in it is trusted. */
#ifndef REPLAY_STREAM_H
#define REPLAY_STREAM_H

#include <stdio.h>

#include <lib/page_stream.h>

#define MAX_PAGES (1U << 25)

struct event {
	enum page_record kind; /* any reference is PAGE_RECENT */
	u32 page;
	bool write, by_call, is_remote;
	u64 number; /* a new page's place, an owner, or ticks */
};

struct stream {
	FILE *file;
	const char *path;
	u32 recent[PAGE_CLASSES][RECENT_PAGES];
	u8 *classes; /* by page: its class and 1, or 0 if it does not exist */
};

__noreturn __printf(1, 2) void die(const char *fmt, ...);
/* Zeroed, and given memory only where it is touched. */
void *reserve(size_t size);

void stream_open(struct stream *stream, const char *path);
/* False at the end, where the file's text begins. */
bool stream_next(struct stream *stream, struct event *event);

/* For each reference, the index of the next to its page that could hit; or NEVER. */
#define NEVER U32_MAX
#define MAX_FORESEEN 500000000U
u32 *next_references(const char *path);

#endif
