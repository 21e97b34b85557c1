/* Batches of prefetches: their lines, their calls, and how much of them was used. */
#include <lego/node.h>
#include <lego/param.h>
#include <lib/string.h>

#include "fill.h"
#include "prefetch.h"

/* Each keeps a slot of a link until it is mapped. With the write-backs', that must leave some free. */
#define NR_BATCHES 12
#define LIFETIME 64 /* nobody wants it by then, and its lines are needed */
#define MOST_CREDIT 256
#define USES_FOR_A_PAGE 16
#define USES_FOR_A_WASTE 4
#define MOST_DEBT 64
#define TRIES_IN_DEBT 16 /* one of so many predictions is still followed */

_Static_assert(NR_BATCHES + PCACHE_MAX_WRITES < RPC_SLOTS * 3 / 4, "fetches need slots too");

enum {
	FREE,
	OWNED,
	ON_ITS_WAY
};

struct batch {
	int state; /* atomic */
	struct pcache_space *space;
	pte_t protection;
	u64 sent_at;
	int nr_pages, nr_calls;
	struct fill fills[PCACHE_MAX_PREFETCH];
	struct transfer pages[PCACHE_MAX_PREFETCH]; /* by node; each fill has the line of one */
	struct backing_call calls[MAX_MEMORY_NODES];
};

static struct batch batches[NR_BATCHES];
static const struct pcache_prefetcher *prefetcher;
static char name[PARAM_TEXT_MAX] = "stride";

/* Hints, which any CPU writes. The time is in misses and batches. */
static u64 now, nr_held_back;

DEFINE_PARAM_OF(pcache_prefetcher, "pcache.prefetcher",
		"what predicts the pages to prefetch, from the next program on", .text = name);
DEFINE_TRACE_EVENT(pcache_prefetch, "took:d address:x",
		   "a fault has asked for pages ahead, or waited for them");

const char *prefetcher_name(void)
{
	return prefetcher ? prefetcher->name : name;
}

int prefetch_open(struct output *out)
{
	const struct pcache_prefetcher *each;
	char names[128] = "";

	for_each_registered(pcache_prefetcher, each) {
		if (!strcmp(each->name, name)) {
			prefetcher = each;
			return 0;
		}
		format_append(names, sizeof(names), "%s%s", names[0] ? ", " : "", each->name);
	}
	return fail(out, "pcache.prefetcher must be one of %s, not '%s'", names, name);
}

void prefetch_judge(struct pcache_line *line, bool used)
{
	struct prefetch_record *record = &line->space->prefetch;

	record->credit = clamp(record->credit + (used ? 1 : -1), -2 * MOST_DEBT, MOST_CREDIT);
	record->shortfall = clamp(record->shortfall + (used ? -1 : USES_FOR_A_WASTE), 0,
				  ((int)pcache.prefetch - 1) * USES_FOR_A_PAGE);
	pcache_profile_add(used ? PCACHE_PREFETCH_USED : PCACHE_PREFETCH_WASTED, line->uncounted);
	line->unproven = 0;
	line->uncounted = false;
}

/* Or a policy that goes by use would evict it first, just before it is needed. */
bool prefetch_spares(struct pcache_line *line, bool used)
{
	if (used)
		prefetch_judge(line, true);
	else if (line->unproven > 1)
		return line->unproven--;
	return false;
}

static bool take(struct batch *batch, int state)
{
	return READ_ONCE(batch->state) == state &&
	       __atomic_compare_exchange_n(&batch->state, &state, OWNED, false, __ATOMIC_ACQUIRE,
					   __ATOMIC_RELAXED);
}

static bool has_come(struct batch *batch)
{
	for (int i = 0; i < batch->nr_calls; i++)
		if (!rpc_is_answered(&batch->calls[i].rpc))
			return false;
	return true;
}

/* After a failure its pages stay in transit. */
static void map_batch(struct batch *batch)
{
	bool came = !READ_ONCE(pcache.failed);

	for (int i = 0; i < batch->nr_calls; i++)
		came &= backing_finish(&batch->calls[i]);
	for (int i = 0; came && i < batch->nr_pages; i++) {
		struct fill *fill = &batch->fills[i];

		fill->line->unproven = 2;
		fill->line->uncounted = pcache_profile_is_on();
		/* As not yet accessed: the CPU then tells whether it was used. */
		map_line(fill, describe_line(fill, batch->space, batch->pages[i].address,
					     batch->protection));
	}
	pcache_profile_add(PCACHE_PREFETCHED, came ? batch->nr_pages : 0);
	__atomic_store_n(&batch->state, FREE, __ATOMIC_RELEASE);
}

/* Only a page that a memory node has, and only where most of its set stays open to misses. */
static bool claim(struct batch *batch, struct fill *fill)
{
	struct pcache_set *set = fill->set;
	bool claimed;

	spin_lock(&set->lock);
	claimed = list_empty(&set->waiters) && !set_is_crowded(set, 1) &&
		  READ_ONCE(*fill->entry) & PTE_NODE && claim_line(fill, false) == CLAIMED;
	if (claimed)
		WRITE_ONCE(*fill->entry, (fill->old & ~PTE_ADDRESS) | PTE_IN_TRANSIT |
						 PTE_PREFETCHED | (batch - batches) << PAGE_SHIFT);
	spin_unlock(&set->lock);
	return claimed;
}

