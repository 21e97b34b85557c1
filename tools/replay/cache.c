#include <string.h>

#include "../../managers/processor/pcache/model.h"
#include "cache.h"
#include "timing.h"

#define NO_LINE 0
#define PLACES_SHOWN 32

struct page {
	u64 place, evicted_at;
	u32 line; /* its index, and 1 */
	u32 next_use, window;
	u32 newer, older; /* in a ring by last use, whose head is page 0 */
	bool is_in_ring, is_remote, is_of_file, is_dirty, is_used, was_seen, is_kept_local;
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
	u64 ring_count, references, evictions;
	u32 clears;

	struct counts counted, uncounted;
	bool is_stopped;
	struct timing *timings;
	u64 steps, window_at; /* before this chunk, and before this window of the recording's */

	/* Of a window that is printed. `places` has where every `stride`th miss fell. */
	u32 window;
	u64 ticks, window_began, window_misses, window_pages;
	u64 places[PLACES_SHOWN], stride;
};

extern char policy_state_start[], policy_state_end[];

struct pcache pcache;

/* The one that runs. */
static struct cache *cache;
static struct page *pages;

static void note_place(u64 place)
{
	if (cache->window_misses == PLACES_SHOWN * cache->stride) {
		for (int i = 0; i < PLACES_SHOWN / 2; i++)
			cache->places[i] = cache->places[2 * i];
		cache->stride *= 2;
	}
	if (!(cache->window_misses & (cache->stride - 1)))
		cache->places[cache->window_misses / cache->stride] = place;
	cache->window_misses++;
}

bool pcache_line_was_used(struct pcache_line *line)
{
	struct page *page = &pages[cache->page_in_line[line - cache->lines]];
	bool was = page->is_used;

	page->is_used = false;
	cache->quiet[page - pages] = 0;
	cache->clears += was;
	return was;
}

/* Belady's rule. */
static int choose_farthest(struct pcache_set *set, u64 candidates)
{
	const u32 *held = &cache->page_in_line[set->lines - cache->lines];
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
		printf("%s\n", policy->name);
}

static __attribute__((no_sanitize_address)) void copy_state(volatile char *to, const char *from)
{
	for (long i = 0; i < policy_state_end - policy_state_start; i++)
		to[i] = from[i];
}

struct cache *cache_new(int number, const struct setting *setting, const char *path)
{
	const struct pcache_policy *policy;
	static const u32 *next_uses;

	cache = reserve(sizeof(*cache));
	*cache = (struct cache){
		number,
		*setting,
		{ .sets = reserve(setting->sets * sizeof(*pcache.sets)),
		  .nr_sets = setting->sets,
		  .ways = setting->ways,
		  .all_ways = U64_MAX >> (64 - setting->ways),
		  .policy = strcmp(setting->policy, optimal.name) ? NULL : &optimal },
		.policy_state = reserve(policy_state_end - policy_state_start + 1),
		.pages = reserve(MAX_PAGES * sizeof(*pages)),
		.quiet = reserve(MAX_PAGES),
		.lines = reserve(setting->sets * setting->ways * sizeof(*cache->lines)),
		.page_in_line = reserve(setting->sets * setting->ways * sizeof(u32)),
		.timings = reserve(setting->nr_delays * sizeof(*cache->timings) + 1),
		.window = 1,
		.stride = 1,
	};
	copy_state(cache->policy_state, policy_state_start);
	if (cache->model.policy)
		cache->next_uses = next_uses = next_uses ?: next_references(path);
	for (u64 i = 0; i < setting->sets; i++)
		cache->model.sets[i].lines = cache->lines + i * setting->ways;
	for (int i = 0; i < setting->nr_delays; i++)
		cache->timings[i].delay = setting->delays[i];
	for_each_registered(pcache_policy, policy)
		if (!strcmp(policy->name, setting->policy))
			cache->model.policy = policy;
	if (!cache->model.policy && strcmp(setting->policy, "associative"))
		die("there is no policy %s", setting->policy);
	return cache;
}

