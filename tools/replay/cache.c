#include <string.h>

#include "../../managers/processor/pcache/model.h"
#include "cache.h"

#define NO_LINE 0
#define PLACES_SHOWN 32

struct page {
	u64 place;
	u32 line; /* its index, and 1 */
	u32 next_use, window;
	u32 newer, older; /* in a ring by last use, whose head is page 0 */
	bool is_in_ring, is_remote, is_dirty, is_used, was_seen, is_kept_local;
};

struct pcache pcache;

static struct page *pages;
static struct pcache_line *lines;
static u32 *page_in_line;
static u64 ring_count;

static struct counts {
	u64 kinds[2][VICTIMS], faults, other_write_backs, cold, capacity, conflict;
} counted, uncounted, *counts = &counted;
static u64 window_misses, window_pages;

/* Where every `stride`th miss of the window fell. */
static u64 places[PLACES_SHOWN], stride = 1;

static void note_place(u64 place)
{
	if (window_misses == PLACES_SHOWN * stride) {
		for (int i = 0; i < PLACES_SHOWN / 2; i++)
			places[i] = places[2 * i];
		stride *= 2;
	}
	if (!(window_misses & (stride - 1)))
		places[window_misses / stride] = place;
	window_misses++;
}

bool pcache_line_was_used(struct pcache_line *line)
{
	struct page *page = &pages[page_in_line[line - lines]];
	bool was = page->is_used;

	page->is_used = false;
	return was;
}

/* Belady's rule. */
static int choose_farthest(struct pcache_set *set, u64 candidates)
{
	const u32 *held = &page_in_line[set->lines - lines];
	int way, farthest = __builtin_ctzll(candidates);

	for_each_set_bit(way, candidates)
		if (pages[held[way]].next_use > pages[held[farthest]].next_use)
			farthest = way;
	return farthest;
}

static const struct pcache_policy optimal = { "optimal", choose_farthest };

void print_policies(void)
{
	const struct pcache_policy *policy;

	for_each_registered(pcache_policy, policy)
		printf("policy %s\n", policy->name);
}

static void set_up(const struct setting *setting)
{
	const struct pcache_policy *policy;

	pages = reserve(MAX_PAGES * sizeof(*pages));
	lines = reserve(setting->sets * setting->ways * sizeof(*lines));
	page_in_line = reserve(setting->sets * setting->ways * sizeof(*page_in_line));
	pcache = (struct pcache){ .sets = reserve(setting->sets * sizeof(*pcache.sets)),
				  .nr_sets = setting->sets,
				  .ways = setting->ways,
				  .all_ways = U64_MAX >> (64 - setting->ways),
				  .policy =
					  strcmp(setting->policy, optimal.name) ? NULL : &optimal };
	for (u64 i = 0; i < pcache.nr_sets; i++)
		pcache.sets[i].lines = lines + i * pcache.ways;
	for_each_registered(pcache_policy, policy)
		if (!strcmp(policy->name, setting->policy))
			pcache.policy = policy;
	if (!pcache.policy && strcmp(setting->policy, "associative"))
		die("there is no policy %s", setting->policy);
}

/* Returns whether that takes a write-back. */
static bool clean(struct page *page)
{
	bool was_dirty = page->is_dirty;

	page->is_remote |= was_dirty;
	page->is_dirty = false;
	return was_dirty;
}

static void leave_ring(struct page *page)
{
	if (!page->is_in_ring)
		return;
	pages[page->newer].older = page->older;
	pages[page->older].newer = page->newer;
	page->is_in_ring = false;
	ring_count--;
}

/* The fully associative cache. Returns the page that makes room, if one does. */
static struct page *enter_ring(struct page *page)
{
	struct page *oldest = &pages[pages->newer];

	leave_ring(page);
	page->newer = 0;
	page->older = pages->older;
	pages->older = pages[page->older].newer = page - pages;
	page->is_in_ring = true;
	if (++ring_count <= pcache.nr_sets * pcache.ways)
		return NULL;
	leave_ring(oldest);
	return oldest;
}

static struct page *take_line(struct page *page)
{
	struct pcache_set *set = pcache_set_of(page->place * PCACHE_LINE_SIZE);
	int way = pcache_choose_way(set, 0);
	u32 index = set->lines + way - lines;
	struct page *victim = set->used >> way & 1 ? &pages[page_in_line[index]] : NULL;

