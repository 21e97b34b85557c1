/* `crowd TIMES COMMAND...`: runs each command so many times, all at once, on different CPUs. */
#include <lego/command.h>
#include <lego/printk.h>
#include <lego/sched.h>
#include <lego/smp.h>

#define MOST_COMMANDS 8

struct member {
	struct thread *thread;
	struct output *out;
	const char *command;
	u64 times;
	int status;
};

static void repeat_command(void *argument)
{
	struct member *member = argument;
	char line[LOG_LINE_MAX];

	while (member->times-- && !member->status) {
		format(line, sizeof(line), "%s", member->command);
		member->status = run_command(member->out, line);
	}
}

static int crowd_command(struct output *out, int argc, const char **argv)
{
	struct member members[MOST_COMMANDS];
	int count = argc - 1, status = 0;
	u64 times;

	if (parse_argument(out, "crowd: TIMES", argv[0], 1, U32_MAX, &times))
		return -1;
	if (!out->reaches_log)
		return fail(out, "only the console takes lines from several threads");
	for (int i = 0; i < count; i++) {
		members[i] = (struct member){ NULL, &log_output, argv[i + 1], times, 0 };
		members[i].thread =
			thread_start("crowd", i % num_node_cpus(), repeat_command, &members[i]);
	}
	for (int i = 0; i < count; i++) {
		if (members[i].thread)
			thread_join(members[i].thread);
		status |= members[i].thread ? members[i].status : fail(out, "out of memory");
	}
	return status;
}
DEFINE_COMMAND(crowd, crowd_command, 2, MOST_COMMANDS + 1, "TIMES COMMAND...",
	       "repeat several commands at once");
