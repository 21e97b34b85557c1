/* The reports of the profile points: all of them, each CPU's share, and one point's histogram. */
#include <lego/profile/profiler.h>
#include <lib/string.h>

#include "point.h"

#define RULE                                                                                 \
	"-------  -----------------------------------  ----------------  ----------------  " \
	"----------------  ----------  ----------  ----------  ----------  ----------  "     \
	"--------------  ------  ------"

/* One row of /prof/points. Times are in ticks. */
struct point_row {
	const char *name;
	struct profile_stat times;
	u64 self, open;
	const struct histogram *histogram; /* a key has none */
};

/* Guarded by profile_control_mutex. It is too large for a stack. */
static struct profile_counts point_sum;

/* One name can be defined in several places; it is reported once, with the counts of all. */
static bool is_first_of_its_name(const struct profile_point *point)
{
	return point == profile_point_named(point->name);
}

void profile_point_sum(const char *name, cpuset_t cpus, struct profile_counts *sum)
{
	const struct profile_point *point;
	int cpu;

	for_each_profile_point(point) {
		for_each_cpu_in(cpu, strcmp(point->name, name) ? 0 : cpus) {
			const struct profile_counts *counts = port_per_cpu_ptr(point->counts, cpu);

			/* First, so that spans that come and go meanwhile do not look open. */
			sum->begun += READ_ONCE(counts->begun);
			if (counts->ticks.inverted_min)
				histogram_merge(&sum->ticks, &counts->ticks);
			sum->self += counts->self;
			sum->cut += counts->cut;
			sum->stale += counts->stale;
			sum->backwards += counts->backwards;
		}
	}
}

static u64 sum_counts(const char *name, cpuset_t cpus, struct profile_counts *sum)
{
	memset(sum, 0, sizeof(*sum));
	profile_point_sum(name, cpus, sum);
	return histogram_count(&sum->ticks);
}

static u64 quantile_ns(const struct profile_counts *counts, unsigned int permille)
{
	return ticks_to_ns(histogram_quantile(&counts->ticks, permille));
}

static struct profile_stat times_of(const struct profile_counts *counts, u64 count)
{
	return (struct profile_stat){ count, counts->ticks.total, counts->ticks.max,
				      counts->ticks.inverted_min };
}

/* A span that ends while the counts are read can be in the total and not yet in the count. */
static u64 mean_ns(struct profile_stat times)
{
	u64 mean = scale(ticks_to_ns(times.total), 1, times.count);

	return times.count ?
		       clamp(mean, ticks_to_ns(profile_stat_min(&times)), ticks_to_ns(times.max)) :
		       0;
}

static void append_cell(char *text, size_t size, int width, bool known, u64 value)
{
	if (known)
		format_append(text, size, "  %*llu", width, value);
	else
		format_append(text, size, "  %*s", width, "-");
}

static void show_row(struct report *report, const struct profile_point *point,
		     const struct point_row *row)
{
	static const unsigned int permilles[] = { 500, 990, 999 };
	u64 total = ticks_to_ns(row->times.total);
	u64 self = clamp((s64)row->self, 0LL, (s64)row->times.total);
	char cells[160] = "";

	for (size_t i = 0; i < ARRAY_SIZE(permilles); i++)
		append_cell(cells, sizeof(cells), 10, row->histogram,
			    row->histogram ?
				    ticks_to_ns(histogram_quantile(row->histogram, permilles[i])) :
				    0);
	append_cell(cells, sizeof(cells), 14, port_has_self_time() && (row->self || !total),
		    ticks_to_ns(self));
	append_cell(cells, sizeof(cells), 6, row->histogram, row->open);
	report_row(report, "%7s  %35s  %6llu.%09llu  %16llu  %16llu  %10llu  %10llu%s  %s:%d",
		   profile_point_is_on(point) ? "on" : "off", row->name, total / NSEC_PER_SEC,
		   total % NSEC_PER_SEC, row->times.count, mean_ns(row->times),
		   ticks_to_ns(profile_stat_min(&row->times)), ticks_to_ns(row->times.max), cells,
		   point->file, point->line);
}

/* Returns how many spans belong to keys that have lost their row. */
static u64 show_keys(struct report *report, const struct profile_point *point)
{
	struct map_snapshot keys;
	char name[128];

	if (profile_map_read(report->out, point->keys, ALL_CPUS, NULL, NULL, &keys)) {
		report->failed = true;
		return 0;
	}
	snapshot_sort_by_key(&keys);
	for (u32 i = 0; i < keys.nr_rows; i++) {
		const struct profile_key_row *row = snapshot_row(&keys, i);
		const char *label = point->key_name ? point->key_name(row->times.head.key) : NULL;

		if (label)
			format(name, sizeof(name), "%s/%s", point->name, label);
		else
			format(name, sizeof(name), "%s/%llu", point->name, row->times.head.key);
		show_row(report, point,
			 &(struct point_row){ name, row->times.stat, row->self, 0, NULL });
	}
	port_free(keys.rows);
	return keys.rest;
}

