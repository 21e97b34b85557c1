/* Profile points: the rare cases of recording, and the switches. They count from the first one on. */
#include <lego/kpctl.h>
#include <lego/mutex.h>
#include <lib/string.h>
#include <lib/text.h>

#include "point.h"

#define PASS_PATIENCE_MS 10

DECLARE_PROFILER(points);
DEFINE_TRACE_EVENT(point, "took:d name:s", "the span of a profile point has ended");

bool profile_points_open = true;
bool profile_points_saw_benchmark;
static bool in_untimed_pass, keep_switches;

void profile_point_record_rare(struct profile_point *point, u64 start, u64 ticks, u64 self)
{
	struct profile_counts *counts;
	unsigned long flags;

	if (start >= READ_ONCE(point->since) && !point->unlisted)
		trace_event(point, start, point->name);
	flags = port_irq_save();
	counts = port_this_cpu_ptr(point->counts);
	if (start < READ_ONCE(point->since)) {
		counts->cut++;
		counts->stale += start < point->reset_at;
	} else if ((s64)ticks < 0) {
		counts->backwards++;
	} else {
		counts->self += self;
		histogram_add(&counts->ticks, ticks);
		counts->low = ~counts->ticks.inverted_min;
		counts->limit = counts->ticks.max + 1;
	}
	port_irq_restore(flags);
}

void profile_point_record_key(struct profile_point *point, u64 start, u64 ticks, u64 self, u64 key)
{
	unsigned long flags = port_irq_save();
	int cpu = port_cpu_id();

	if (start >= READ_ONCE(point->since) && (s64)ticks >= 0 && point->keys->rows[cpu]) {
		struct profile_key_row *row = profile_map_row(point->keys, cpu, key);

		profile_stat_add(&row->times.stat, ticks);
		row->self += self;
	}
	port_irq_restore(flags);
}

void profile_key_row_merge(void *into, const void *from)
{
	stat_row_merge(into, from);
	((struct profile_key_row *)into)->self += ((const struct profile_key_row *)from)->self;
}

struct profile_point *profile_point_named(const char *name)
{
	struct profile_point *point;

	for_each_profile_point(point)
		if (!strcmp(point->name, name))
			return point;
	return NULL;
}

bool profile_point_is_on(const struct profile_point *point)
{
	return points_profiler.on && !point->switched_off;
}

static void open_or_close(void)
{
	bool allowed = (points_profiler.recording || in_untimed_pass) && !points_profiler.resetting;
	struct profile_point *point;
	u64 now = port_ticks();
	bool any = false;

	for_each_profile_point(point) {
		bool open = allowed && profile_point_is_on(point);

		if (open != (point->since != PROFILE_POINT_OFF))
			WRITE_ONCE(point->since, open ? now : PROFILE_POINT_OFF);
		any |= open;
	}
	WRITE_ONCE(profile_points_open, any);
}

/*
 * The benchmark has the log's turn, for which a report may be waiting with the mutex held. So it
 * gives up on the mutex soon, and keeps it for the whole pass.
 */
bool profile_points_begin_pass(void)
{
	u64 deadline = deadline_in_ms(PASS_PATIENCE_MS);

	while (!mutex_trylock(&profile_control_mutex)) {
		if (clock_passed(deadline))
			return false;
		port_relax();
	}
	if (profile_pauses() != 1) {
		mutex_unlock(&profile_control_mutex);
		return false;
	}
	in_untimed_pass = profile_points_saw_benchmark = true;
	open_or_close();
	return true;
}

void profile_points_end_pass(void)
{
	in_untimed_pass = false;
	open_or_close();
	mutex_unlock(&profile_control_mutex);
}

static void clear_matching(const char *pattern)
{
	struct profile_point *point;
	int cpu;

	for_each_profile_point(point)
		if (glob_match(pattern, point->name))
			WRITE_ONCE(point->since, PROFILE_POINT_OFF);
	profile_quiesce();
	for_each_profile_point(point) {
		if (!glob_match(pattern, point->name))
			continue;
		point->reset_at = port_ticks();
		port_for_each_cpu(cpu) {
			memset(port_per_cpu_ptr(point->counts, cpu), 0, sizeof(*point->counts));
			if (point->keys)
				profile_map_clear(point->keys, cpu);
		}
	}
}

static void reset_points(void)
{
	clear_matching("*");
	profile_points_saw_benchmark = false;
}

static int enable_points(struct output *out)
{
	struct profile_point *point;

	for_each_profile_point(point)
		point->switched_off &= keep_switches;
	open_or_close();
	return 0;
}

/* Points of one name are reported as one, so they share their keys' rows. */
static int init_points(struct output *out)
{
	struct profile_point *point;

	for_each_profile_point(point) {
		struct profile_point *first = profile_point_named(point->name);

		if (point->keys)
			point->keys = first->keys = first->keys ?: point->keys;
	}
	return 0;
}
DEFINE_PROFILER(points, .fixed_keys = true, .on = true, .recording = true, .init = init_points,
		.enable = enable_points, .start = open_or_close, .stop = open_or_close,
		.reset = reset_points);

static int point_verb(struct output *out, int argc, const char **argv)
{
	const char *pattern = strcmp(argv[0], "all") ? argv[0] : "*";
	int action = profiler_action_named(argv[1]), status = 0;
	struct profile_point *point;
	bool found = false;

	if (action < 0)
		return fail(out, "unknown action '%.200s'; usage: point NAME|all on|off|reset",
			    argv[1]);
	for_each_profile_point(point)
		found |= glob_match(pattern, point->name);
	if (!found)
		return fail(out, "no profile point matches '%.200s'; /prof/points lists them",
			    pattern);
	if (action == PROFILER_RESET)
		clear_matching(pattern);
	for_each_profile_point(point)
		point->switched_off = action != PROFILER_RESET && glob_match(pattern, point->name) ?
					      action == PROFILER_OFF :
					      !profile_point_is_on(point);
	/* After `points off`, this brings back the chosen ones alone. */
	keep_switches = true;
	if (action == PROFILER_ON)
		status = profiler_switch(out, &points_profiler, PROFILER_ON);
	keep_switches = false;
	open_or_close();
	return status;
}
DEFINE_KPCTL_VERB(point, point_verb, 2, 2, "NAME|all on|off|reset",
		  "switch or zero profile points; NAME may hold * and ?");
