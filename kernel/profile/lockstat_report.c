/*
 * /prof/lockstat: each backtrace in Nanos's format with a line of detail, then the waits by lock and
 * by thread. /prof/contention: the table of `perf lock contention`. Documentation/locks.md has both.
 */
#include <asm/setup.h>
#include <lego/profile/profiler.h>
#include <lego/symbols.h>
#include <lib/sort.h>
#include <lib/string.h>

#include "lockstat.h"

#define NAME_SIZE 160
#define TIME_SIZE 32
#define TIMES "%llu/%llu/%llu/%llu"
#define TIMES_OF(stat)                                                                   \
	(stat).count, ticks_to_ns((stat).total), ticks_to_ns(profile_stat_min(&(stat))), \
		ticks_to_ns((stat).max)

static const char *const type_names[NR_LOCK_TYPES] = {
	[LOCK_SPIN] = "spinlock",
	[LOCK_MUTEX] = "mutex",
	[LOCK_READ] = "rwlock:R",
	[LOCK_WRITE] = "rwlock:W",
};

/* The threads' and the handlers' backtraces are one list. */
struct tables {
	struct map_snapshot maps[NR_LOCKSTAT_MAPS];
	struct lockstat_row *rows;
	size_t count;
};

void lockstat_reconcile(struct profile_stat *stat)
{
	if (!stat->count || !stat->inverted_min)
		*stat = (struct profile_stat){ 0 };
	else if (stat->total / stat->count >= stat->max)
		stat->total = stat->count * stat->max;
	stat->total = max(stat->total, stat->max);
}

static u64 acquisitions(const struct lockstat_row *row)
{
	return max(row->head.count - min(row->head.count, row->tries + row->visits),
		   row->wait.count);
}

static int by_falling_waits(const void *a, const void *b)
{
	const struct lockstat_row *left = a, *right = b;

	if (left->wait.count != right->wait.count)
		return COMPARE(right->wait.count, left->wait.count);
	return COMPARE(acquisitions(right), acquisitions(left)) ?:
		       COMPARE(left->first_seen, right->first_seen);
}

static void add_backtraces(struct tables *tables, const struct map_snapshot *map)
{
	for (u32 i = 0; i < map->nr_rows; i++) {
		struct lockstat_row *row = snapshot_row(map, i);

		lockstat_reconcile(&row->hold);
		lockstat_reconcile(&row->wait);
		lockstat_reconcile(&row->spins);
		lockstat_reconcile(&row->blocking);
		/* Else it has only a mutex's releases, and the row that took it was evicted. */
		if (row->lock)
			tables->rows[tables->count++] = *row;
	}
}

/* Ends the report that `print` has begun with the notes on the mode and on losses. */
static int show_tables(struct output *out, const char *name,
		       void (*print)(struct report *report, struct tables *tables))
{
	static const char *const modes[] = { "off", "full", "contention", "mixed" };
	struct tables tables = { 0 };
	struct map_snapshot *maps = tables.maps;
	struct report report;
	int status = 0;

	for (int map = 0; map < NR_LOCKSTAT_MAPS && !status; map++)
		status =
			profile_map_read(out, lockstat_maps[map], ALL_CPUS, NULL, NULL, &maps[map]);
	tables.rows = port_alloc((maps[IN_THREADS].nr_rows + maps[IN_HANDLERS].nr_rows + 1) *
				 sizeof(*tables.rows));
	if (!status && !tables.rows)
		status = fail(out, "out of memory for a copy of the lock tables");
	if (!status) {
		add_backtraces(&tables, &maps[IN_THREADS]);
		add_backtraces(&tables, &maps[IN_HANDLERS]);
		report_begin(&report, out, name);
		format(report.end_fields, sizeof(report.end_fields), " mode=%s",
		       modes[lockstat_modes_used >> LOCKSTAT_FULL]);
		print(&report, &tables);
		report.lost = maps[IN_THREADS].rest + maps[IN_HANDLERS].rest;
		if (!lockstat_modes_used)
			report_note(&report,
				    "Nothing recorded; start with: echo lockstat on > /prof/kpctl");
		if (lockstat_modes_used & 1U << LOCKSTAT_CONTENTION)
			report_note(
				&report,
				"In contention-only mode, holds and acquisitions without a wait were not recorded.");
		if (report.lost)
			report_note(
				&report,
				"Dropped: %llu events of rare backtraces made room in a full table; boot with a higher lockstat.rows.",
				report.lost);
		report_end(&report);
	}
	for (int map = 0; map < NR_LOCKSTAT_MAPS; map++)
		port_free(maps[map].rows);
	port_free(tables.rows);
	return status;
}

