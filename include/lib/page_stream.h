/* processor.pages: a job's page references. Documentation/whatif.md has the format. */
#ifndef LIB_PAGE_STREAM_H
#define LIB_PAGE_STREAM_H

#include <lib/types.h>

#define PAGE_STREAM_MAGIC "LEGOPGS1"

/*
 * A page's class is its number, with its space's colour, modulo this. In a cache whose sets are a
 * multiple of it, each set has pages of one class. So a reference to the page that came last in its
 * class is a hit that changes nothing, under any policy, and is left out unless another thread has run.
 */
#define PAGE_CLASSES 16
#define RECENT_PAGES 4

/* A record's first byte. Numbers follow, seven bits to a byte, the low ones first. */
enum page_record {
	PAGE_RECENT = 0x00, /* + class * 8 + write * 4 + its place among the class's recent pages */
	PAGE_BY_NUMBER = 0x80, /* + write * 32 + the page's low five bits; then the others */
	PAGE_NEW = 0xc0,       /* the page, its place in the sets, and the bits below */
	PAGE_FREED,	       /* the page, whose number may be used again */
	PAGE_CLEANED,	       /* by a fork */
	PAGE_PAGED_OUT,
	PAGE_READ_BY_CALL, /* by the kernel, with no fault */
	PAGE_WRITTEN_BY_CALL,
	PAGE_OWNER,  /* the page, and the object that has missed on it */
	PAGE_COUNTS, /* what the pcache's counts do here: an enum page_counts */
	PAGE_END,
	PAGE_THREAD, /* whose the records are from here on, and its address space; 0 is the kernel */
	PAGE_WORK,   /* ends a turn: the ticks that the thread has run, beside its misses */
	PAGE_LOCKS,  /* it holds its address space's lock to write, for so many ticks */
	PAGE_SLEEPS,
	PAGE_WAKES, /* another, which it may have just made */
	PAGE_SLEPT, /* a thread that no other has woken, its ticks asleep, and whether any is awake */
	PAGE_EXITS, /* the thread that has made it, or 0. Its number is free, and the kernel comes next */
	PAGE_ACQUIRES, /* a lock of the program's */
	PAGE_RELEASES, /* the lock, and the thread that has held it */
	PAGE_MEETS,    /* a thread that goes on only when all the others have come this far */
	PAGE_RECORDS
};

#define PAGE_LOCK_SLOTS (1 << 16)
#define PAGE_MAX_THREADS 4096
#define PAGE_TURN_REFERENCES (1 << 15) /* at most */

#define PAGE_IS_REMOTE 1 /* a memory node has it */
#define PAGE_IS_OF_FILE 2

/* Of a miss. A recording's costs and a replay's counts are in this order. */
enum victim {
	NO_VICTIM,
	CLEAN_VICTIM,
	DIRTY_VICTIM,
	VICTIMS
};

enum page_counts {
	COUNTS_STOP,
	COUNTS_START,
	COUNTS_RESET
};

static inline void recent_pages_add(u32 recent[RECENT_PAGES], u32 page)
{
	u32 first = recent[0], second = recent[1], third = recent[2];
	bool past_first = first != page, past_second = past_first & (second != page);

	/* With no branch: which of them it is cannot be foreseen. */
	recent[0] = page;
	recent[1] = past_first ? first : second;
	recent[2] = past_second ? second : third;
	recent[3] = past_second & (third != page) ? third : recent[3];
}

#endif