/* Returns whether that takes a write-back. */
static bool clean(struct page *page)
{
	bool was_dirty = page->is_dirty;

	page->is_remote |= was_dirty;
	page->is_dirty = false;
	cache->quiet[page - pages] = 0;
	return was_dirty;
}

static void leave_ring(struct page *page)
{
	if (!page->is_in_ring)
		return;
	pages[page->newer].older = page->older;
	pages[page->older].newer = page->newer;
	page->is_in_ring = false;
	cache->ring_count--;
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
	if (++cache->ring_count <= pcache.nr_sets * pcache.ways)
		return NULL;
	leave_ring(oldest);
	return oldest;
}

static struct page *take_line(struct page *page)
{
	struct pcache_set *set = pcache_set_of(page->place * PCACHE_LINE_SIZE);
	int way = pcache_choose_way(set, 0);
	u32 index = set->lines + way - cache->lines;
	struct page *victim = set->used >> way & 1 ? &pages[cache->page_in_line[index]] : NULL;

	if (victim)
		victim->line = NO_LINE;
	set->evictions += !!victim;
	pcache_take_way(set, way);
	cache->lines[index].address = page->place * PCACHE_LINE_SIZE;
	cache->page_in_line[index] = page - pages;
	page->line = index + 1;
	return victim;
}

static void free_line(struct page *page)
{
	if (page->line)
		pcache.sets[(page->line - 1) / pcache.ways].used &=
			~(1ULL << (page->line - 1) % pcache.ways);
	page->line = NO_LINE;
	cache->quiet[page - pages] = 0;
	leave_ring(page);
}

static struct counts *counts(void)
{
	return cache->is_stopped ? &cache->uncounted : &cache->counted;
}

static void miss_on(struct page *page, struct page *victim, u32 step, u64 at)
{
	struct miss miss = { page - pages,
			     .place = page->place,
			     .clears = cache->clears,
			     .evictions = cache->evictions,
			     .evicted_at = page->evicted_at,
			     .fetches = page->is_remote,
			     .is_of_file = page->is_of_file,
			     .by_call = step & STEP_BY_CALL };

	if (victim) {
		victim->evicted_at = ++cache->evictions;
		miss.victim = victim - pages;
		miss.victim_place = victim->place;
		miss.kind = clean(victim) ? DIRTY_VICTIM : CLEAN_VICTIM;
	}
	counts()->kinds[miss.fetches][miss.kind]++;
	counts()->faults += !miss.by_call;
	for (int i = 0; i < cache->setting.nr_delays; i++)
		timing_miss(&cache->timings[i], &miss, at - cache->window_at, !cache->is_stopped);
	note_place(page->place);
	cache->clears = 0;
}

static noinline void refer(u32 step, u64 at)
{
	struct page *page = &pages[step >> STEP_PAGE_SHIFT];
	bool was_in_ring = page->is_in_ring, has_ring = cache->setting.classifies || !pcache.policy;
	bool hits = page->is_kept_local ? page->was_seen : pcache.policy ? page->line : was_in_ring;
	struct page *victim = has_ring ? enter_ring(page) : NULL;

	if (cache->next_uses)
		page->next_use = cache->next_uses[cache->references++];
	cache->window_pages += page->window != cache->window;
	page->window = cache->window;
	if (!hits) {
		miss_on(page,
			page->is_kept_local ? NULL :
			pcache.policy	    ? take_line(page) :
					      victim,
			step, at);
		++*(!page->was_seen ? &counts()->cold :
		    was_in_ring	    ? &counts()->conflict :
				      &counts()->capacity);
		page->was_seen = true;
	}
	page->is_used = true;
	page->is_dirty |= step & STEP_WRITES;
	if (!has_ring && !cache->next_uses && !cache->setting.window_ticks)
		cache->quiet[page - pages] = 1 | page->is_dirty << STEP_WRITES;
}