static const char *frame_name(char *name, long address)
{
	struct symbol function = { "unknown", address, 0 };

	/* A call that never returns can be its function's last instruction. */
	symbol_lookup(address - 1, &function);
	format(name, NAME_SIZE, "%.120s+0x%lx", function.name, address - function.start);
	return name;
}

static bool name_variable(char *name, unsigned long address)
{
	struct symbol variable;

	if (!symbol_lookup(address, &variable))
		return false;
	format(name, NAME_SIZE, address == variable.start ? "%.120s" : "%.120s+0x%lx",
	       variable.name, address - variable.start);
	return true;
}

/* The variable that holds a lock, or "-" if it was allocated. */
static const char *lock_name(char *name, unsigned long lock)
{
	int cpu;

	for_each_online_cpu(cpu) {
		unsigned long original = lock - per_cpu_offset[cpu];

		if (original >= (unsigned long)per_cpu_start &&
		    original < (unsigned long)per_cpu_end && name_variable(name, original)) {
			format_append(name, NAME_SIZE, "@cpu%d", cpu);
			return name;
		}
	}
	return name_variable(name, lock) ? name : "-";
}

/* A bit for each frame that is a lock's, the scheduler's or a marked wrapper's. */
static unsigned int lock_frames(const struct lockstat_row *row)
{
	unsigned int mask = 0;

	for (int depth = 0; depth < LOCKSTAT_FRAMES && row->frames[depth]; depth++)
		mask |= in_lock_text(row->frames[depth] - 1L) << depth;
	return mask;
}

static void print_backtrace(struct report *report, const struct lockstat_row *row)
{
	char line[LOG_LINE_MAX], name[NAME_SIZE];
	bool full = false;

	format(line, sizeof(line), "0x%016lx %s %llu %llu %llu %llu %llu %llu %llu %llu %llu %llu",
	       row->lock, row->type == LOCK_MUTEX ? "mutex" : "spin", acquisitions(row),
	       row->wait.count, row->tries, row->spins.total, profile_stat_min(&row->spins),
	       row->spins.max, row->hold.total, profile_stat_min(&row->hold), row->hold.max,
	       row->sleeps);
	for (int depth = 0; depth < LOCKSTAT_FRAMES && row->frames[depth] && !full; depth++) {
		size_t length = strlen(line), room = sizeof(line) - length;
		long address = row->frames[depth];

		/* Whole frames only: outer ones are left out if the line is full. */
		full = format(line + length, room, " 0x%016lx [%s]", address,
			      frame_name(name, address)) >= room;
		if (full)
			line[length] = 0;
	}
	report_row(report, "%s", line);
	report_line(
		report,
		"  detail: type=%s name=%s several=%d lock_frames=%#x holds=%llu rpc_holds=%llu wait=" TIMES
		" blocking=" TIMES " cut=%d",
		type_names[row->type], lock_name(name, row->lock), !!row->other_locks,
		lock_frames(row), row->hold.count, row->rpc_holds, TIMES_OF(row->wait),
		TIMES_OF(row->blocking), row->cut || full);
}

static void print_lockstat(struct report *report, struct tables *tables)
{
	char name[NAME_SIZE];
	u64 untimed = 0;
	int cpu;

	report_line(report, "Kernel Lock Statistics");
	sort(tables->rows, tables->count, sizeof(*tables->rows), by_falling_waits);
	for (size_t i = 0; i < tables->count; i++)
		print_backtrace(report, &tables->rows[i]);
	for (int map = BY_LOCK; map <= BY_THREAD; map++) {
		for (u32 i = 0; i < tables->maps[map].nr_rows; i++) {
			struct waiter_row *row = snapshot_row(&tables->maps[map], i);

			lockstat_reconcile(&row->wait);
			if (row->wait.count)
				report_row(report,
					   map == BY_LOCK ? "  by lock: type=%s wait=" TIMES
							    " id=0x%016lx name=%s" :
							    "  by thread: type=%s wait=" TIMES
							    " id=%lu name=%s",
					   type_names[row->type], TIMES_OF(row->wait), row->id,
					   map == BY_LOCK ? lock_name(name, row->id) :
							    row->thread_name);
		}
	}
	for_each_online_cpu(cpu)
		untimed += READ_ONCE(per_cpu(lockstat_untimed, cpu));
	if (untimed)
		report_note(report, "Not timed: %llu holds began with %d spinlocks already held.",
			    untimed, LOCKSTAT_NESTING);
	format_append(report->end_fields, sizeof(report->end_fields),
		      " khz=%llu lost_by_lock=%llu lost_by_thread=%llu", clock_info.khz,
		      tables->maps[BY_LOCK].rest, tables->maps[BY_THREAD].rest);
}

