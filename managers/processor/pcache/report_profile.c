/* /prof/pcache: the counters, then the sets, functions and mappings with the most trouble. */
#include <lego/files.h>
#include <lego/mm.h>
#include <lego/param.h>
#include <lego/profile/profiler.h>
#include <lego/report.h>
#include <lego/symbols.h>

#include "pcache_profile.h"

#define NAME_SIZE (SYMBOL_NAME_SIZE + 20)
#define NAME_WIDTH 40

struct ranking {
	const char *table, *title;
	int (*collect)(struct output *out, struct map_snapshot *ranked);
	void (*row)(struct report *report, const struct map_row *entry, u64 share);
	int nr_columns;
};

static u64 top_rows = 10;

DEFINE_PARAM(profile_pcache_top, "pcache.top", &top_rows, 1, 16384,
	     "rows in the rankings of /prof/pcache");

static void show_counters(struct output *out)
{
	static const struct column columns[] = { { "nr", 0 } };
	static const char *const names[NR_PCACHE_COUNTERS] = {
		"misses_zerofill",    "misses_remote",	     "misses_shared",
		"misses_victim",      "misses_late",	     "evictions",
		"write_backs",	      "preloaded",	     "prefetched",
		"prefetch_used",      "prefetch_wasted",     "prefetch_in_time",
		"prefetch_held_back", "write_backs_awaited", "write_backs_ridden",
		"victims_dropped",    "shootdowns",	     "shootdown_ipis",
		"one_sided_reads",    "waits_yielded",	     "bytes_sent",
		"bytes_received",
	};
	struct pcache_totals totals;
	const u64 *counters = totals.counters;
	struct report report;
	char title[128];

	pcache_profile_totals(&totals);
	format(title, sizeof(title), "%llu KiB, %llu ways, policy %s, prefetch %llu",
	       pcache.nr_sets * pcache.ways * PAGE_SIZE >> 10, pcache.ways, pcache.policy->name,
	       pcache.prefetch);
	table_begin(&report, out, "pcache", title, 20, columns);
	table_row(&report, "misses", pcache_profile_all_misses(&totals));
	for (int counter = 0; counter < NR_PCACHE_COUNTERS; counter++)
		table_row(&report, names[counter], counters[counter]);
	table_rule(&report);
	if (counters[PCACHE_PREFETCHED])
		report_note(
			&report, PERCENT_FORMAT "%% of the prefetched pages were used.",
			PERCENT_ARGS(counters[PCACHE_PREFETCH_USED], counters[PCACHE_PREFETCHED]));
	summary_note_programs(&report);
	pcache_describe_techniques(title, sizeof(title));
	format(report.end_fields, sizeof(report.end_fields), " %s", title);
	report_end(&report);
}

static int rank_by_index(struct output *out, struct map_snapshot *ranked, u32 size,
			 u64 (*count_of)(u32 index))
{
	*ranked = (struct map_snapshot){ kmalloc(size * sizeof(struct map_row)),
					 .row_size = sizeof(struct map_row) };
	if (!ranked->rows)
		return fail(out, "out of memory for the pcache's report");
	for (u32 index = 0; index < size; index++) {
		struct map_row *row = snapshot_row(ranked, ranked->nr_rows);

		*row = (struct map_row){ index, count_of(index), 0 };
		ranked->nr_rows += !!row->count;
		ranked->total += row->count;
	}
	snapshot_sort_by_count(ranked);
	return 0;
}

static u64 evictions_of(u32 set)
{
	return READ_ONCE(pcache.sets[set].evictions);
}

static int collect_sets(struct output *out, struct map_snapshot *ranked)
{
	return rank_by_index(out, ranked, pcache.nr_sets, evictions_of);
}

static void set_row(struct report *report, const struct map_row *entry, u64 share)
{
	char name[NAME_SIZE];

	format(name, sizeof(name), "set%llu", entry->key);
	table_row(report, name, entry->count, share);
}

static void function_row(struct report *report, const struct map_row *entry, u64 share)
{
	struct symbol function = { "[no symbol]", 0, 0 };
	char name[NAME_SIZE];

	symbol_lookup(entry->key, &function);
	format(name, sizeof(name), "%s@0x%lx", function.name, plain_address(function.start));
	table_row(report, function.size ? name : function.name, entry->count, share);
}

static u64 misses_of(u32 mapping)
{
	u64 misses = 0;

	for (int kind = 0; kind < NR_MISS_KINDS; kind++)
		misses += pcache_profile_mapping_misses(mapping, kind);
	return misses;
}

static int collect_mappings(struct output *out, struct map_snapshot *ranked)
{
	return rank_by_index(out, ranked, PCACHE_MAX_MAPPINGS, misses_of);
}

static void mapping_row(struct report *report, const struct map_row *entry, u64 share)
{
	table_row(report, pcache_profile_mapping_name(entry->key) ?: "[gone]", entry->count, share,
		  pcache_profile_mapping_misses(entry->key, PCACHE_REMOTE_MISSES),
		  pcache_profile_mapping_misses(entry->key, PCACHE_ZEROFILL_MISSES));
}

static int show_ranking(struct output *out, const struct ranking *ranking)
{
	static const struct column columns[] = {
		{ "nr", 0 }, { "share(%)", 2 }, { "remote", 0 }, { "zerofill", 0 }
	};
	struct map_snapshot ranked;
	struct report report;
	u64 shown = 0;

	if (ranking->collect(out, &ranked))
		return -1;
	table_begin_columns(&report, out, ranking->table, ranking->title, NAME_WIDTH, columns,
			    ranking->nr_columns);
	for (u32 i = 0; i < min(top_rows, ranked.nr_rows); i++) {
		const struct map_row *row = snapshot_row(&ranked, i);

		ranking->row(&report, row, percent_x100(row->count, ranked.total + ranked.rest));
		shown += row->count;
	}
	table_rule(&report);
	if (shown < ranked.total)
		report_note(&report, "Not shown: %llu in %llu more rows.", ranked.total - shown,
			    ranked.nr_rows - top_rows);
	snapshot_note_rest(&report, &ranked, "misses");
	report_end(&report);
	kfree(ranked.rows);
	return 0;
}

static bool a_program_has_run(void)
{
	return pcache_profile_mapping_name(0);
}

static int show_pcache(struct output *out, const char *unused)
{
	static const struct ranking rankings[] = {
		{ "pcache_sets", "the sets with the most evictions", collect_sets, set_row, 2 },
		{ "pcache_functions", "the functions with the most misses",
		  pcache_profile_functions, function_row, 2 },
		{ "pcache_mappings", "the mappings with the most misses", collect_mappings,
		  mapping_row, 4 },
	};

	if (!pcache.sets)
		return fail(out,
			    "this node has no pcache: it is on a processor that has a memory node");
	show_counters(out);
	for (size_t i = 0; i < ARRAY_SIZE(rankings) && a_program_has_run(); i++)
		if (show_ranking(out, &rankings[i]))
			return -1;
	return 0;
}
DEFINE_PROFILE_REPORT(pcache, "/prof/pcache", "the programs' misses, and where they fell",
		      show_pcache, .closing_rank = 30, .has_news = a_program_has_run);