static void change(struct page *page, const struct event *event)
{
	const bool *is_kept_local = cache->setting.is_kept_local;

	if (event->kind == PAGE_NEW)
		*page = (struct page){ .place = event->number,
				       .is_remote = event->bits & PAGE_IS_REMOTE,
				       .is_of_file = event->bits & PAGE_IS_OF_FILE };
	if (event->kind == PAGE_CLEANED || event->kind == PAGE_PAGED_OUT)
		counts()->other_write_backs += clean(page);
	if (event->kind == PAGE_OWNER && is_kept_local && event->number < MAX_OWNERS)
		page->is_kept_local |= is_kept_local[event->number];
	if (event->kind == PAGE_FREED || event->kind == PAGE_PAGED_OUT || page->is_kept_local)
		free_line(page);
}

static void end_window(void)
{
	printf("window %d %llu %llu %llu", cache->number, cache->ticks, cache->window_misses,
	       cache->window_pages);
	for (u64 i = 0; i * cache->stride < cache->window_misses; i++)
		printf(" %llu", cache->places[i]);
	printf("\n");
	cache->stride = 1;
	cache->window++;
	cache->window_began = cache->ticks;
	cache->window_misses = cache->window_pages = 0;
}

static void book_time(u64 at)
{
	for (int i = 0; i < cache->setting.nr_delays; i++)
		timing_book(&cache->timings[i], at - cache->window_at, !cache->is_stopped);
}

static void reset_counts(void)
{
	cache->counted = (struct counts){ .faults = 0 };
	for (struct timing *timing = cache->timings;
	     timing < cache->timings + cache->setting.nr_delays; timing++) {
		timing->elapsed = 0;
		memset(timing->by_kind, 0, sizeof(timing->by_kind));
	}
}

static noinline void take_event(const struct event *event, u64 at)
{
	if (event->kind != PAGE_TIME && event->kind != PAGE_COUNTS) {
		change(&pages[event->page], event);
		return;
	}
	book_time(at);
	if (event->kind == PAGE_COUNTS && event->number == COUNTS_RESET) {
		reset_counts();
	} else if (event->kind == PAGE_COUNTS) {
		cache->is_stopped = event->number != COUNTS_START;
	} else {
		if (cache->setting.window_ticks &&
		    cache->ticks - cache->window_began >= cache->setting.window_ticks)
			end_window();
		cache->ticks += event->window.ticks;
		cache->window_at = at;
		for (int i = 0; i < cache->setting.nr_delays; i++)
			timing_begin_window(&cache->timings[i], &event->window);
	}
}

void cache_run(struct cache *chosen, const struct stream *chunk)
{
	const u32 *steps = chunk->steps, *end = steps + chunk->nr_steps;
	const struct event *event = chunk->events;
	const u8 *quiet = chosen->quiet;

	cache = chosen;
	pages = cache->pages;
	pcache = cache->model;
	copy_state(policy_state_start, cache->policy_state);
	for (const u32 *step = steps; step < end; step++) {
		if (likely(quiet[*step >> STEP_PAGE_SHIFT] >> (*step & STEP_WRITES) & 1))
			continue;
		if (*step)
			refer(*step, cache->steps + (step - steps));
		else
			take_event(event++, cache->steps + (step - steps));
	}
	cache->steps += chunk->nr_steps;
	copy_state(cache->policy_state, policy_state_start);
}

void cache_finish(struct cache *chosen)
{
	const struct counts *counted = &chosen->counted;

	cache = chosen;
	book_time(cache->steps);
	if (cache->setting.window_ticks && cache->window_pages)
		end_window();
	printf("kinds %d", cache->number);
	for (int kind = 0; kind < 2 * VICTIMS; kind++)
		printf(" %llu", counted->kinds[kind / VICTIMS][kind % VICTIMS]);
	printf(" %llu\nother_write_backs %d %llu\n", counted->faults, cache->number,
	       counted->other_write_backs);
	if (cache->setting.classifies)
		printf("causes %d %llu %llu %llu\n", cache->number, counted->cold,
		       counted->capacity, counted->conflict);
	for (const struct timing *timing = cache->timings;
	     timing < cache->timings + cache->setting.nr_delays; timing++) {
		printf("time %d %.0f", cache->number, timing->elapsed);
		for (int kind = 0; kind < 2 * VICTIMS; kind++)
			printf(" %.0f", timing->by_kind[kind / VICTIMS][kind % VICTIMS]);
		printf("\n");
	}
}
