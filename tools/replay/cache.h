/* One pcache, run on references by the kernel's own model and policies. */
#ifndef REPLAY_CACHE_H
#define REPLAY_CACHE_H

#include "stream.h"

#define MAX_OWNERS (1U << 24)

struct setting {
	u64 sets, ways;
	const char *policy; /* one of the kernel's, `optimal`, or `associative`: LRU with one set */
	const bool *is_kept_local; /* by owner; or NULL */
	u64 seed;
	bool classifies;
	u64 window_ticks; /* 0 for no line for each window of time */
	double delay;	  /* in ticks, more than the recorded run's link had */
};

/* They print lines of a name, the cache's number and more numbers. */
struct cache *cache_new(int number, const struct setting *setting, const char *path);
/* Goes as far as the chunks so far allow, and at least past the turn that is due. Gives the first that is left. */
u64 cache_run(struct cache *cache, const struct chunk *chunk, u64 due);
void cache_finish(struct cache *cache);

void print_policies(void);

#endif
