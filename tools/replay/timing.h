/*
 * What a replay's misses would take. Each costs what it does alone, and then waits for the links,
 * which write-backs in the background and other threads' misses keep busy.
 */
#ifndef REPLAY_TIMING_H
#define REPLAY_TIMING_H

#include "../../managers/processor/pcache/model.h"
#include "lanes.h"

#define MAX_NODES 8

/* In the order of the command line. All but the first three are in ticks. */
struct machine {
	double cpus, nodes, batch; /* the last is of victims that are shot down at once */
	double alone[2][VICTIMS];  /* a miss, by whether it fetches and by its victim */
	double fault;		   /* around one that is not in a system call */
	double clear;		   /* of an accessed bit */
	double ipi_send, ipi_deliver, invlpg;
	double request, reply; /* a link's time for a message, */
	double page;	       /* and for a page in it */
	double latency;	       /* of a round trip, beside those */
	double slice;	       /* of a thread, while another waits for its CPU */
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
	double by_kind[2][VICTIMS];

	/* Until when each address space's lock is held to read and to write, and queued for. */
	struct space_lock {
		double read, written, queued;
	} * spaces;
	struct link {
		double request_free, reply_free;
		struct {
			u32 page;
			double done;
		} writes[PCACHE_MAX_WRITES];
		u32 nr_writes;
	} links[MAX_NODES];
};

extern struct machine machine;

static inline double woken_at(double time)
{
	return time + machine.ipi_send + machine.ipi_deliver;
}

/* These are of the running lane, and move its clock on. The first gives when the page is there. */
double timing_miss(struct timing *timing, const struct miss *miss, bool counts);
void timing_share_miss(struct timing *timing, double ready_at);
/* If so, it must try again at its new time. */
bool timing_waits_for_writer(struct timing *timing);
void timing_lock_space(struct timing *timing, double ticks);

/* Whether another CPU has its address space. */
bool timing_is_parallel(void);

#endif
