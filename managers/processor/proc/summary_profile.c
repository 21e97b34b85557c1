/* /prof/summary: what the programs' time went to. It covers the same time as /prof/pcache. */
#include <lego/kpctl.h>
#include <lego/mutex.h>

#include "../pcache/pcache_profile.h"
#include "process.h"

struct times {
	u64 run, active;
};

/* All guarded by profile_control_mutex: */
static struct times counted;
static struct times seen; /* of the running program, at the last look */
static char last_program[PATH_SIZE];
static int nr_programs; /* since the last reset */
static bool running;

static void look_at_program(bool count)
{
	struct times now;

	if (!running)
		return;
	now.run = (READ_ONCE(job.ended_at) ?: clock_ticks()) - job.started_at;
	now.active = job_active_ticks();
	if (count) {
		counted.run += max((s64)(now.run - seen.run), 0LL);
		counted.active += max((s64)(now.active - seen.active), 0LL);
	}
	seen = now;
}

void summary_profile_start(void)
{
	look_at_program(false);
	exact_show(EXACT_COUNTS_START, &counted);
}

void summary_profile_stop(void)
{
	look_at_program(true);
	exact_show(EXACT_COUNTS_STOP, &counted);
}

void summary_profile_reset(void)
{
	counted = (struct times){ 0 };
	exact_show(EXACT_COUNTS_RESET, &counted);
	WRITE_ONCE(pcache_footprint.peak, READ_ONCE(pcache_footprint.now));
	nr_programs = running;
	process_profile_reset();
}

void summary_profile_running(bool now_running)
{
	mutex_lock(&profile_control_mutex);
	look_at_program(profiler_recording(pcache));
	running = now_running;
	seen = (struct times){ 0 };
	nr_programs += running;
	format(last_program, sizeof(last_program), "%s", job.path);
	mutex_unlock(&profile_control_mutex);
}

void summary_note_programs(struct report *report)
{
	if (nr_programs > 1)
		report_note(report, "%d programs have run since the boot or the last `all reset`.",
			    nr_programs);
}

static int summary_verb(struct output *out, int argc, const char **argv)
{
	int action = profiler_action_named(argv[0]);

	if (action < 0)
		return fail(out, "unknown action '%.200s'; usage: summary on|off|reset", argv[0]);
	return profiler_switch(out, &pcache_profiler, action);
}
DEFINE_KPCTL_VERB(summary, summary_verb, 1, 1, "on|off|reset", "the same as for pcache");

static bool a_program_has_run(void)
{
	return last_program[0];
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
	struct pcache_totals totals;
	const struct histogram *latency = &totals.remote_miss_ticks;
	struct report report;
	u64 waited, stolen, remote;

	if (!last_program[0])
		return fail(out, "no program has run yet: use `run`");
	look_at_program(profiler_recording(pcache));
	pcache_profile_totals(&totals);
	waited = totals.remote_wait_ticks;
	stolen = totals.steal_ticks;
	remote = histogram_count(latency);
	table_begin(&report, out, "summary", last_program, 18, columns);
	time_row(&report, "run", counted.run, true);
	time_row(&report, "threads_active", counted.active, true);
	table_row(&report, "remote_wait", ticks_to_ns(waited), percent_x100(waited, counted.active),
		  NO_VALUE);
	if (steal_is_counted)
		table_row(&report, "host_steal", ticks_to_ns(stolen),
			  percent_x100(stolen, counted.active), NO_VALUE);
	table_row(&report, "misses", NO_VALUE, NO_VALUE,
		  pcache_profile_all_misses(totals.counters));
	table_row(&report, "remote_misses", NO_VALUE, NO_VALUE, remote);
	table_row(&report, "footprint", NO_VALUE, NO_VALUE, READ_ONCE(pcache_footprint.peak));
	time_row(&report, "remote_miss_avg", scale(latency->total, 1, remote), remote);
	time_row(&report, "remote_miss_p50", histogram_quantile(latency, 500), remote);
	time_row(&report, "remote_miss_p99", histogram_quantile(latency, 990), remote);
	table_rule(&report);
	report_note(&report,
		    "The threads spent " PERCENT_FORMAT
		    "%% of their active time waiting for remote memory.",
		    PERCENT_ARGS(waited, counted.active));
	if (stolen > counted.active / 100)
		report_note(&report,
			    "Another " PERCENT_FORMAT
			    "%% went by in misses while the host was not running a virtual CPU.",
			    PERCENT_ARGS(stolen, counted.active));
	summary_note_programs(&report);
	report_end(&report);
	return 0;
}
DEFINE_PROFILE_REPORT(summary, "/prof/summary", "the programs' run time and their wait for memory",
		      show_summary, .closing_rank = LAST_CLOSING_RANK,
		      .has_news = a_program_has_run);
