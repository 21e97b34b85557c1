/* /prof/processes: the summary's figures for each process that has ended, and the other tables by process. */
#include <lego/kpctl.h>
#include <lego/profile/process_map.h>
#include <lib/text.h>

#include "../pcache/pcache_profile.h"
#include "process.h"

#define MAX_ROWS 256

/* Guarded by tasks_lock. The last row takes all that come after the others are used. */
static struct row {
	char name[TASK_NAME_SIZE + 16];
	struct usage usage;
} rows[MAX_ROWS + 1];
static u64 nr_ended;

void process_profile_add(const struct process *process)
{
	struct row *row = &rows[min(nr_ended, (u64)MAX_ROWS)];

	if (nr_ended++ <= MAX_ROWS)
		row->usage = (struct usage){ 0 };
	format(row->name, sizeof(row->name), nr_ended > MAX_ROWS ? "[others]" : "%s/%d",
	       process->name, process->pid);
	make_printable(row->name);
	usage_add(&row->usage, &process->ended_threads);
}

void process_profile_reset(void)
{
	mutex_lock(&tasks_lock);
	nr_ended = 0;
	mutex_unlock(&tasks_lock);
}

static int show_processes(struct output *out, const char *unused)
{
	static const struct column columns[] = { { "active(ns)", 0 },
						 { "remote_wait(ns)", 0 },
						 { "misses", 0 },
						 { "remote_misses", 0 } };
	struct report report;

	table_begin(&report, out, "processes", "each process from its start to its end", 24,
		    columns);
	for (u64 i = 0; i < min(READ_ONCE(nr_ended), MAX_ROWS + 1ULL); i++) {
		const struct usage *usage = &rows[i].usage;

		table_row(&report, rows[i].name, ticks_to_ns(usage->active_ticks),
			  ticks_to_ns(usage->misses.wait_ticks), usage->misses.all,
			  usage->misses.remote);
	}
	table_rule(&report);
	report_end(&report);
	return process_maps_show(out);
}

static bool a_job_has_forked(void)
{
	return job.processes_started > 1;
}
DEFINE_PROFILE_REPORT(processes, "/prof/processes", "the time and the misses of each process",
		      show_processes, .closing_rank = LAST_CLOSING_RANK - 1,
		      .has_news = a_job_has_forked);
