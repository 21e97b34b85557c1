/* `load chatter LINES`: every CPU prints so many lines, each of one repeated digit. */
#include <lego/load.h>
#include <lego/printk.h>
#include <lego/smp.h>
#include <lib/string.h>

#include "ktest.h"

static u64 lines;

static void chatter(struct ktest *test)
{
	char digits[101] = "";

	memset(digits, '0' + smp_processor_id() % 10, sizeof(digits) - 1);
	for (u64 line = 0; line < lines; line++)
		pr_info("chatter %s\n", digits);
}

static int load_chatter(struct output *out, int argc, const char **argv)
{
	struct ktest test = { .name = "chatter", .out = out };

	if (parse_argument(out, "LINES", argv[0], 1, 1000000, &lines))
		return -1;
	ktest_in_threads(&test, num_node_cpus(), chatter);
	return test.failed ? -1 : 0;
}
DEFINE_COMMAND_OF(workload, chatter, load_chatter, 1, 1, "LINES", "print from all CPUs at once");
