/* /prof/summary: what the last program's time went to, in a few rows. */
#include <lego/files.h>
#include <lego/kpctl.h>
#include <lego/mutex.h>
#include <lego/report.h>

#include "../pcache/pcache_profile.h"
#include "process.h"

struct summary {
	const struct program *program;
	u64 run_ticks, active_ticks;
	struct pcache_totals pcache;
};

/* Guarded by profile_control_mutex, which also keeps `pcache reset` from moving the counts. */
static struct summary latest;

void summary_profile_record(void)
{
	mutex_lock(&profile_control_mutex);
	latest.run_ticks = process.ended_at - process.started_at;
	latest.active_ticks = process.ended_active_ticks;
	pcache_profile_whole_run(&latest.pcache);
	latest.program = process.program;
	mutex_unlock(&profile_control_mutex);
}

static bool a_program_has_ended(void)
{
	return latest.program;
}

static void time_row(struct report *report, const char *name, u64 ticks, bool known)
{
	table_row(report, name, known ? ticks_to_ns(ticks) : NO_VALUE, NO_VALUE, NO_VALUE);
}

static int show_summary(struct output *out, const char *unused)
{
	static const struct column columns[] = { { "time(ns)", 0 },
						 { "share(%)", 2 },
						 { "nr", 0 } };
	struct summary summary;
	const struct histogram *latency = &summary.pcache.remote_miss_ticks;
	struct report report;
	u64 waited, stolen, remote;

	if (!a_program_has_ended())
		return fail(out, "no program has ended yet: use `run`");
	/* A copy: the next program can end while this is printed. */
	mutex_lock(&profile_control_mutex);
	summary = latest;
	mutex_unlock(&profile_control_mutex);
	waited = summary.pcache.remote_wait_ticks;
	stolen = summary.pcache.steal_ticks;
	remote = histogram_count(latency);
	table_begin(&report, out, "summary", summary.program->path, 18, columns);
	time_row(&report, "run", summary.run_ticks, true);
	time_row(&report, "threads_active", summary.active_ticks, true);
	table_row(&report, "remote_wait", ticks_to_ns(waited),
		  percent_x100(waited, summary.active_ticks), NO_VALUE);
	if (steal_is_counted)
		table_row(&report, "host_steal", ticks_to_ns(stolen),
			  percent_x100(stolen, summary.active_ticks), NO_VALUE);
	table_row(&report, "misses", NO_VALUE, NO_VALUE,
		  pcache_profile_all_misses(&summary.pcache));
	table_row(&report, "remote_misses", NO_VALUE, NO_VALUE, remote);
	time_row(&report, "remote_miss_avg", scale(latency->total, 1, remote), remote);
	time_row(&report, "remote_miss_p50", histogram_quantile(latency, 500), remote);
	time_row(&report, "remote_miss_p99", histogram_quantile(latency, 990), remote);
	table_rule(&report);
	report_note(&report,
		    "The threads spent " PERCENT_FORMAT
		    "%% of their active time waiting for remote memory.",
		    PERCENT_ARGS(waited, summary.active_ticks));
	if (stolen > summary.active_ticks / 100)
		report_note(&report,
			    "Another " PERCENT_FORMAT
			    "%% went by in misses while the host was not running a virtual CPU.",
			    PERCENT_ARGS(stolen, summary.active_ticks));
	report_end(&report);
	return 0;
}
DEFINE_FILE(profile_summary, "/prof/summary", "the last program's run time and its wait for memory",
	    .show = show_summary, .closing_rank = LAST_CLOSING_RANK,
	    .has_news = a_program_has_ended);
