/*
 * Evicts the line that was evicted least often lately: a page that keeps coming back is needed.
 * Slow on purpose. Documentation/tutorial.md finds out why, and its patch must apply here.
 */
#include "cache.h"

#define HISTORY 4096

static unsigned long history[HISTORY]; /* the latest victims */
static u64 next;
static DEFINE_SPINLOCK(history_lock);

static noinline u64 times_evicted(unsigned long address)
{
	u64 times = 0;

	spin_lock(&history_lock);
	for (int i = 0; i < HISTORY; i++)
		times += history[i] == address;
	spin_unlock(&history_lock);
	return times;
}

static noinline void remember_victim(unsigned long address)
{
	spin_lock(&history_lock);
	history[next] = address;
	next = (next + 1) % HISTORY;
	spin_unlock(&history_lock);
}

static int choose_by_history(struct pcache_set *set, u64 candidates)
{
	int way, victim = 0;
	u64 fewest = U64_MAX;

	for_each_set_bit(way, candidates) {
		const struct pcache_line *line = &set->lines[way];
		u64 times = times_evicted(line->address);

		if (times < fewest ||
		    (times == fewest && line->filled_at < set->lines[victim].filled_at)) {
			fewest = times;
			victim = way;
		}
	}
	remember_victim(set->lines[victim].address);
	return victim;
}
DEFINE_PCACHE_POLICY(history, choose_by_history);
