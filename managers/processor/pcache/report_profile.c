/* /prof/pcache: the counters, then the sets, functions and mappings with the most trouble. */
#include <lego/files.h>
#include <lego/mm.h>
#include <lego/param.h>
#include <lego/report.h>
#include <lego/symbols.h>

#include "pcache_profile.h"

#define MAX_FUNCTIONS 16384U
#define NAME_SIZE (SYMBOL_NAME_SIZE + 20)
#define NAME_WIDTH 40

struct ranking {
	const char *table, *title;
	void (*collect)(struct tally *tally);
	void (*row)(struct report *report, const struct tally_entry *entry, u64 share);
	int nr_columns;
};

static u64 top_rows = 10;

DEFINE_PARAM(profile_pcache_top, "pcache.top", &top_rows, 1, MAX_FUNCTIONS,
	     "rows in the rankings of /prof/pcache");

static void show_counters(struct output *out)
{
	static const struct column columns[] = { { "nr", 0 } };
	static const char *const names[NR_PCACHE_COUNTERS] = {
		"misses_zerofill", "misses_remote", "misses_shared", "evictions",
		"write_backs",	   "preloaded",	    "prefetched",    "prefetch_used",
	};
	struct pcache_totals totals;
	const u64 *counters = totals.counters;
	struct report report;
	char title[128];

	pcache_profile_totals(&totals);
	format(title, sizeof(title), "%llu KiB, %llu ways, policy %s, prefetch %llu",
	       pcache.nr_sets * pcache.ways * PAGE_SIZE >> 10, pcache.ways, pcache.policy->name,
	       pcache.prefetch);
	table_begin(&report, out, "pcache", title, 18, columns);
	table_row(&report, "misses", pcache_profile_all_misses(&totals));
	for (int counter = 0; counter < NR_PCACHE_COUNTERS; counter++)
		table_row(&report, names[counter], counters[counter]);
	table_rule(&report);
	if (counters[PCACHE_PREFETCHED])
		report_note(
			&report, PERCENT_FORMAT "%% of the prefetched pages were used.",
			PERCENT_ARGS(counters[PCACHE_PREFETCH_USED], counters[PCACHE_PREFETCHED]));
	report_end(&report);
}

static void collect_sets(struct tally *tally)
{
	for (u64 set = 0; set < pcache.nr_sets; set++)
		if (READ_ONCE(pcache.sets[set].evictions))
			tally_add(tally, set, pcache.sets[set].evictions);
}

static void set_row(struct report *report, const struct tally_entry *entry, u64 share)
{
	char name[NAME_SIZE];

	format(name, sizeof(name), "set%llu", entry->key);
	table_row(report, name, entry->count, share);
}

static void function_row(struct report *report, const struct tally_entry *entry, u64 share)
{
	struct symbol function = { "[no symbol]", 0, 0 };
	char name[NAME_SIZE];

	symbol_lookup(entry->key, &function);
	format(name, sizeof(name), "%s@0x%lx", function.name, plain_address(function.start));
	table_row(report, function.size ? name : function.name, entry->count, share);
}

static void collect_mappings(struct tally *tally)
{
	for (unsigned int mapping = 0; pcache_profile_mapping_name(mapping); mapping++) {
		for (int kind = 0; kind <= PCACHE_SHARED_MISSES; kind++) {
			u64 misses = pcache_profile_mapping_misses(mapping, kind);

			if (misses)
				tally_add(tally, mapping, misses);
		}
	}
}

static void mapping_row(struct report *report, const struct tally_entry *entry, u64 share)
{
	table_row(report, pcache_profile_mapping_name(entry->key) ?: "[gone]", entry->count, share,
		  pcache_profile_mapping_misses(entry->key, PCACHE_REMOTE_MISSES),
		  pcache_profile_mapping_misses(entry->key, PCACHE_ZEROFILL_MISSES));
}

static void show_ranking(struct output *out, const struct ranking *ranking, struct tally *tally)
{
	static const struct column columns[] = {
		{ "nr", 0 }, { "share(%)", 2 }, { "remote", 0 }, { "zerofill", 0 }
	};
	u64 all = 0, shown = 0;
	struct report report;
	u32 count;

	tally_clear(tally);
	ranking->collect(tally);
	count = tally_rank(tally);
	for (u32 i = 0; i < count; i++)
		all += tally->entries[i].count;
	table_begin_columns(&report, out, ranking->table, ranking->title, NAME_WIDTH, columns,
			    ranking->nr_columns);
	for (u32 i = 0; i < min(top_rows, count); i++) {
		ranking->row(&report, &tally->entries[i],
			     percent_x100(tally->entries[i].count, all));
		shown += tally->entries[i].count;
	}
	table_rule(&report);
	if (shown < all)
		report_note(&report, "Not shown: %llu in %llu more rows.", all - shown,
			    count - top_rows);
	report.lost = tally->lost;
	report_end(&report);
}

static bool a_program_has_run(void)
{
	return pcache_profile_mapping_name(0);
}

static int show_pcache(struct output *out, const char *unused)
{
	static const struct ranking rankings[] = {
		{ "pcache_sets", "the sets with the most evictions", collect_sets, set_row, 2 },
		{ "pcache_functions", "the functions with the most misses", pcache_profile_sites,
		  function_row, 2 },
		{ "pcache_mappings", "the mappings with the most misses", collect_mappings,
		  mapping_row, 4 },
	};
	struct tally tally = { .capacity = MAX_FUNCTIONS };

	if (!pcache.sets)
		return fail(out,
			    "this node has no pcache: it is on a processor that has a memory node");
	while (tally.capacity < 2 * pcache.nr_sets)
		tally.capacity *= 2;
	tally.entries = kmalloc(tally.capacity * sizeof(*tally.entries));
	if (!tally.entries)
		return fail(out, "out of memory for the pcache's report");
	show_counters(out);
	for (size_t i = 0; i < ARRAY_SIZE(rankings) && a_program_has_run(); i++)
		show_ranking(out, &rankings[i], &tally);
	kfree(tally.entries);
	return 0;
}
DEFINE_FILE(profile_pcache, "/prof/pcache", "the last program's misses, and where they fell",
	    .show = show_pcache, .closing_rank = 30, .has_news = a_program_has_run);
