/* What a prefetcher is. It only predicts: prefetch.c fetches, counts, and holds it back if it wastes. */
#ifndef MANAGERS_PROCESSOR_PCACHE_PREFETCHER_H
#define MANAGERS_PROCESSOR_PCACHE_PREFETCHER_H

#include <lego/registry.h>
#include <lib/math.h>

/* Each thread has one, which starts as zeros and is its prefetcher's to use. */
struct prefetch_history {
	long words[64];
};

struct pcache_prefetcher {
	const char *name;

	/*
	 * A thread has missed on a page, or has reached the first of an earlier prediction. Writes up to
	 * `room` numbers of pages, the soonest needed first, and returns how many. Any number is safe.
	 */
	int (*predict)(void *history, long page, long *pages, int room);
};

#define DEFINE_PCACHE_PREFETCHER(name, predict, history_type)                           \
	_Static_assert(sizeof(history_type) <= sizeof(struct prefetch_history), #name); \
	static const struct pcache_prefetcher name##_prefetcher = { #name, predict };   \
	REGISTER(pcache_prefetcher, name, name##_prefetcher)

#endif