static void note_costs(struct report *report, u64 cut, u64 backwards)
{
	u64 outside, inside;

	profile_point_cost(&outside, &inside);
	report_note(
		report,
		"Probe cost: %llu ns a span, of which %llu ns fall inside the span. Nothing is subtracted.",
		ticks_to_ns(outside), ticks_to_ns(inside));
	if (cut)
		report_note(report, "Left out: %llu spans that a switch, pause or reset fell into.",
			    cut);
	if (backwards)
		report_note(report,
			    "Left out: %llu spans that ended on a CPU whose clock is behind.",
			    backwards);
	report->lost = cut + backwards;
}

static int show_points(struct output *out, const char *unused)
{
	const struct profile_counts *sum = &point_sum;
	u64 cut = 0, backwards = 0, keyless = 0;
	const struct profile_point *point;
	struct report report;

	report_begin(&report, out, "points");
	report_line(&report, "Kernel Profile Points");
	report_line(&report,
		    "%7s  %35s  %16s  %16s  %16s  %10s  %10s  %10s  %10s  %10s  %14s  %6s  %s",
		    "Status", "Name", "Total(s)", "NR", "Avg(ns)", "Min(ns)", "Max(ns)", "p50(ns)",
		    "p99(ns)", "p99.9(ns)", "Self(ns)", "Open", "Source");
	report_line(&report, RULE);
	for_each_profile_point(point) {
		u64 count, ended;

		if (!is_first_of_its_name(point))
			continue;
		count = sum_counts(point->name, ALL_CPUS, &point_sum);
		ended = count + sum->backwards + sum->cut - sum->stale;
		show_row(&report, point,
			 &(struct point_row){ point->name, times_of(sum, count), sum->self,
					      sum->begun - min(ended, sum->begun), &sum->ticks });
		keyless += point->keys ? show_keys(&report, point) : 0;
		cut += sum->cut;
		backwards += sum->backwards;
	}
	report_line(&report, RULE);
	note_costs(&report, cut, backwards);
	if (keyless)
		report_note(&report, "In no key's row: %llu spans of rare keys; %d fit on a CPU.",
			    keyless, PROFILE_POINT_KEYS);
	if (profile_points_saw_benchmark)
		report_note(
			&report,
			"Benchmarks are timed with the points off; their spans here are from a short pass apart.");
	report_end(&report);
	return report.failed ? -1 : 0;
}
DEFINE_PROFILE_REPORT(points, "/prof/points", "counts and times of the profile points", show_points,
		      .closing_rank = 10);

void print_profile_points(void)
{
	profile_report(&log_output, show_points, "");
}

static int show_points_per_cpu(struct output *out, const char *unused)
{
	static const struct column columns[] = { { "nr", 0 },	   { "total(ns)", 0 },
						 { "avg(ns)", 0 }, { "min(ns)", 0 },
						 { "max(ns)", 0 }, { "p50(ns)", 0 },
						 { "p99(ns)", 0 }, { "p99.9(ns)", 0 } };
	const struct profile_point *point;
	struct profile_counts *sum = &point_sum;
	struct report report;
	int cpu;

	table_begin(&report, out, "points_percpu", "profile points, by the CPU where a span ended",
		    36, columns);
	for_each_profile_point(point) {
		for_each_cpu_in(cpu, is_first_of_its_name(point) ? ALL_CPUS : 0) {
			u64 count = sum_counts(point->name, cpuset_of(cpu), sum);
			u64 total = ticks_to_ns(sum->ticks.total);
			char name[128];

			report.lost += sum->cut + sum->backwards;
			format(name, sizeof(name), "%s/cpu%d", point->name, cpu);
			if (count)
				table_row(&report, name, count, total,
					  mean_ns(times_of(sum, count)),
					  ticks_to_ns(histogram_min(&sum->ticks)),
					  ticks_to_ns(sum->ticks.max), quantile_ns(sum, 500),
					  quantile_ns(sum, 990), quantile_ns(sum, 999));
		}
	}
	table_rule(&report);
	report_end(&report);
	return 0;
}
DEFINE_PROFILE_REPORT(points_percpu, "/prof/points_percpu", "the profile points on each CPU",
		      show_points_per_cpu);

static int show_histogram(struct output *out, const char *name)
{
	static const struct column columns[] = {
		{ "from(ns)", 1 }, { "to(ns)", 1 }, { "nr", 0 }, { "cumulative(%)", 2 }
	};
	struct profile_counts *sum = &point_sum;
	u64 count = sum_counts(name, ALL_CPUS, sum), seen = 0;
	struct report report;

	if (!profile_point_named(name))
		return fail(out, "no profile point '%.200s'; /prof/points lists them", name);
	table_begin(&report, out, "point_histogram", name, 36, columns);
	for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		char label[128];

		if (!sum->ticks.buckets[bucket])
			continue;
		seen += sum->ticks.buckets[bucket];
		format(label, sizeof(label), "%s/%d", name, bucket);
		table_row(&report, label, ticks_to_ns(10 * histogram_bucket_low(bucket)),
			  ticks_to_ns(10 * (histogram_bucket_high(bucket) + 1)),
			  sum->ticks.buckets[bucket], percent_x100(seen, count));
	}
	table_rule(&report);
	report.lost = sum->cut + sum->backwards;
	report_end(&report);
	return 0;
}
DEFINE_PROFILE_REPORT(point_histogram, "/prof/points/", "one profile point's histogram",
		      show_histogram);
