/* The reports of the profile points: all of them, each CPU's share, and one point's histogram. */
#include <lego/files.h>
#include <lego/report.h>
#include <lego/smp.h>
#include <lib/string.h>

#include "point.h"

#define RULE                                                                                 \
	"-------  -----------------------------------  ----------------  ----------------  " \
	"----------------  ----------  ----------  ----------  ----------  ----------"

/* One name can be defined in several places; it is reported once, with the counts of all. */
static bool is_first_of_its_name(const struct profile_point *wanted)
{
	const struct profile_point *point = NULL;

	for_each_registered(profile_point, point)
		if (!strcmp(point->name, wanted->name))
			break;
	return point == wanted;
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

/* A span that ends while the counts are read can be in the total and not yet in the count. */
static u64 mean_ns(const struct profile_counts *counts, u64 count)
{
	u64 mean = scale(ticks_to_ns(counts->ticks.total), 1, count);

	return count ? clamp(mean, ticks_to_ns(histogram_min(&counts->ticks)),
			     ticks_to_ns(counts->ticks.max)) :
		       0;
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
	const struct profile_point *point;
	struct profile_counts sum;
	u64 cut = 0, backwards = 0;
	struct report report;

	report_begin(&report, out, "points");
	report_line(&report, "Kernel Profile Points");
	report_line(&report, "%7s  %35s  %16s  %16s  %16s  %10s  %10s  %10s  %10s  %10s", "Status",
		    "Name", "Total(s)", "NR", "Avg(ns)", "Min(ns)", "Max(ns)", "p50(ns)", "p99(ns)",
		    "p99.9(ns)");
	report_line(&report, RULE);
	for_each_registered(profile_point, point) {
		u64 count, total;

		if (!is_first_of_its_name(point))
			continue;
		count = sum_counts(point->name, ALL_CPUS, &sum);
		total = ticks_to_ns(sum.ticks.total);
		report_row(
			&report,
			"%7s  %35s  %6llu.%09llu  %16llu  %16llu  %10llu  %10llu  %10llu  %10llu  %10llu",
			point->switched_off ? "off" : "on", point->name, total / NSEC_PER_SEC,
			total % NSEC_PER_SEC, count, mean_ns(&sum, count),
			ticks_to_ns(histogram_min(&sum.ticks)), ticks_to_ns(sum.ticks.max),
			quantile_ns(&sum, 500), quantile_ns(&sum, 990), quantile_ns(&sum, 999));
		cut += sum.cut;
		backwards += sum.backwards;
	}
	report_line(&report, RULE);
	note_costs(&report, cut, backwards);
	report_end(&report);
	return 0;
}
DEFINE_FILE(profile_points, "/prof/points", "counts and times of the profile points",
	    .show = show_points, .closing_rank = 10);

void print_profile_points(void)
{
	show_points(&log_output, "");
}

static int show_points_per_cpu(struct output *out, const char *unused)
{
	static const struct column columns[] = { { "nr", 0 },	   { "total(ns)", 0 },
						 { "avg(ns)", 0 }, { "min(ns)", 0 },
						 { "max(ns)", 0 }, { "p50(ns)", 0 },
						 { "p99(ns)", 0 }, { "p99.9(ns)", 0 } };
	const struct profile_point *point;
	struct profile_counts sum;
	struct report report;
	int cpu;

	table_begin(&report, out, "points_percpu", "profile points, by the CPU where a span ended",
		    36, columns);
	for_each_registered(profile_point, point) {
		for_each_cpu_in(cpu, is_first_of_its_name(point) ? ALL_CPUS : 0) {
			u64 count = sum_counts(point->name, cpuset_of(cpu), &sum);
			u64 total = ticks_to_ns(sum.ticks.total);
			char name[128];

			report.lost += sum.cut + sum.backwards;
			format(name, sizeof(name), "%s/cpu%d", point->name, cpu);
			if (count)
				table_row(&report, name, count, total, mean_ns(&sum, count),
					  ticks_to_ns(histogram_min(&sum.ticks)),
					  ticks_to_ns(sum.ticks.max), quantile_ns(&sum, 500),
					  quantile_ns(&sum, 990), quantile_ns(&sum, 999));
		}
	}
	table_rule(&report);
	report_end(&report);
	return 0;
}
DEFINE_FILE(profile_points_percpu, "/prof/points_percpu", "the profile points on each CPU",
	    .show = show_points_per_cpu);

static int show_histogram(struct output *out, const char *name)
{
	static const struct column columns[] = {
		{ "from(ns)", 1 }, { "to(ns)", 1 }, { "nr", 0 }, { "cumulative(%)", 2 }
	};
	const struct profile_point *point;
	struct profile_counts sum;
	u64 count = sum_counts(name, ALL_CPUS, &sum), seen = 0;
	struct report report;
	bool found = false;

	for_each_registered(profile_point, point)
		found |= !strcmp(point->name, name);
	if (!found)
		return fail(out, "no profile point '%.200s'; /prof/points lists them", name);
	table_begin(&report, out, "point_histogram", name, 36, columns);
	for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		char label[128];

		if (!sum.ticks.buckets[bucket])
			continue;
		seen += sum.ticks.buckets[bucket];
		format(label, sizeof(label), "%s/%d", name, bucket);
		table_row(&report, label, ticks_to_ns(10 * histogram_bucket_low(bucket)),
			  ticks_to_ns(10 * (histogram_bucket_high(bucket) + 1)),
			  sum.ticks.buckets[bucket], percent_x100(seen, count));
	}
	table_rule(&report);
	report.lost = sum.cut + sum.backwards;
	report_end(&report);
	return 0;
}
DEFINE_FILE(profile_point_histogram, "/prof/points/", "one profile point's histogram",
	    .show = show_histogram);
