/* Evicts the line that was filled longest ago. */
#include "model.h"

static int choose_oldest(struct pcache_set *set, u64 candidates)
{
	int way, oldest = __builtin_ctzll(candidates);

	for_each_set_bit(way, candidates)
		if (set->lines[way].filled_at < set->lines[oldest].filled_at)
			oldest = way;
	return oldest;
}
DEFINE_PCACHE_POLICY(fifo, choose_oldest);
