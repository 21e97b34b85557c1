/* What cache.c and lanes.c share. */
#ifndef REPLAY_STATE_H
#define REPLAY_STATE_H

#include "../../managers/processor/pcache/model.h"
#include "cache.h"
#include "timing.h"
#include "victims.h"

#define PLACES_SHOWN 32

struct page {
	u64 place;
	double ready_at;
	u32 line; /* its index, and 1 */
	u32 next_use, window;
	u32 newer, older; /* in a ring by last use, whose head is page 0 */
	u32 lane;	  /* that used it last */
	bool is_victim, is_in_ring, is_remote, is_of_file, is_dirty, is_used, was_seen,
		is_kept_local;
};

struct counts {
	u64 kinds[2][VICTIMS], faults, other_write_backs, cold, capacity, conflict;
};

struct cache {
	int number;
	struct setting setting;
	struct pcache model;
	char *policy_state;
	struct page *pages;
	u8 *quiet; /* by page, a bit for reads and one for writes: they would change nothing */
	struct pcache_line *lines;
	u32 *page_in_line;
	const u32 *next_uses;
	u64 ring_count;
	u32 clears, batch;
	struct victims stale, unwritten;

	struct counts counted, uncounted;
	bool is_stopped;
	double elapsed, counted_at, all_ready_at;
	struct timing timing;
	struct lanes lanes;

	/* Of a window that is printed. `places` has where every `stride`th miss fell. */
	u32 window;
	double window_began;
	u64 window_misses, window_pages;
	u64 places[PLACES_SHOWN], stride;
};

extern struct cache *cache; /* the one that runs */

static inline bool has_line(const struct page *page)
{
	return page->is_kept_local ? page->was_seen : pcache.policy ? page->line : page->is_in_ring;
}

static inline bool is_on_its_way(const struct page *page)
{
	return page->ready_at > lanes->running->clock;
}

static inline bool cache_hits(const struct page *page)
{
	return has_line(page) && !is_on_its_way(page);
}

/* By the running lane. */
void cache_refer(struct page *page, u32 step);
void cache_change(struct page *page, enum page_record kind);

#endif
