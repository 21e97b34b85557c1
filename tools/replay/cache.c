/* What a reference, or an event, does to a cache. */
#include <math.h>
#include <string.h>

#include "future.h"
#include "state.h"

#define NO_LINE 0

extern char policy_state_start[], policy_state_end[];

struct pcache pcache;
struct cache *cache;
static struct page *pages; /* of that cache */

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
	/* That takes time, in which other CPUs use lines again. */
	lanes->running->clock += was * machine.clear;
	lanes_run_hits();
	return was;
}

/* In references, from the place in the file of the lane that used it last, if that runs. */
static double next_use_of(const struct page *page)
{
	const struct lane *lane = &lanes->all[page->lane];

	if (page->next_use == NEVER)
		return INFINITY;
	return fabs((double)page->next_use - (lane->has_cpu ? lane : lanes->running)->reference);
}

/* Belady's rule. */
static int choose_farthest(struct pcache_set *set, u64 candidates)
{
	const u32 *held = &cache->page_in_line[set->lines - cache->lines];
	int way, farthest = __builtin_ctzll(candidates);

	for_each_set_bit(way, candidates)
		if (next_use_of(&pages[held[way]]) > next_use_of(&pages[held[farthest]]))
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
		.batch = pcache_batch_size(setting->sets * setting->ways, machine.batch),
		.timing.delay = setting->delay,
		.timing.spaces = reserve(MAX_SPACES * sizeof(struct space_lock)),
		.window = 1,
		.stride = 1,
	};
	lanes_init(&cache->lanes, setting->seed);
	copy_state(cache->policy_state, policy_state_start);
	if (cache->model.policy)
		cache->next_uses = next_references(path);
	for (u64 i = 0; i < setting->sets; i++)
		cache->model.sets[i].lines = cache->lines + i * setting->ways;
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

static u64 busy_ways(const struct pcache_set *set)
{
	u64 busy = 0;

	for (u64 way = 0; cache->all_ready_at > lanes->running->clock && way < pcache.ways; way++)
		busy |= (u64)is_on_its_way(
				&pages[cache->page_in_line[set->lines + way - cache->lines]])
			<< way;
	return busy == pcache.all_ways ? 0 : busy;
}

