/* Profile points, on spans whose number is known, and whose length a second clock brackets. */
#include <lego/files.h>
#include <lego/load.h>
#include <lego/profile.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lego/timer.h>
#include <lib/string.h>
#include <lib/text.h>

#include "ktest.h"

/* Written as for LegoOS, with and without semicolons. */
DEFINE_PROFILE_POINT(test_outer)
DEFINE_PROFILE_POINT(test_inner);

static __maybe_unused void nest_the_old_way(void)
{
	PROFILE_POINT_TIME(test_outer)
	PROFILE_POINT_TIME(test_inner);

	profile_point_start(test_outer);
	for (int i = 0; i < 3; i++) {
		PROFILE_START(test_inner);
		ndelay(20 * NSEC_PER_USEC);
		PROFILE_LEAVE(test_inner);
	}
	profile_point_leave(test_outer);
	profile_point_leave(test_outer);
}

KTEST(profile_clock_counts_nanoseconds)
{
	u64 ticks = clock_ticks(), began = profile_clock(), took;

	ndelay(NSEC_PER_MSEC);
	took = profile_clock() - began;
	EXPECT_BETWEEN(took, NSEC_PER_MSEC - 2, ticks_to_ns(clock_ticks() - ticks) + 2);
}

#ifdef CONFIG_PROFILING_POINTS
#include "../../kernel/profile/point.h"

static struct profile_counts sum;

static u64 count_on(const char *name, cpuset_t cpus)
{
	memset(&sum, 0, sizeof(sum));
	profile_point_sum(name, cpus, &sum);
	return histogram_count(&sum.ticks);
}

static u64 count_of(const char *name)
{
	return count_on(name, ALL_CPUS);
}

static void reset_points(void)
{
	ktest_command("echo point test_* reset > /prof/kpctl");
}

struct row_finder {
	struct output output;
	u64 mean, longest;
};

static void find_outer_row(struct output *out, const char *line)
{
	struct row_finder *finder = container_of(out, struct row_finder, output);
	const char *words[13];
	char copy[256];

	format(copy, sizeof(copy), "%s", line);
	if (split_words(copy, words, 13) == 13 && !strcmp(words[1], "test_outer")) {
		parse_number(words[4], &finder->mean);
		parse_number(words[6], &finder->longest);
	}
}

KTEST(a_span_in_flight_cannot_lift_the_mean_above_the_maximum)
{
	struct row_finder finder = { .output.write_line = find_outer_row };

	reset_points();
	nest_the_old_way();
	this_cpu_ptr(&profile_counts_test_outer)->ticks.total *= 2;
	kernel_file_show(&finder.output, "/prof/points");
	EXPECT(finder.longest);
	EXPECT_EQ(finder.mean, finder.longest);
}

KTEST(points_nest)
{
	u64 start, elapsed, inner;

	reset_points();
	start = clock_ticks();
	nest_the_old_way();
	elapsed = clock_ticks() - start;
	EXPECT_EQ(count_of("test_inner"), 3);
	EXPECT(histogram_min(&sum.ticks) >= ns_to_ticks(20 * NSEC_PER_USEC));
	inner = sum.ticks.total;
	EXPECT_EQ(count_of("test_outer"), 1);
	EXPECT_BETWEEN(sum.ticks.total, inner, elapsed);
}

static noinline int recurse(int depth)
{
	PROFILE_POINT(test_recursion);

	if (!depth)
		return 0;
	if (depth % 2)
		goto odd;
	return recurse(depth - 1) + 2;
odd:
	return recurse(depth - 1) + 1;
}

KTEST(points_count_each_level_and_each_way_out)
{
	reset_points();
	EXPECT_EQ(recurse(9), 13);
	EXPECT_EQ(count_of("test_recursion"), 10);
}

static u64 interrupts;

static noinline void hit(void)
{
	PROFILE_POINT(test_shared);
}

static void hit_from_interrupt(struct timer *timer, struct pt_regs *regs)
{
	hit();
	__atomic_fetch_add(&interrupts, 1, __ATOMIC_RELAXED);
	timer_start(timer, clock_ticks() + ns_to_ticks(50 * NSEC_PER_USEC));
}

static void hit_while_interrupted(struct ktest *test)
{
	struct timer timer = { .function = hit_from_interrupt };

	timer_start(&timer, 1);
	for (int turn = 0; turn < 100000; turn++)
		hit();
	sleep_ms(1);
	timer_cancel(&timer);
}

KTEST(points_lose_nothing_to_interrupts_or_other_cpus)
{
	reset_points();
	interrupts = 0;
	ktest_in_threads(test, 6, hit_while_interrupted);
	EXPECT(interrupts >= 6);
	EXPECT_EQ(count_of("test_shared"), 600000 + interrupts);
}

KTEST(points_follow_a_thread_that_sleeps_and_moves)
{
	int last = num_node_cpus() - 1;
	u64 start;

	reset_points();
	start = clock_ticks();
	{
		PROFILE_POINT(test_migration);

		sleep_ms(2);
		thread_pin(last);
	}
	EXPECT_EQ(count_on("test_migration", cpu_bit(last)), 1);
	EXPECT_BETWEEN(sum.ticks.total, 2 * clock_info.khz, clock_ticks() - start);
}

static void run_inside_span(const char *command)
{
	PROFILE_POINT(test_switch);

	ktest_command(command);
}

KTEST(points_drop_spans_that_a_switch_falls_into)
{
	reset_points();
	run_inside_span("echo point test_switch off > /prof/kpctl");
	run_inside_span("echo");
	run_inside_span("echo point test_sw?tch on > /prof/kpctl");
	EXPECT_EQ(count_of("test_switch"), 0);
	EXPECT_EQ(sum.cut, 1);
	run_inside_span("echo");
	EXPECT_EQ(count_of("test_switch"), 1);
	run_inside_span("echo point test_switch reset > /prof/kpctl");
	EXPECT_EQ(count_of("test_switch"), 0);
}

KTEST(points_drop_a_span_whose_clock_ran_backwards)
{
	reset_points();
	profile_point_since(test_outer, deadline_in_ms(1000000));
	EXPECT_EQ(count_of("test_outer"), 0);
	EXPECT_EQ(sum.backwards, 1);
	EXPECT_EQ(sum.ticks.total, 0);
}

KTEST(points_give_percentiles_within_7_percent)
{
	SKIP_UNLESS(clock_counts_instructions(), "needs --deterministic");
	ktest_command("echo stop > /prof/kpctl");
	reset_points();
	for (u64 i = 1; i <= 1000; i++) {
		PROFILE_SCOPE(test_outer);

		ndelay(i * 100);
	}
	EXPECT_EQ(count_of("test_outer"), 1000);
	EXPECT_BETWEEN(histogram_quantile(&sum.ticks, 500), 46500, 53500);
	EXPECT_BETWEEN(histogram_quantile(&sum.ticks, 990), 92070, 105930);
	EXPECT_BETWEEN(histogram_min(&sum.ticks), 100, 200);
	EXPECT_BETWEEN(sum.ticks.total, 50050000, 50200000);
	ktest_command("echo start > /prof/kpctl");
}
#endif
