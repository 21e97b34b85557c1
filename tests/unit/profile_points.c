/* Profile points, on a clock that moves only when it is told to. */
#include "kit.h"

enum {
	NR = 2,
	AVG,
	MIN,
	MAX,
	SELF = 9,
	OPEN
};

#define point(name, column) cell(run("cat /prof/points"), name, column)

static void inner(void)
{
	PROFILE_POINT(inner);

	pass(20);
}

static void outer(void)
{
	PROFILE_POINT(outer);

	pass(5);
	for (int i = 0; i < 3; i++)
		inner();
	pass(2);
}

static void self_time_leaves_out_the_spans_inside(void **state)
{
	outer();
	outer();
	assert_int_equal(point("outer", AVG), 67);
	assert_int_equal(point("outer", SELF), 14);
	assert_int_equal(point("inner", SELF), 120);
	kpctl("point inner off");
	outer();
	assert_int_equal(point("outer", SELF), 14 + 67);
	kpctl("point inner on");
}

static void recurse(int depth)
{
	PROFILE_POINT(recursion);

	pass(10);
	if (depth)
		recurse(depth - 1);
}

static void a_recursion_counts_each_tick_once_in_self_time(void **state)
{
	recurse(4);
	assert_int_equal(point("recursion", NR), 5);
	assert_int_equal(point("recursion", MAX), 50);
	assert_int_equal(point("recursion", SELF), 50);
}

DEFINE_PROFILE_POINT(leaky)
static const int leaky_line = __LINE__ - 1;

static void leak_if(bool leak)
{
	PROFILE_POINT_TIME(leaky)

	profile_point_start(leaky);
	pass(3);
	if (leak)
		return;
	profile_point_leave(leaky);
}

static void spans_that_never_end_are_open_and_the_row_says_where(void **state)
{
	char place[64];

	for (int i = 0; i < 10; i++)
		leak_if(i < 3);
	assert_int_equal(point("leaky", NR), 7);
	assert_int_equal(point("leaky", OPEN), 3);
	format(place, sizeof(place), "tests/unit/profile_points.c:%d\n", leaky_line);
	assert_non_null(strstr(log_text, place));
	kpctl("points reset");
	assert_int_equal(point("leaky", OPEN), 0);
}

static void around(const char *command)
{
	PROFILE_POINT(around);

	pass(1);
	run(command);
	pass(1);
}

static void a_span_that_a_switch_cuts_is_neither_counted_nor_open(void **state)
{
	around("echo points reset > /prof/kpctl");
	around("echo pause > /prof/kpctl");
	around("echo resume > /prof/kpctl");
	assert_int_equal(point("around", NR), 0);
	assert_int_equal(point("around", OPEN), 0);
	leak_if(true);
	around("echo");
	assert_int_equal(point("around", NR), 1);
}

static void keyed(u64 key)
{
	PROFILE_POINT_KEY(keyed, key);

	pass(key);
	inner();
}

static void each_key_has_a_row(void **state)
{
	for (int turn = 0; turn < 12; turn++) {
		host_cpu = turn % CPUS;
		keyed(turn % 3 ? 100 : 7);
	}
	assert_int_equal(point("keyed", NR), 12);
	assert_int_equal(point("keyed/7", NR), 4);
	assert_int_equal(point("keyed/7", AVG), 27);
	assert_int_equal(point("keyed/100", SELF), 800);
}

static void hit_often(void)
{
	for (int turn = 0; turn < 2000; turn++)
		keyed(turn % 2);
}

static void threads_lose_no_span(void **state)
{
	in_threads(hit_often, NULL);
	assert_int_equal(point("inner", NR), THREADS * 2000);
	assert_int_equal(point("inner", OPEN), 0);
	assert_int_equal(point("keyed/1", NR), THREADS * 1000);
	assert_true(point("inner", MIN) >= 20);
}

UNIT_MAIN(KIT_CASE(self_time_leaves_out_the_spans_inside),
	  KIT_CASE(a_recursion_counts_each_tick_once_in_self_time),
	  KIT_CASE(spans_that_never_end_are_open_and_the_row_says_where),
	  KIT_CASE(a_span_that_a_switch_cuts_is_neither_counted_nor_open),
	  KIT_CASE(each_key_has_a_row), KIT_CASE(threads_lose_no_span))