static void add_page(struct batch *batch, unsigned long address, pte_t *entry)
{
	struct fill *fill = &batch->fills[batch->nr_pages];
	struct victim *victim = NULL;
	bool waited;

	fill->entry = entry;
	fill->set = set_of(batch->space, address);
	if (!claim(batch, fill))
		return;
	if (fill->eviction.entry) {
		evict_flush(&fill->eviction);
		if (!vacate_line(fill, &victim, &waited))
			return;
		if (victim)
			victim_put(victim);
		/* They may wait for the victim, and this fill may not end for long. */
		smp_mb();
		if (!list_empty(&fill->set->waiters))
			pcache_serve_waiters(fill->set);
	}
	if (fill->line->has_run)
		line_forget_code(fill->line);
	batch->pages[batch->nr_pages++] =
		(struct transfer){ batch->space->number, address, fill->old & PTE_REMOTE,
				   fill->line->data, pcache.is_direct };
}

/* Nodes come in order, so that batches which wait for slots cannot wait for each other. */
static void send(struct batch *batch)
{
	for (int first = 0, end; first < batch->nr_pages; first = end) {
		int node = pte_node(batch->pages[first].remote);

		for (end = first;
		     end < batch->nr_pages && pte_node(batch->pages[end].remote) == node;)
			end++;
		if (!backing_begin(&batch->calls[batch->nr_calls], node))
			break;
		backing_read_ahead(&batch->calls[batch->nr_calls++], &batch->pages[first],
				   end - first);
	}
}

static void fill_batch(struct batch *batch, const struct pcache_miss *miss, const long *pages,
		       int count)
{
	pte_t *entries[PCACHE_MAX_PREFETCH];

	for (int i = 0; i < count; i++) {
		bool is_inside = pages[i] >= (long)(miss->mapping->start / PAGE_SIZE) &&
				 pages[i] < (long)(miss->mapping->end / PAGE_SIZE);

		entries[i] = is_inside ? pte_lookup(&miss->space->mm, pages[i] * PAGE_SIZE, false) :
					 NULL;
	}
	for (int node = 1; node <= (int)this_node.memory_nodes; node++)
		for (int i = 0; i < count; i++)
			if (entries[i] && pte_node(READ_ONCE(*entries[i])) == node)
				add_page(batch, pages[i] * PAGE_SIZE, entries[i]);
}

/* A free one; or else the oldest, if its pages have come, once they are mapped. NULL if not. */
static struct batch *take_batch(void)
{
	struct batch *oldest = NULL;

	for (struct batch *batch = batches; batch < batches + NR_BATCHES; batch++) {
		if (take(batch, FREE))
			return batch;
		if (READ_ONCE(batch->state) == ON_ITS_WAY &&
		    (!oldest || batch->sent_at < oldest->sent_at))
			oldest = batch;
	}
	if (!oldest || !take(oldest, ON_ITS_WAY))
		return NULL;
	if (has_come(oldest))
		map_batch(oldest);
	else
		__atomic_store_n(&oldest->state, ON_ITS_WAY, __ATOMIC_RELEASE);
	return take(oldest, FREE) ? oldest : NULL;
}

static void ask_ahead(const struct pcache_miss *miss)
{
	long pages[PCACHE_MAX_PREFETCH];
	int room = pcache.prefetch -
		   clamp(READ_ONCE(miss->space->prefetch.shortfall) / USES_FOR_A_PAGE, 0,
			 (int)pcache.prefetch - 1);
	int count = prefetcher->predict(miss->history, miss->address / PAGE_SIZE, pages, room);
	bool is_in_debt = READ_ONCE(miss->space->prefetch.credit) < -MOST_DEBT;
	struct batch *batch;

	if (count <= 0)
		return;
	batch = is_in_debt && ++nr_held_back % TRIES_IN_DEBT ? NULL : take_batch();
	if (!batch) {
		pcache_profile_add(PCACHE_PREFETCH_HELD_BACK, count);
		return;
	}
	WRITE_ONCE(batch->space, miss->space);
	batch->protection = miss->protection;
	batch->sent_at = ++now;
	batch->nr_pages = batch->nr_calls = 0;
	fill_batch(batch, miss, pages, min(count, room));
	send(batch);
	__atomic_store_n(&batch->state, batch->nr_pages ? ON_ITS_WAY : FREE, __ATOMIC_RELEASE);
}

bool prefetch_after_miss(const struct pcache_miss *miss)
{
	u64 began = trace_clock(pcache_prefetch);

	now++;
	for (struct batch *batch = batches; batch < batches + NR_BATCHES; batch++)
		if (now - batch->sent_at > LIFETIME && take(batch, ON_ITS_WAY))
			map_batch(batch);
	ask_ahead(miss);
	trace_span(pcache_prefetch, began, miss->address);
	return !READ_ONCE(pcache.failed);
}

bool prefetch_arrive(const struct pcache_miss *miss, pte_t entry, bool *is_late)
{
	struct batch *batch = &batches[pte_index(entry)];
	u64 began = trace_clock(pcache_prefetch);

	if (!take(batch, ON_ITS_WAY))
		return false;
	*is_late = !has_come(batch);
	ask_ahead(miss);
	victims_work();
	map_batch(batch);
	victims_catch_up();
	trace_span(pcache_prefetch, began, miss->address);
	return true;
}

void prefetch_settle(const struct pcache_space *space)
{
	for (struct batch *batch = batches; pcache.prefetch && batch < batches + NR_BATCHES;
	     batch++)
		while (__atomic_load_n(&batch->state, __ATOMIC_ACQUIRE) != FREE &&
		       (!space || READ_ONCE(batch->space) == space)) {
			if (take(batch, ON_ITS_WAY))
				map_batch(batch);
			else
				pcache_nap();
		}
}
