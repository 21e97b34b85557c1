/* Evicts any line. The draw depends only on the set and its history, so runs repeat. */
#include "model.h"

static int choose_any(struct pcache_set *set, u64 candidates)
{
	u64 state = (u64)(set - pcache.sets) << 40 ^ set->fills;
	int way;

	do
		way = random_next(&state) % pcache.ways;
	while (!(candidates >> way & 1));
	return way;
}
DEFINE_PCACHE_POLICY(random, choose_any);
