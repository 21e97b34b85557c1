/* /prof/pcache: the counters, then the sets, functions and mappings with the most trouble. */
#include <lego/files.h>
#include <lego/kpctl.h>
#include <lego/mm.h>
#include <lego/param.h>
#include <lego/profile/profiler.h>
#include <lego/report.h>
#include <lego/symbols.h>

#include "pcache_profile.h"

#define NAME_SIZE (MARKER_MAX + SYMBOL_NAME_SIZE + 24)
#define NAME_WIDTH 40

struct ranking {
	const char *table, *phase_table, *title;
	void (*append_name)(char *name, u64 key);
};

static const char *const counter_names[NR_PCACHE_COUNTERS] = {
	"misses_zerofill",    "misses_remote",	     "misses_shared",	   "misses_victim",
	"misses_late",	      "evictions",	     "write_backs",	   "preloaded",
	"prefetched",	      "prefetch_used",	     "prefetch_wasted",	   "prefetch_in_time",
	"prefetch_held_back", "write_backs_awaited", "write_backs_ridden", "victims_dropped",
	"shootdowns",	      "shootdown_ipis",	     "one_sided_reads",	   "waits_yielded",
	"bytes_sent",	      "bytes_received",
};

static u64 top_rows = 10;

DEFINE_PARAM(profile_pcache_top, "pcache.top", &top_rows, 1, 16384,
	     "rows in the rankings of /prof/pcache");

static void show_counters(struct output *out)
{
	static const struct column columns[] = { { "nr", 0 } };
	struct pcache_totals totals;
	const u64 *counters = totals.counters;
	struct report report;
	char title[128];

	pcache_profile_totals(&totals);
	format(title, sizeof(title), "%llu KiB, %llu ways, policy %s, prefetch %llu",
	       pcache.nr_sets * pcache.ways * PAGE_SIZE >> 10, pcache.ways, pcache.policy->name,
	       pcache.prefetch);
	table_begin(&report, out, "pcache", title, 20, columns);
	table_row(&report, "misses", pcache_profile_all_misses(counters));
	for (int counter = 0; counter < NR_PCACHE_COUNTERS; counter++)
		table_row(&report, counter_names[counter], counters[counter]);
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

static void show_phase_counters(struct output *out)
{
	static const struct column columns[] = { { "nr", 0 } };
	struct report report;
	char name[NAME_SIZE];

	table_begin(&report, out, "pcache_phase_counts",
		    "the counters that moved after each marker", NAME_WIDTH, columns);
	for (unsigned int phase = 0; phase < pcache_nr_phases; phase++) {
		const u64 *counters = pcache_phase_counters(phase);

		for (int counter = -1; counter < NR_PCACHE_COUNTERS; counter++) {
			format(name, sizeof(name), "%s: %s", pcache_phase_name(phase),
			       counter < 0 ? "misses" : counter_names[counter]);
			if (counter < 0 || counters[counter])
				table_row(&report, name,
					  counter < 0 ? pcache_profile_all_misses(counters) :
							counters[counter]);
		}
	}
	table_rule(&report);
	report_end(&report);
}

static void append_set(char *name, u64 set)
{
	format_append(name, NAME_SIZE, "set%llu", set);
}

static void append_function(char *name, u64 start)
{
	struct symbol function = { "[no symbol]", 0, 0 };

	symbol_lookup(start, &function);
	format_append(name, NAME_SIZE, function.size ? "%s@0x%lx" : "%s", function.name,
		      plain_address(function.start));
}

static void append_mapping(char *name, u64 mapping)
{
	format_append(name, NAME_SIZE, "%s", pcache_profile_mapping_name(mapping) ?: "[gone]");
}

static const struct ranking rankings[NR_PCACHE_RANKINGS] = {
	{ "pcache_sets", "pcache_phase_sets", "the sets with the most evictions", append_set },
	{ "pcache_functions", "pcache_phase_functions", "the functions with the most misses",
	  append_function },
	{ "pcache_mappings", "pcache_phase_mappings", "the mappings with the most misses",
	  append_mapping },
};

/* Of one phase, if it has a name. Returns how much that leaves out, and adds its rows to *nr_rows. */
static u64 show_rows(struct report *report, enum pcache_ranking ranking, const char *phase,
		     const struct map_snapshot *ranked, u64 *nr_rows)
{
	u64 left_out = ranked->total, all = ranked->total + (phase ? 0 : ranked->rest);
	char name[NAME_SIZE];

	for (u32 i = 0; i < min(top_rows, ranked->nr_rows); i++) {
		const struct map_row *row = snapshot_row(ranked, i);
		u64 mapping = ranking == RANK_MAPPINGS ? row->key : 0;

		format(name, sizeof(name), "%s%s", phase ?: "", phase ? ": " : "");
		rankings[ranking].append_name(name, row->key);
		table_row(report, name, row->count, percent_x100(row->count, all),
			  pcache_profile_mapping_misses(mapping, PCACHE_REMOTE_MISSES),
			  pcache_profile_mapping_misses(mapping, PCACHE_ZEROFILL_MISSES));
		left_out -= row->count;
	}
	*nr_rows += ranked->nr_rows - min(top_rows, ranked->nr_rows);
	return left_out;
}

static int show_ranking(struct output *out, enum pcache_ranking ranking, bool by_phase)
{
	static const struct column columns[] = {
		{ "nr", 0 }, { "share(%)", 2 }, { "remote", 0 }, { "zerofill", 0 }
	};
	struct map_snapshot ranked = { 0 };
	u64 left_out = 0, nr_rows = 0;
	struct report report;

	table_begin_columns(&report, out,
			    by_phase ? rankings[ranking].phase_table : rankings[ranking].table,
			    rankings[ranking].title, NAME_WIDTH, columns,
			    ranking == RANK_MAPPINGS && !by_phase ? 4 : 2);
	for (unsigned int phase = 0; phase < (by_phase ? pcache_nr_phases : 1); phase++) {
		report.failed = by_phase ? pcache_phase_rank(out, phase, ranking, &ranked) :
					   pcache_profile_rank(out, ranking, &ranked);
		if (report.failed)
			break;
		left_out += show_rows(&report, ranking, by_phase ? pcache_phase_name(phase) : NULL,
				      &ranked, &nr_rows);
		kfree(ranked.rows);
	}
	table_rule(&report);
	if (left_out)
		report_note(&report, "Not shown: %llu in %llu more rows.", left_out, nr_rows);
	snapshot_note_rest(&report, &ranked,
			   by_phase ? "counts, of all three rankings," : "misses");
	report_end(&report);
	return report.failed ? -1 : 0;
}

static bool a_program_has_run(void)
{
	return pcache_profile_mapping_name(0);
}

static int show_pcache(struct output *out, const char *unused)
{
	if (!pcache.sets)
		return fail(out,
			    "this node has no pcache: it is on a processor that has a memory node");
	show_counters(out);
	for (int ranking = 0; ranking < NR_PCACHE_RANKINGS && a_program_has_run(); ranking++)
		if (show_ranking(out, ranking, false))
			return -1;
	if (pcache_nr_phases)
		show_phase_counters(out);
	for (int ranking = 0; ranking < NR_PCACHE_RANKINGS && pcache_nr_phases; ranking++)
		if (show_ranking(out, ranking, true))
			return -1;
	return 0;
}
DEFINE_PROFILE_REPORT(pcache, "/prof/pcache", "the programs' misses, and where they fell",
		      show_pcache, .closing_rank = 30, .has_news = a_program_has_run);
