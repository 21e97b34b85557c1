/*
 * What a replay's misses would take. Each costs what it does alone, and then waits for the links,
 * which write-backs in the background and other threads' misses keep busy.
 */
#ifndef REPLAY_TIMING_H
#define REPLAY_TIMING_H

#include "stream.h"

#define MAX_THREADS 512
#define MAX_NODES 8
#define WRITES_REMEMBERED 8

/* In the order of the command line. All but the first three are in ticks. */
struct machine {
	double cpus, nodes, batch; /* the last is of victims that are shot down at once */
	double alone[2][VICTIMS];  /* a miss, by whether it fetches and by its victim */
	double fault;		   /* around one that is not in a system call */
	double clear;		   /* of an accessed bit */
	double shootdown;      /* an eviction's share of a batch, for each CPU that runs a thread */
	double request, reply; /* a link's time for a message, */
	double page;	       /* and for a page in it */
	double latency;	       /* of a round trip, beside those */
};

struct miss {
	u32 page, victim;
	u64 place, victim_place;
	u32 clears;
	u64 evictions, evicted_at; /* so far; and by the page's last one, or 0 */
	bool fetches, by_call, is_of_file;
	enum victim kind;
};

struct timing {
	double delay; /* more than the recorded run's link had */
	double elapsed, by_kind[2][VICTIMS];

	struct window window;
	int threads;
	double clocks[MAX_THREADS]; /* each thread's time */
	double booked, work_per_step, work_done, cpu_time;
	struct link {
		double request_free, reply_free;
		struct {
			u32 page;
			double done;
		} writes[WRITES_REMEMBERED];
		u32 nr_writes;
	} links[MAX_NODES];
};

extern struct machine machine;

void timing_begin_window(struct timing *timing, const struct window *window);
/* At so many steps into the window. */
void timing_miss(struct timing *timing, const struct miss *miss, u64 step, bool counts);
/* Ends the window at that step, and goes on with the same threads. */
void timing_book(struct timing *timing, u64 step, bool counts);

#endif
