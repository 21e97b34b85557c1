/* Profile points: the rare cases of recording, tracing, switching and resetting. */
#include <lego/kpctl.h>
#include <lego/mutex.h>
#include <lego/smp.h>
#include <lib/string.h>
#include <lib/text.h>

#include "point.h"

DEFINE_TRACE_EVENT(point, "took:d name:s", "the span of a profile point has ended");

/* Keeps a reader from adding up counts that are half cleared. */
static DEFINE_MUTEX(points_reset_mutex);

void profile_point_record_rare(struct profile_point *point, u64 start, u64 ticks)
{
	struct profile_counts *counts;
	unsigned long flags;

	if (start >= READ_ONCE(point->since) && !point->unlisted)
		trace_event(point, start, point->name);
	local_irq_save(flags);
	counts = this_cpu_ptr(point->counts);
	if (start < READ_ONCE(point->since))
		counts->cut++;
	else if ((s64)ticks < 0)
		counts->backwards++;
	else
		histogram_add(&counts->ticks, ticks);
	local_irq_restore(flags);
}

void profile_point_sum(const char *name, cpuset_t cpus, struct profile_counts *sum)
{
	const struct profile_point *point;
	int cpu;

	mutex_lock(&points_reset_mutex);
	for_each_registered(profile_point, point) {
		if (strcmp(point->name, name))
			continue;
		for_each_cpu_in(cpu, cpus) {
			const struct profile_counts *counts = per_cpu_ptr(point->counts, cpu);

			histogram_merge(&sum->ticks, &counts->ticks);
			sum->cut += counts->cut;
			sum->backwards += counts->backwards;
		}
	}
	mutex_unlock(&points_reset_mutex);
}

static void open_or_close(struct profile_point *point)
{
	if (point->switched_off || profile_paused())
		WRITE_ONCE(point->since, PROFILE_POINT_OFF);
	else if (point->since == PROFILE_POINT_OFF)
		WRITE_ONCE(point->since, clock_ticks());
}

static void pause_changed(void)
{
	struct profile_point *point;

	for_each_registered(profile_point, point)
		open_or_close(point);
}

/* Drops the spans of the early boot, when the CPUs' clocks were still unchecked. */
static int init_points(struct output *out)
{
	return profile_control(out, 3, (const char *[]){ "point", "all", "reset" });
}
DEFINE_PROFILE_FACILITY(points, .init = init_points, .pause_changed = pause_changed);

static void clear_matching(void *pattern)
{
	struct profile_point *point;

	for_each_registered(profile_point, point)
		if (glob_match(pattern, point->name))
			memset(this_cpu_ptr(point->counts), 0, sizeof(*point->counts));
}

static int point_verb(struct output *out, int argc, const char **argv)
{
	const char *pattern = strcmp(argv[0], "all") ? argv[0] : "*";
	bool reset = !strcmp(argv[1], "reset"), off = !strcmp(argv[1], "off"), found = false;
	struct profile_point *point;

	if (!reset && !off && strcmp(argv[1], "on"))
		return fail(out, "unknown action '%.200s'; usage: point NAME|all on|off|reset",
			    argv[1]);
	for_each_registered(profile_point, point) {
		if (!glob_match(pattern, point->name))
			continue;
		found = true;
		if (reset)
			WRITE_ONCE(point->since, PROFILE_POINT_OFF);
		else
			point->switched_off = off;
	}
	if (!found)
		return fail(out, "no profile point matches '%.200s'; /prof/points lists them",
			    pattern);
	if (reset) {
		mutex_lock(&points_reset_mutex);
		on_each_cpu(clear_matching, (void *)pattern);
		mutex_unlock(&points_reset_mutex);
	}
	pause_changed();
	return 0;
}
DEFINE_KPCTL_VERB(point, point_verb, 2, 2, "NAME|all on|off|reset",
		  "switch or zero profile points; NAME may hold * and ?");
