/* One pcache, run on a file of references by the kernel's own model and policies. */
#ifndef REPLAY_CACHE_H
#define REPLAY_CACHE_H

#include "stream.h"

#define MAX_OWNERS (1U << 24)

struct setting {
	u64 sets, ways;
	const char *policy; /* one of the kernel's, `optimal`, or `associative`: LRU with one set */
	const bool *is_kept_local; /* by owner; or NULL */
	bool classifies;
	u64 window_ticks; /* 0 for no line for each window of time */
};

/* Prints lines of a name and numbers. */
void replay(const char *path, const struct setting *setting);
void print_policies(void);

#endif
