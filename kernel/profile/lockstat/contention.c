/* /prof/contention: the table of `perf lock contention`, with the backtraces added up by caller. */
#include <lego/files.h>
#include <lib/sort.h>

#include "lockstat.h"

#define TIME_SIZE 32

/* 0 if the whole backtrace is the scheduler's. */
static s32 caller_of(const struct lockstat_row *row)
{
	int depth = __builtin_ctz(~lockstat_lock_frames(row));

	return depth < LOCKSTAT_FRAMES ? row->frames[depth] : 0;
}

static int by_caller(const void *a, const void *b)
{
	const struct lockstat_row *left = a, *right = b;

	return COMPARE((u32)caller_of(left), (u32)caller_of(right)) ?:
		       COMPARE(left->type, right->type);
}

static int by_falling_wait(const void *a, const void *b)
{
	const struct lockstat_row *left = a, *right = b;

	return COMPARE(right->wait.total, left->wait.total) ?: by_caller(a, b);
}

static void add_up_by_caller(struct lockstat_merged *merged)
{
	size_t count = 0;

	sort(merged->rows, merged->count, sizeof(*merged->rows), by_caller);
	for (size_t index = 0; index < merged->count; index++) {
		if (count && !by_caller(&merged->rows[count - 1], &merged->rows[index]))
			lockstat_merge_row(&merged->rows[count - 1], &merged->rows[index]);
		else
			merged->rows[count++] = merged->rows[index];
	}
	merged->count = count;
	sort(merged->rows, count, sizeof(*merged->rows), by_falling_wait);
}

static const char *time_text(char *text, u64 ns)
{
	static const struct {
		u64 ns;
		const char *name;
	} units[] = { { 3600 * NSEC_PER_SEC, "h " },
		      { 60 * NSEC_PER_SEC, "m " },
		      { NSEC_PER_SEC, "s " },
		      { NSEC_PER_MSEC, "ms" },
		      { NSEC_PER_USEC, "us" } };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		u64 hundredths = scale(ns, 100, units[i].ns);

		if (ns >= units[i].ns) {
			format(text, TIME_SIZE, "%llu.%02llu %s", hundredths / 100,
			       hundredths % 100, units[i].name);
			return text;
		}
	}
	format(text, TIME_SIZE, "%llu ns", ns);
	return text;
}

static const char *caller_text(char *name, const struct lockstat_row *row)
{
	if (!caller_of(row))
		return "[none]";
	lockstat_name_frame(name, (long)caller_of(row));
	return name;
}

static void show_caller(struct report *report, const struct lockstat_row *row)
{
	char total[TIME_SIZE], longest[TIME_SIZE], average[TIME_SIZE], caller[LOCKSTAT_NAME_SIZE];

	report_row(report, "%10llu %12s %12s %12s   %10s   %s", row->wait.count,
		   time_text(total, row->wait.total), time_text(longest, row->wait.max),
		   time_text(average, row->wait.total / row->wait.count),
		   lockstat_type_names[row->type], caller_text(caller, row));
}

static void note_rpc_holds(struct report *report, const struct lockstat_row *row)
{
	char lock[LOCKSTAT_NAME_SIZE], caller[LOCKSTAT_NAME_SIZE];

	lockstat_name_lock(lock, row->lock);
	if (lock[0] == '-')
		format(lock, sizeof(lock), "0x%016lx", row->lock);
	report_note(report, "Held across an RPC: %s %s%s, by %s, in %llu of %llu holds.",
		    lockstat_type_names[row->type], lock, row->several ? " and others" : "",
		    caller_text(caller, row), row->rpc_holds, row->hold.count);
}

static int lockstat_show_contention(struct output *out, const char *unused)
{
	struct lockstat_snapshot snapshot;
	struct lockstat_merged *callers = &snapshot.views[BY_BACKTRACE];
	struct report report;

	if (lockstat_snapshot_take(out, &snapshot))
		return -1;
	add_up_by_caller(callers);
	report_begin(&report, out, "contention");
	report_line(&report, "Kernel Lock Contention");
	report_line(&report, "%10s %12s %12s %12s   %10s   %s", "contended", "total wait",
		    "max wait", "avg wait", "type", "caller");
	for (size_t index = 0; index < callers->count; index++)
		if (callers->rows[index].wait.count)
			show_caller(&report, &callers->rows[index]);
	for (size_t index = 0; index < callers->count; index++)
		if (callers->rows[index].rpc_holds)
			note_rpc_holds(&report, &callers->rows[index]);
	lockstat_note_limits(&report, &snapshot);
	report_end(&report);
	lockstat_snapshot_free(&snapshot);
	return 0;
}
DEFINE_FILE(lockstat_contention, "/prof/contention", "waits for locks, by caller",
	    .show = lockstat_show_contention, .closing_rank = 41, .has_news = lockstat_has_news);
