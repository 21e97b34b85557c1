/*
 * /prof/lockstat. Each backtrace has a row in Nanos's format, then a line with what that format
 * has no place for. The waits by lock and by thread follow. Documentation/locks.md has the fields.
 */
#include <lego/files.h>
#include <lego/printk.h>
#include <lib/string.h>

#include "lockstat.h"

#define FIGURES "%llu/%llu/%llu/%llu"
#define FIGURES_OF(figures) (figures).count, (figures).total, (figures).min, (figures).max

/* Returns whether the backtrace goes on beyond the last frame of the line. */
static bool format_nanos_row(char *line, const struct lockstat_row *row)
{
	char name[LOCKSTAT_NAME_SIZE];

	format(line, LOG_LINE_MAX, "0x%016lx %s %llu %llu %llu %llu %llu %llu %llu %llu %llu %llu",
	       row->lock, row->type == LOCK_MUTEX ? "mutex" : "spin",
	       row->uncontended + row->wait.count, row->wait.count, row->tries, row->spins.total,
	       row->spins.min, row->spins.max, row->hold.total, row->hold.min, row->hold.max,
	       row->sleeps);
	for (int depth = 0; depth < LOCKSTAT_FRAMES && row->frames[depth]; depth++) {
		unsigned long address = (long)row->frames[depth];
		size_t length = strlen(line);

		lockstat_name_frame(name, address);
		/* Whole frames only: outer ones are left out if the line is full. */
		if (format(line + length, LOG_LINE_MAX - length, " 0x%016lx [%s]", address, name) >=
		    LOG_LINE_MAX - length) {
			line[length] = 0;
			return true;
		}
	}
	return row->cut;
}

static void show_backtrace(struct report *report, const struct lockstat_row *row)
{
	char line[LOG_LINE_MAX], name[LOCKSTAT_NAME_SIZE];
	bool cut = format_nanos_row(line, row);

	report_row(report, "%s", line);
	lockstat_name_lock(name, row->lock);
	report_line(
		report,
		"  detail: type=%s name=%s several=%d lock_frames=%#x holds=%llu rpc_holds=%llu wait=" FIGURES
		" blocking=" FIGURES " cut=%d",
		lockstat_type_names[row->type], name, row->several, lockstat_lock_frames(row),
		row->hold.count, row->rpc_holds, FIGURES_OF(row->wait), FIGURES_OF(row->blocking),
		cut);
}

static void show_lock(struct report *report, const struct lockstat_row *row)
{
	char name[LOCKSTAT_NAME_SIZE];

	lockstat_name_lock(name, row->lock);
	report_row(report, "  by lock: type=%s wait=" FIGURES " id=0x%016lx name=%s",
		   lockstat_type_names[row->type], FIGURES_OF(row->wait), row->lock, name);
}

static void show_thread(struct report *report, const struct lockstat_row *row)
{
	report_row(report, "  by thread: type=%s wait=" FIGURES " id=%d name=%s",
		   lockstat_type_names[row->type], FIGURES_OF(row->wait), row->thread_id,
		   row->thread_name);
}

static int lockstat_show(struct output *out, const char *unused)
{
	static void (*const show_row[])(struct report *, const struct lockstat_row *) = {
		[BY_BACKTRACE] = show_backtrace, [BY_LOCK] = show_lock, [BY_THREAD] = show_thread
	};
	struct lockstat_snapshot snapshot;
	struct report report;

	if (lockstat_snapshot_take(out, &snapshot))
		return -1;
	report_begin(&report, out, "lockstat");
	report_line(&report, "Kernel Lock Statistics");
	for (int view = 0; view < NR_LOCKSTAT_VIEWS; view++)
		for (size_t index = 0; index < snapshot.views[view].count; index++)
			show_row[view](&report, &snapshot.views[view].rows[index]);
	lockstat_note_limits(&report, &snapshot);
	if (snapshot.untimed)
		report_note(&report, "Not timed: %llu holds began with %d spinlocks already held.",
			    snapshot.untimed, LOCKSTAT_NESTING);
	format_append(report.end_fields, sizeof(report.end_fields),
		      " khz=%llu lost_by_lock=%llu lost_by_thread=%llu", clock_info.khz,
		      snapshot.views[BY_LOCK].lost, snapshot.views[BY_THREAD].lost);
	report_end(&report);
	lockstat_snapshot_free(&snapshot);
	return 0;
}
DEFINE_FILE(lockstat, "/prof/lockstat", "every lock's acquisitions, waits and holds, by backtrace",
	    .show = lockstat_show, .closing_rank = 40, .has_news = lockstat_has_news);
