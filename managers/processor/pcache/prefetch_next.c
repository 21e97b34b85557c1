/* Follows one forward scan: the simplest prefetcher. */
#include "prefetcher.h"

struct scan {
	long last, next; /* the page that was last seen, and the first that is not asked for */
};

static int predict_next(void *history, long page, long *pages, int room)
{
	struct scan *scan = history;
	int count = page > scan->last && page <= scan->next ? room : 0;

	scan->last = page;
	scan->next = count ? max(scan->next, page + 1) : page + 1;
	for (int i = 0; i < count; i++)
		pages[i] = scan->next++;
	return count;
}
DEFINE_PCACHE_PREFETCHER(next, predict_next, struct scan);
