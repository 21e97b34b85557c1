/*
 * A thread that misses falls behind the others, so another cache gives another order. Each thread
 * therefore has a lane, which a replay moves on by its own clock while it has one of the CPUs.
 */
#ifndef REPLAY_LANES_H
#define REPLAY_LANES_H

#include <lib/list.h>

#include "stream.h"

struct lane {
	const struct turn *turn; /* NULL until more is read */
	u32 nr_done;		 /* of its steps */
	u32 reference, space, resumes;
	double clock;
	double waits_from, waits_until; /* for its last fetch */
	double slept_at, slice_ends;
	bool has_cpu, gave_way, is_awake, is_in_miss;
	bool is_blocked; /* by another lane */
	bool is_idle;	 /* it has no turn, and the others go on without it */

	struct list_head node; /* among the active, the queued, or another's waiters */
	struct list_head unfinished, dozing, waiters, lock_waiters;
};

struct lanes {
	struct lane *all, *running;
	struct lane **holders;	 /* by lock */
	struct list_head active; /* their clocks say when they go on */
	struct list_head queued; /* for a CPU */
	struct list_head idle, dozing;
	struct list_head unfinished; /* with a turn */
	int nr_on_cpus, nr_preempting;
	double rival;	    /* the earliest clock but the running lane's */
	double now, latest; /* the second is of a reference */
	double quantum;	    /* by how much its hits may run ahead of that */
	u64 random;
	bool runs_only_hits;
};

extern struct lanes *lanes; /* of the cache that runs */

/* Each seed gives another of the orders that the simulated machine could. */
void lanes_init(struct lanes *new, u64 seed);
/* Lets the other lanes catch up with the running one, as far as they need no miss for it. */
void lanes_run_hits(void);
/* As cache_run(). */
u64 lanes_run(const struct chunk *chunk, u64 due);

#endif