/* 0 if the whole backtrace is the scheduler's. */
static s32 caller_of(const struct lockstat_row *row)
{
	int depth = __builtin_ctz(~lock_frames(row));

	return depth < LOCKSTAT_FRAMES ? row->frames[depth] : 0;
}

static const char *caller_name(char *name, const struct lockstat_row *row)
{
	return caller_of(row) ? frame_name(name, caller_of(row)) : "[none]";
}

static int by_caller(const void *a, const void *b)
{
	const struct lockstat_row *left = a, *right = b;

	return COMPARE((u32)caller_of(left), (u32)caller_of(right)) ?:
		       COMPARE(left->type, right->type);
}

static int by_falling_wait_time(const void *a, const void *b)
{
	const struct lockstat_row *left = a, *right = b;

	return COMPARE(right->wait.total, left->wait.total) ?: by_caller(a, b);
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

static void print_contention(struct report *report, struct tables *tables)
{
	char total[TIME_SIZE], longest[TIME_SIZE], mean[TIME_SIZE], caller[NAME_SIZE];
	struct lockstat_row *rows = tables->rows, *end = rows;

	sort(rows, tables->count, sizeof(*rows), by_caller);
	for (const struct lockstat_row *row = rows; row < rows + tables->count; row++) {
		if (end > rows && !by_caller(end - 1, row))
			lockstat_merge_rows(end - 1, row);
		else
			*end++ = *row;
	}
	sort(rows, end - rows, sizeof(*rows), by_falling_wait_time);
	report_line(report, "Kernel Lock Contention");
	report_line(report, "%10s %12s %12s %12s   %10s   %s", "contended", "total wait",
		    "max wait", "avg wait", "type", "caller");
	for (const struct lockstat_row *row = rows; row < end; row++)
		if (row->wait.count)
			report_row(report, "%10llu %12s %12s %12s   %10s   %s", row->wait.count,
				   time_text(total, ticks_to_ns(row->wait.total)),
				   time_text(longest, ticks_to_ns(row->wait.max)),
				   time_text(mean, ticks_to_ns(row->wait.total) / row->wait.count),
				   type_names[row->type], caller_name(caller, row));
	for (const struct lockstat_row *row = rows; row < end; row++) {
		char lock[NAME_SIZE];

		if (!row->rpc_holds)
			continue;
		if (lock_name(lock, row->lock) != lock)
			format(lock, sizeof(lock), "0x%016lx", row->lock);
		report_note(report, "Held across an RPC: %s %s%s, by %s, in %llu of %llu holds.",
			    type_names[row->type], lock, row->other_locks ? " and others" : "",
			    caller_name(caller, row), row->rpc_holds, row->hold.count);
	}
}

static int show_lockstat(struct output *out, const char *unused)
{
	return show_tables(out, "lockstat", print_lockstat);
}

static int show_contention(struct output *out, const char *unused)
{
	return show_tables(out, "contention", print_contention);
}

static bool lockstat_has_news(void)
{
	return READ_ONCE(lockstat_modes_used);
}
DEFINE_PROFILE_REPORT(lockstat, "/prof/lockstat",
		      "every lock's acquisitions, waits and holds, by backtrace", show_lockstat,
		      .closing_rank = 40, .has_news = lockstat_has_news);
DEFINE_PROFILE_REPORT(lockstat_contention, "/prof/contention", "waits for locks, by caller",
		      show_contention, .closing_rank = 41, .has_news = lockstat_has_news);
