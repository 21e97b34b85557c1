/* Reads a file of page references, a chunk at a time. Nothing in it is trusted. */
#ifndef REPLAY_STREAM_H
#define REPLAY_STREAM_H

#include <stdio.h>
#include <sys/types.h>

#include <lib/page_stream.h>

#define MAX_PAGES (1U << 25)
#define MAX_SPACES (1U << 20)
#define CHUNK_STEPS (2 * PAGE_TURN_REFERENCES)
#define CHUNK_TURNS 2048
#define MOST_CHUNKS 512 /* at once, which limits how far threads can drift apart */
#define MAX_LANES (PAGE_MAX_THREADS + (MOST_CHUNKS + 1) * CHUNK_TURNS)

/* A step is a reference: its page and these bits. */
#define STEP_WRITES 1
#define STEP_BY_CALL 2
#define STEP_PAGE_SHIFT 2

/* Each thread has a lane. */
#define KERNEL_LANE 1
#define ALL_LANES U32_MAX

/* Steps of one thread and the work among them; or, with none, something else that it does. */
struct turn {
	const u32 *steps;
	struct turn *next;	 /* of its lane, once that has been read */
	u64 serial;		 /* in the file, from 1 */
	u64 number;		 /* ticks, a page or a lock */
	u32 nr_steps, reference; /* the second is how many came before it in the file */
	u32 lane, space;
	u32 awaits; /* the lane, if any, that must first be past this place in the file */
	enum page_record kind : 8; /* PAGE_WAKES is in the woken lane; PAGE_MEETS only awaits */
	bool is_first, may_end_early;
};

/* A PAGE_NEW or a PAGE_OWNER, which hold from the start of their chunk. */
struct page_fact {
	enum page_record kind : 8;
	u8 bits;
	u32 page;
	u64 number; /* its place, or its owner */
};

/* No number of a page or of a lane is used again before the chunk that ends it is dropped. */
struct chunk {
	struct chunk *next;
	u32 nr_steps, nr_turns, nr_facts;
	u64 last_serial;
	bool ends_with_counts;
	enum page_counts counts;
	struct turn turns[CHUNK_TURNS];
	u32 steps[CHUNK_STEPS];
	struct page_fact facts[CHUNK_STEPS];
};

struct numbers {
	u32 last, nr_free, *free;
};

struct stream {
	struct chunk *oldest, *newest, *spare;
	int nr_chunks;

	FILE *file; /* NULL at its end */
	pid_t unpacker;
	const char *path;
	u32 recent[PAGE_CLASSES][RECENT_PAGES];
	struct numbers page_numbers, lane_numbers;

	/* By the file's numbers: */
	struct known_page {
		u32 number : 28, class : 4; /* the first is 0 if it does not exist */
		u32 user;		    /* a lane; ALL_LANES for several */
	} * pages;
	struct known_thread {
		u32 lane, space;
		u64 last_serial;
		struct turn *last; /* valid while its chunk is */
	} threads[PAGE_MAX_THREADS], *thread;

	u64 serial, dropped_serial;
	u32 nr_references;
	struct turn *waking; /* if the thread has done nothing else since */
};

__noreturn __printf(1, 2) void die(const char *fmt, ...);
/* Zeroed, and given memory only where it is touched. */
void *reserve(size_t size);

struct stream *stream_open(const char *path);
/* Gives the next chunk; NULL at the end. */
const struct chunk *stream_read(struct stream *stream);
/* Drops the chunks that have no turn from this one on. */
void stream_drop_before(struct stream *stream, u64 serial);
/* In the file's order. */
void stream_each_turn(const char *path, void (*visit)(const struct turn *turn));

#endif
