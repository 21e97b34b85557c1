/*
 * As in the kernel, a page that other CPUs may reach waits for a batch of shootdowns, and a miss can
 * take it back until then. The batch's dirty pages are written by the misses that follow, one by each.
 */
#ifndef REPLAY_VICTIMS_H
#define REPLAY_VICTIMS_H

#include <string.h>

#include "../../managers/processor/pcache/model.h"

/* Pages, the oldest first. A miss adds at most one page to two such lists, and takes one from the second. */
struct victims {
	u32 count, pages[2 * PCACHE_MAX_BATCH];
};

static inline void victims_add(struct victims *list, u32 page)
{
	list->pages[list->count++] = page;
}

/* Returns whether it was there. */
static inline bool victims_remove(struct victims *list, u32 page)
{
	for (u32 *at = list->pages, *end = at + list->count; at < end; at++)
		if (*at == page) {
			memmove(at, at + 1, (end - at - 1) * sizeof(*at));
			list->count--;
			return true;
		}
	return false;
}

#endif
