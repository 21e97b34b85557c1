/*
 * A thread that misses falls behind the others, so another cache gives another order. A stretch of a
 * chunk is therefore split into lanes, one for each thread, which a replay moves on by their clocks.
 * It ends with its window, or where pages are taken away or the counts change.
 */
#ifndef REPLAY_LANES_H
#define REPLAY_LANES_H

#include "stream.h"

#define MAX_LANES 64
#define NO_TURN 0

/* Steps of one thread, with no other's between them. */
struct turn {
	u32 step, end;
	u32 reference; /* how many came before it in the file */
	u32 next;      /* of its lane */
};

struct stretch {
	const struct event *events, *events_end; /* the first begins it */
	int nr_lanes;				 /* further threads share the last */
	u32 first_turns[MAX_LANES];
	struct turn *turns; /* in the recorded order, from 1 on */
	u32 nr_turns;
	u64 thread, nr_references; /* at its end */
};

/* Goes on to the chunk's next stretch; to its first after giving false. All zeros is the start. */
bool stretch_next(struct stretch *stretch, const struct stream *chunk);

#endif
