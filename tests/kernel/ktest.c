#include <lego/command.h>
#include <lego/mm.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lib/text.h>

#include "ktest.h"

#define MAX_TEST_THREADS 64

struct job {
	struct ktest *test;
	void (*function)(struct ktest *test);
};

bool ktest_check(struct ktest *test, const char *file, int line, const char *expression, s64 value,
		 s64 low, s64 high)
{
	if (value >= low && value <= high)
		return true;
	if (!__atomic_exchange_n(&test->failed, true, __ATOMIC_RELAXED))
		out_line(test->out, "# %s: %s:%d: %s is %lld, not from %lld to %lld", test->name,
			 file, line, expression, value, low, high);
	return false;
}

static void drop_line(struct output *out, const char *line)
{
}

int ktest_command(const char *command)
{
	struct output nowhere = { .write_line = drop_line };
	char line[COMMAND_MAX];

	format(line, sizeof(line), "%s", command);
	return run_command(&nowhere, line);
}

static void run_job(void *argument)
{
	struct job *job = argument;

	job->function(job->test);
}

void ktest_in_threads(struct ktest *test, int count, void (*function)(struct ktest *test))
{
	struct thread *threads[MAX_TEST_THREADS];
	struct job job = { test, function };
	int started = 0;

	while (started < min(count, MAX_TEST_THREADS) &&
	       (threads[started] = thread_start("ktest", started % num_node_cpus(), run_job, &job)))
		started++;
	EXPECT_EQ(started, count);
	while (started--)
		thread_join(threads[started]);
}

static bool run_case(struct output *out, const struct ktest_case *one, int number)
{
	struct ktest state = { .name = one->name, .out = out }, *test = &state;
	int pinned_before = thread_pin(0), threads = thread_count();
	u64 objects = nr_kmalloc_objects(), pages = nr_free_pages();

	one->run(test);
	thread_pin(pinned_before);
	EXPECT_EQ(thread_count(), threads);
	EXPECT_EQ(nr_kmalloc_objects(), objects);
	EXPECT_EQ(nr_free_pages(), pages);
	out_line(out, "%s %d %s%s%s", test->failed ? "not ok" : "ok", number, one->name,
		 test->skipped ? " # SKIP " : "", test->skipped ?: "");
	return !test->failed;
}

static int test_command(struct output *out, int argc, const char **argv)
{
	const char *pattern = argc ? argv[0] : "*";
	const struct ktest_case *one;
	int planned = 0, number = 0, failed = 0;

	for_each_registered(ktest, one)
		planned += glob_match(pattern, one->name);
	if (!planned)
		return fail(out, "no test matches '%.200s'", pattern);
	out_line(out, "KTAP version 1");
	out_line(out, "1..%d", planned);
	for_each_registered(ktest, one)
		if (glob_match(pattern, one->name))
			failed += !run_case(out, one, ++number);
	return failed ? fail(out, "%d of %d tests failed", failed, planned) : 0;
}
DEFINE_COMMAND(test, test_command, 0, 1, "[PATTERN]", "run the in-kernel tests");
