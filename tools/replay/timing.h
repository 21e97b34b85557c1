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
	double ipi, invlpg;    /* a shootdown takes these for each other CPU, and for each page */
	double request, reply; /* a link's time for a message, */
	double page;	       /* and for a page in it */
	double latency;	       /* of a round trip, beside those */
};

struct miss {
	u32 page,
		written; /* the second is what it writes back, if its victim is said to be dirty */
	u64 place, written_place;
	u32 clears, shot_down;
	bool fetches, by_call;
	enum victim kind;
};

struct timing {
	double delay; /* more than the recorded run's link had */
	double elapsed, by_kind[2][VICTIMS];

	int threads, nr_clocks;
	double clocks[MAX_THREADS];
	double *lane; /* the running lane's clock; NULL if each miss goes to the earliest */
	double booked, work_per_reference, cpu_time;
	u64 references; /* whose work is in no clock yet */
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
/* With a clock for each of so many lanes; with 0, for each active thread. */
void timing_begin_stretch(struct timing *timing, int nr_lanes);
void timing_end_stretch(struct timing *timing, bool counts);

/* Moves the running clock on by the work of `references`, and gives it. */
double *timing_work(struct timing *timing);
/* Gives the time at which the page is there. */
double timing_miss(struct timing *timing, const struct miss *miss, bool counts);

static inline bool timing_is_parallel(const struct timing *timing)
{
	return timing->threads > 1 && machine.cpus > 1;
}

#endif
