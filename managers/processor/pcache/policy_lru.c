/* Approximates LRU with a clock: a line that was used since the hand last passed is spared. */
#include "model.h"

static int choose_unused(struct pcache_set *set, u64 candidates)
{
	/* Other CPUs can use lines again behind the hand, so the second round takes what it meets. */
	for (u64 steps = 0;; steps++) {
		int way = set->hand;

		set->hand = set->hand + 1 < pcache.ways ? set->hand + 1 : 0;
		if (candidates >> way & 1 &&
		    (steps >= 2 * pcache.ways || !pcache_line_was_used(&set->lines[way])))
			return way;
	}
}
DEFINE_PCACHE_POLICY(lru, choose_unused);
