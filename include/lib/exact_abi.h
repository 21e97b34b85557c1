/*
 * What the kernel shows to the QEMU plugin in tools/exact/. The plugin sees only addresses of
 * instructions and the guest's RAM, so the image says which instructions and variables matter.
 */
#ifndef LIB_EXACT_ABI_H
#define LIB_EXACT_ABI_H

/* Marks name instructions. The first five are the simulator's, and take no simulated time. */
#define EXACT_CLOCK_STOPS 1	 /* sim_clock says when */
#define EXACT_CLOCK_STARTS 2	 /* at sim_clock, perhaps on another CPU */
#define EXACT_INTERRUPT_BEGINS 3 /* the next start is a handler's */
#define EXACT_INTERRUPT_ENDS 4	 /* and this stop is its end */
#define EXACT_NOTE 5		 /* struct exact_note has been filled in */
#define EXACT_SPIN 6		 /* a turn of a spin */

/* These read a byte, whose address is that of what they show. */
#define EXACT_FIRST_SHOWN 7
#define EXACT_MISS_BEGINS 7 /* struct exact_miss */
#define EXACT_MISS_ENDS 8
#define EXACT_LINE_FILLED 9 /* struct exact_line */
#define EXACT_LINE_READ 10  /* by the kernel, with no fault */
#define EXACT_LINE_WRITTEN 11
#define EXACT_RANGE_CHANGES 12 /* struct exact_range */
#define EXACT_COUNTS_STOP 13   /* the pcache's and the summary's */
#define EXACT_COUNTS_START 14
#define EXACT_COUNTS_RESET 15
#define EXACT_MARKER 16	      /* its text */
#define EXACT_PAGE_EVICTED 17 /* the entry that it had */
#define EXACT_THREAD_WOKEN 18 /* struct thread */
#define EXACT_SPACE_WANTED 19 /* an address space's lock, to write */
#define EXACT_SPACE_LOCKED 20
#define EXACT_SPACE_UNLOCKED 21
#define EXACT_FUTEX_WAITS 22

/* What the real entry code spends before and after an interrupt's handler. */
#define INTERRUPT_ENTRY_LENGTH 21
#define INTERRUPT_EXIT_LENGTH 17

#ifndef __ASSEMBLY__

#include <lib/types.h>

#define EXACT_MAGIC "legoprof exact "
#define EXACT_ABI_VERSION 3

struct exact_mark {
	u64 address, kind;
};

/* With the words that each kind has. */
enum exact_note_kind {
	EXACT_NOTE_WAIT,    /* the running CPU waits */
	EXACT_NOTE_IPI,	    /* it sends one */
	EXACT_NOTE_REQUEST, /* the memory node, the slot, the bytes, the time of arrival */
	EXACT_NOTE_REPLY,   /* the same */
	EXACT_NOTE_PHASE,   /* a benchmark's name, or a program's path; 0 for what lies between */
	EXACT_NOTE_PROGRAM, /* its path, its struct symbols, their number, and its bias as a code address */
	EXACT_NOTE_EXEC,  /* the running thread has a new program */
	EXACT_NOTE_PROBE, /* a function and its profile point. The plugin clears the first word */
	EXACT_NOTE_END,
	EXACT_NOTE_LONE_REQUEST, /* as a request, for one that is no part of a call in progress */
};

struct exact_note {
	u64 kind, words[4];
};

/* The first members of the pcache's structures, which managers/processor/pcache/cache.h checks. */
struct exact_miss {
	u64 space, address, code, touched, rows;
};

struct exact_line {
	u64 data, space, address, entry;
};

#define EXACT_SPACE_COLOUR 64
#define EXACT_ENTRY_DIRTY 0x40
#define EXACT_ENTRY_NODE (0xfULL << 52)

enum exact_range_kind {
	EXACT_RANGE_FREED, /* from address 0, the space goes too */
	EXACT_RANGE_CLEANED,
	EXACT_RANGE_PAGED_OUT,
	EXACT_RANGE_FORKED, /* the start is the child's space */
	EXACT_RANGE_MOVED,
};

struct exact_range {
	u64 kind, space, start, end, destination;
};

/* Addresses are virtual. The launcher finds this in the image by its magic. */
struct exact_layout {
	char magic[16];
	u64 version, address;
	u64 kernel_map, direct_map, direct_map_size, page_tables;
	u64 marks, marks_end, note;

	u64 text, text_end, symbol_count, symbols, symbol_names;
	u64 gates, gates_end, trap_arrives, deliver_interrupt, vector_stubs, switch_stacks;

	u64 inside, clock, now, khz, running, per_cpu_offset;
	u64 current_thread, cpu_node, covered_ticks; /* per CPU */

	/* Offsets of members: */
	u64 cpu_number;
	u64 thread_name, thread_name_size, thread_function, thread_user, thread_code, thread_mm,
		thread_parked, thread_exiting;
	u64 point_since, point_reset_at, point_counts;
	u64 counts_begun, counts_self, counts_cut, counts_stale, counts_ticks;
};

#endif
#endif