static struct page *take_line(struct page *page)
{
	struct pcache_set *set = pcache_set_of(page->place * PCACHE_LINE_SIZE);
	int way = pcache_choose_way(set, busy_ways(set));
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

/* Gives how many pages that shoots down. */
static u32 evict(struct page *victim)
{
	bool is_shared = timing_is_parallel();
	u32 count = cache->stale.count + 1;

	cache->quiet[victim - pages] = 0;
	if (!is_shared || victim->is_of_file) {
		if ((victim->is_victim = clean(victim)))
			victims_add(&cache->unwritten, victim - pages);
		return is_shared;
	}
	victim->is_victim = true;
	victims_add(&cache->stale, victim - pages);
	if (count < cache->batch)
		return 0;
	for (u32 *at = cache->stale.pages; cache->stale.count; cache->stale.count--, at++)
		if ((pages[*at].is_victim = clean(&pages[*at])))
			victims_add(&cache->unwritten, *at);
	return count;
}

static void miss_on(struct page *page, struct page *victim, u32 step)
{
	struct miss miss = { page - pages, .place = page->place, .clears = cache->clears,
			     .fetches = page->is_remote, .by_call = step & STEP_BY_CALL };

	if (page->is_victim && victims_remove(&cache->stale, miss.page))
		miss.fetches = false;
	else if (page->is_victim)
		miss.written = miss.page;
	miss.shot_down = victim ? evict(victim) : 0;
	if (!miss.written && cache->unwritten.count)
		miss.written = cache->unwritten.pages[0];
	if (miss.written) {
		victims_remove(&cache->unwritten, miss.written);
		pages[miss.written].is_victim = false;
		miss.written_place = pages[miss.written].place;
	}
	miss.kind = miss.written ? DIRTY_VICTIM : victim ? CLEAN_VICTIM : NO_VICTIM;
	counts()->kinds[miss.fetches][miss.kind]++;
	counts()->faults += !miss.by_call;
	page->ready_at = timing_miss(&cache->timing, &miss, !cache->is_stopped);
	cache->all_ready_at = fmax(cache->all_ready_at, page->ready_at);
	page->is_victim = false;
	note_place(page->place);
	cache->clears = 0;
}

static void end_window(double time)
{
	printf("window %d %.0f %llu %llu", cache->number, time, cache->window_misses,
	       cache->window_pages);
	for (u64 i = 0; i * cache->stride < cache->window_misses; i++)
		printf(" %llu", cache->places[i]);
	printf("\n");
	cache->stride = 1;
	cache->window++;
	cache->window_began = time;
	cache->window_misses = cache->window_pages = 0;
}

void cache_refer(struct page *page, u32 step)
{
	bool was_in_ring = page->is_in_ring, has_ring = cache->setting.classifies || !pcache.policy;
	bool misses = !has_line(page);
	struct page *victim = has_ring ? enter_ring(page) : NULL;

	if (cache->setting.window_ticks &&
	    lanes->running->clock - cache->window_began >= cache->setting.window_ticks)
		end_window(lanes->running->clock);
	if (cache->next_uses)
		page->next_use = cache->next_uses[lanes->running->reference];
	page->lane = lanes->running - lanes->all;
	cache->window_pages += page->window != cache->window;
	page->window = cache->window;
	if (misses) {
		miss_on(page,
			page->is_kept_local ? NULL :
			pcache.policy	    ? take_line(page) :
					      victim,
			step);
		++*(!page->was_seen ? &counts()->cold :
		    was_in_ring	    ? &counts()->conflict :
				      &counts()->capacity);
		page->was_seen = true;
	} else if (lanes->running->is_in_miss) {
		counts()->kinds[false][NO_VICTIM] += !page->is_of_file || is_on_its_way(page);
		timing_share_miss(&cache->timing, page->ready_at);
	}
	page->is_used = true;
	page->is_dirty |= step & STEP_WRITES;
	if (!has_ring && !cache->next_uses && !cache->setting.window_ticks &&
	    page->ready_at <= lanes->rival)
		cache->quiet[page - pages] = 1 | page->is_dirty << STEP_WRITES;
}

void cache_change(struct page *page, enum page_record kind)
{
	if (page->is_victim) {
		victims_remove(&cache->stale, page - pages);
		counts()->other_write_backs += victims_remove(&cache->unwritten, page - pages);
		page->is_victim = false;
	}
	if (kind != PAGE_FREED)
		counts()->other_write_backs += clean(page);
	if (kind != PAGE_CLEANED)
		free_line(page);
}

static void take_fact(const struct page_fact *fact)
{
	const bool *is_kept_local = cache->setting.is_kept_local;
	struct page *page = &pages[fact->page];

	if (fact->kind == PAGE_NEW) {
		*page = (struct page){ .place = fact->number,
				       .is_remote = fact->bits & PAGE_IS_REMOTE,
				       .is_of_file = fact->bits & PAGE_IS_OF_FILE };
	} else if (is_kept_local && fact->number < MAX_OWNERS && is_kept_local[fact->number]) {
		page->is_kept_local = true;
		free_line(page);
	}
}

static void change_counts(enum page_counts change)
{
	cache->elapsed += cache->is_stopped ? 0 : lanes->latest - cache->counted_at;
	cache->counted_at = lanes->latest;
	if (change == COUNTS_RESET) {
		cache->counted = (struct counts){ .faults = 0 };
		cache->elapsed = 0;
		memset(cache->timing.by_kind, 0, sizeof(cache->timing.by_kind));
	} else {
		cache->is_stopped = change != COUNTS_START;
	}
}

static void choose_cache(struct cache *chosen)
{
	cache = chosen;
	pages = cache->pages;
	lanes = &cache->lanes;
	pcache = cache->model;
}

u64 cache_run(struct cache *chosen, const struct chunk *chunk, u64 due)
{
	u64 left;

	choose_cache(chosen);
	copy_state(policy_state_start, cache->policy_state);
	for (u32 i = 0; i < chunk->nr_facts; i++)
		take_fact(&chunk->facts[i]);
	left = lanes_run(chunk, due);
	if (chunk->ends_with_counts)
		change_counts(chunk->counts);
	copy_state(cache->policy_state, policy_state_start);
	return left;
}

void cache_finish(struct cache *chosen)
{
	const struct counts *counted = &chosen->counted;

	choose_cache(chosen);
	change_counts(COUNTS_STOP);
	if (cache->setting.window_ticks && cache->window_pages)
		end_window(lanes->latest);
	printf("kinds %d", cache->number);
	for (int kind = 0; kind < 2 * VICTIMS; kind++)
		printf(" %llu", counted->kinds[kind / VICTIMS][kind % VICTIMS]);
	printf(" %llu\nother_write_backs %d %llu\n", counted->faults, cache->number,
	       counted->other_write_backs + cache->unwritten.count);
	if (cache->setting.classifies)
		printf("causes %d %llu %llu %llu\n", cache->number, counted->cold,
		       counted->capacity, counted->conflict);
	printf("time %d %.0f", cache->number, cache->elapsed);
	for (int kind = 0; kind < 2 * VICTIMS; kind++)
		printf(" %.0f", cache->timing.by_kind[kind / VICTIMS][kind % VICTIMS]);
	printf("\n");
}