	if (victim)
		victim->line = NO_LINE;
	set->evictions += !!victim;
	pcache_take_way(set, way);
	lines[index].address = page->place * PCACHE_LINE_SIZE;
	page_in_line[index] = page - pages;
	page->line = index + 1;
	return victim;
}

static void free_line(struct page *page)
{
	if (page->line)
		pcache.sets[(page->line - 1) / pcache.ways].used &=
			~(1ULL << (page->line - 1) % pcache.ways);
	page->line = NO_LINE;
	leave_ring(page);
}

static __always_inline void refer(struct page *page, const struct event *event, bool classifies)
{
	bool was_in_ring = page->is_in_ring;
	bool hits = page->is_kept_local ? page->was_seen : pcache.policy ? page->line : was_in_ring;
	struct page *victim = classifies || !pcache.policy ? enter_ring(page) : NULL;

	if (unlikely(!hits)) {
		victim = page->is_kept_local ? NULL : pcache.policy ? take_line(page) : victim;
		counts->kinds[page->is_remote][!victim	     ? NO_VICTIM :
					       clean(victim) ? DIRTY_VICTIM :
							       CLEAN_VICTIM]++;
		counts->faults += !event->by_call;
		note_place(page->place);
		++*(!page->was_seen ? &counts->cold :
		    was_in_ring	    ? &counts->conflict :
				      &counts->capacity);
		page->was_seen = true;
	}
	page->is_used = true;
	page->is_dirty |= event->write;
}

static void change(struct page *page, const struct event *event, const struct setting *setting)
{
	if (event->kind == PAGE_NEW)
		*page = (struct page){ .place = event->number, .is_remote = event->is_remote };
	if (event->kind == PAGE_CLEANED || event->kind == PAGE_PAGED_OUT)
		counts->other_write_backs += clean(page);
	if (event->kind == PAGE_OWNER && setting->is_kept_local && event->number < MAX_OWNERS)
		page->is_kept_local |= setting->is_kept_local[event->number];
	if (event->kind == PAGE_FREED || event->kind == PAGE_PAGED_OUT || page->is_kept_local)
		free_line(page);
}

static void end_window(u64 ticks)
{
	printf("window %llu %llu %llu", ticks, window_misses, window_pages);
	for (u64 i = 0; i * stride < window_misses; i++)
		printf(" %llu", places[i]);
	printf("\n");
	stride = 1;
	window_misses = window_pages = 0;
}

void replay(const char *path, const struct setting *setting)
{
	u64 references = 0, ticks = 0, window_began = 0;
	const u32 *next_uses;
	struct stream stream;
	struct event event;
	u32 window = 1;

	set_up(setting);
	next_uses = pcache.policy == &optimal ? next_references(path) : NULL;
	for (stream_open(&stream, path); stream_next(&stream, &event);) {
		struct page *page = &pages[event.page];

		if (likely(event.kind == PAGE_RECENT)) {
			page->next_use = next_uses ? next_uses[references] : 0;
			references++;
			window_pages += page->window != window;
			page->window = window;
			refer(page, &event, setting->classifies);
		} else if (event.kind == PAGE_COUNTS && event.number == COUNTS_RESET) {
			counted = (struct counts){ .faults = 0 };
		} else if (event.kind == PAGE_COUNTS) {
			counts = event.number == COUNTS_START ? &counted : &uncounted;
		} else if (event.kind != PAGE_TIME) {
			change(page, &event, setting);
		} else if ((ticks += event.number) - window_began >= setting->window_ticks &&
			   setting->window_ticks) {
			end_window(window_began = ticks);
			window++;
		}
	}
	if (setting->window_ticks && window_pages)
		end_window(ticks);
	printf("kinds");
	for (int kind = 0; kind < 2 * VICTIMS; kind++)
		printf(" %llu", counted.kinds[kind / VICTIMS][kind % VICTIMS]);
	printf(" %llu\nother_write_backs %llu\n", counted.faults, counted.other_write_backs);
	if (setting->classifies)
		printf("causes %llu %llu %llu\n", counted.cold, counted.capacity, counted.conflict);
}
