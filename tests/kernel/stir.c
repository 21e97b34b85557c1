/*
 * `stir start SEED` to `stir stop`: a thread on each CPU starts, stops, resets and reads the
 * profilers at random. Stopping ends any recording, so that the node comes to rest.
 */
#include <lego/files.h>
#include <lego/mutex.h>
#include <lego/node.h>
#include <lego/printk.h>
#include <lego/profile.h>
#include <lego/report.h>
#include <lego/smp.h>
#include <lib/string.h>
#include <lib/text.h>

#define LINE_SIZE 160
#define LONGEST_BURST 8
#define KPCTL(words) "echo " words " > /prof/kpctl"

/* The serial port is slow, so printing gets only this part of a thread's time. */
#define PRINTING_SHARE 24

/* Of the alternatives in a word, one is drawn. */
static const struct {
	bool built_in;
	const char *pattern;
} controls[] = {
	{ true, KPCTL("opstart|opstart|opstop") },
	{ true, "echo stirred|0123456789abcdef0123456789 > /prof/kpoprofile" },
	{ IS_ENABLED(CONFIG_PROFILING_POINTS), KPCTL("point all|kmalloc|*_* on|on|off|reset") },
	{ IS_ENABLED(CONFIG_PROFILING_KERNEL_HEATMAP), KPCTL("start|start|stop|clear|startclr") },
	{ IS_ENABLED(CONFIG_PROFILING_KERNEL_HEATMAP), KPCTL("heatmap period 300|4000|50000") },
	{ IS_ENABLED(CONFIG_PROFILING_SAMPLING), KPCTL("optimer all|0 on|on|off") },
	{ IS_ENABLED(CONFIG_PROFILING_SAMPLING), KPCTL("optimer period 200|1000|1000|300000") },
	{ IS_ENABLED(CONFIG_PROFILING_SAMPLING), KPCTL("opstart|opclear") },
	{ IS_ENABLED(CONFIG_PROFILING_SAMPLING), "echo reset > /prof/mpstat" },
	{ IS_ENABLED(CONFIG_PROFILING_LOCKS), KPCTL("lockstat on|on|contention|off|reset") },
	{ IS_ENABLED(CONFIG_PROFILING_TRACE), KPCTL("trace all|lock|rpc|switch,tlb on|off") },
	{ IS_ENABLED(CONFIG_PROFILING_TRACE), KPCTL("trace mode stream|flight") },
	{ IS_ENABLED(CONFIG_PROFILING), KPCTL("workers on|on|off|reset") },
	{ IS_ENABLED(CONFIG_PROFILING_SYSCALLS), KPCTL("syscalls on|on|off|reset") },
	{ IS_ENABLED(CONFIG_COMP_PROCESSOR), KPCTL("pcache|summary on|on|off|reset") },
	{ IS_ENABLED(CONFIG_PROFILING_POINTS), KPCTL("points on|on|off|reset") },
	{ IS_ENABLED(CONFIG_PROFILING_SAMPLING), KPCTL("stacks|mpstat on|on|off|reset") },
	{ true, KPCTL("all on|on|off|reset") },
	{ true, KPCTL("local all on|reset") },
	{ true, KPCTL("link delay 0|0|0|20000") },
};

/* What a node rightly refuses in some states. Any other error is a finding. */
static const char *const refusals[] = {
	"*the mode cannot change during a recording*",
	"*nothing has been traced*",
	"*no samples in a function*",
	"*no program has run yet*",
	"*this node has no pcache*",
	"*this node has no network*",
	"*the link's delay is set on the processor*",
};

struct stirrer {
	struct output output;
	struct thread *thread;
	u64 random, next_printing;
	u64 controls, reads, printed, refused, failed;
	const char *command;
};

static DEFINE_MUTEX(stir_mutex); /* guards the next two */
static struct stirrer stirrers[CONFIG_NR_CPUS];
static bool stirring;
static struct wait_queue stir_ends;

static u64 draw(struct stirrer *stirrer, u64 count)
{
	return random_next(&stirrer->random) % count;
}

static void take_line(struct output *out, const char *line)
{
	struct stirrer *stirrer = container_of(out, struct stirrer, output);

	if (strncmp(line, ERROR_PREFIX, strlen(ERROR_PREFIX))) {
		if (out->reaches_log)
			log_output.write_line(&log_output, line);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
		if (glob_match(refusals[i], line) && ++stirrer->refused)
			return;
	stirrer->failed++;
	fail(&log_output, "stir: `%s`: %s", stirrer->command, line + strlen(ERROR_PREFIX));
}

static void run(struct stirrer *stirrer, const char *command)
{
	char line[LINE_SIZE];

	stirrer->command = command;
	format(line, sizeof(line), "%s", command);
	run_command(&stirrer->output, line);
}

static void fill_in(struct stirrer *stirrer, const char *pattern, char *line)
{
	for (line[0] = 0; *pattern; pattern += *pattern == ' ') {
		const char *chosen = NULL;
		int length = 0, seen = 0;

		do {
			const char *start = pattern += *pattern == '|';

			while (*pattern && *pattern != ' ' && *pattern != '|')
				pattern++;
			if (!draw(stirrer, ++seen)) {
				chosen = start;
				length = pattern - start;
			}
		} while (*pattern == '|');
		format_append(line, LINE_SIZE, "%s%.*s", line[0] ? " " : "", length, chosen);
	}
}

static void change_something(struct stirrer *stirrer)
{
	size_t index = draw(stirrer, ARRAY_SIZE(controls));
	char line[LINE_SIZE];

	if (!IS_ENABLED(CONFIG_PROFILING) || !controls[index].built_in)
		return;
	fill_in(stirrer, controls[index].pattern, line);
	run(stirrer, line);
	stirrer->controls++;
}

/* Any file, so that a new report is stirred too. Both folders know kmalloc. */
static void read_something(struct stirrer *stirrer)
{
	const struct kernel_file *file, *chosen = NULL;
	u64 start = clock_ticks(), seen = 0;
	bool prints = start >= stirrer->next_printing;
	char line[LINE_SIZE];

	for_each_registered(file, file)
		if (file->show && !draw(stirrer, ++seen))
			chosen = file;
	format(line, sizeof(line), "cat %s%s", chosen->path,
	       glob_match("*/", chosen->path) ? "kmalloc" : "");
	stirrer->output.reaches_log = prints;
	run(stirrer, line);
	stirrer->output.reaches_log = false;
	stirrer->reads++;
	stirrer->printed += prints;
	if (prints)
		stirrer->next_printing = start + PRINTING_SHARE * (clock_ticks() - start);
}

static void stir_once(struct stirrer *stirrer)
{
	TRACE_ME();
	if (draw(stirrer, 2))
		change_something(stirrer);
	else
		read_something(stirrer);
}

static void stir_in_a_burst(struct stirrer *stirrer)
{
	for (u64 left = 1 + draw(stirrer, LONGEST_BURST); left; left--) {
		bool pauses = IS_ENABLED(CONFIG_PROFILING) && !draw(stirrer, 32);

		if (pauses)
			run(stirrer, KPCTL("pause"));
		stir_once(stirrer);
		if (pauses)
			run(stirrer, KPCTL("resume"));
	}
}

/* The rests grow with the bursts, so that programs get on however busy the host is. */
static void stir_thread(void *argument)
{
	struct stirrer *stirrer = argument;
	u64 rest_until = 0;

	while (!wait_event_deadline(&stir_ends, !READ_ONCE(stirring), rest_until)) {
		u64 start = clock_ticks();

		stir_in_a_burst(stirrer);
		rest_until = clock_ticks() +
			     draw(stirrer, 2 * num_node_cpus() * (clock_ticks() - start) + 1);
	}
}

static int control(struct output *out, const char *words)
{
	char line[LINE_SIZE];

	format(line, sizeof(line), KPCTL("%s"), words);
	return run_command(out, line);
}

/* This also has each profiler take the memory that it takes at its first start. */
static int start_profilers(struct output *out)
{
	return (IS_ENABLED(CONFIG_PROFILING_POINTS) && control(out, "point all on")) ||
	       (IS_ENABLED(CONFIG_PROFILING_KERNEL_HEATMAP) && control(out, "start")) ||
	       (IS_ENABLED(CONFIG_PROFILING_SAMPLING) && control(out, "optimer all on")) ||
	       (IS_ENABLED(CONFIG_PROFILING_LOCKS) && control(out, "lockstat on")) ||
	       (IS_ENABLED(CONFIG_PROFILING_TRACE) && control(out, "trace all on")) ||
	       (IS_ENABLED(CONFIG_PROFILING) && control(out, "opstart"));
}

static int stir_stop(struct output *out, int argc, const char **argv)
{
	static const struct column columns[] = {
		{ "controls", 0 }, { "reads", 0 }, { "printed", 0 }, { "refused", 0 }
	};
	struct report report;
	u64 failed = 0;
	char name[8];
	int cpu;

	if (!stirring)
		return fail(out, "nothing is being stirred; usage: stir start SEED");
	WRITE_ONCE(stirring, false);
	wake_up_all(&stir_ends);
	for_each_online_cpu(cpu)
		if (stirrers[cpu].thread)
			thread_join(stirrers[cpu].thread);
	table_begin(&report, &log_output, "stir", "what each CPU did at random", 6, columns);
	for_each_online_cpu(cpu) {
		const struct stirrer *stirrer = &stirrers[cpu];

		format(name, sizeof(name), "cpu%d", cpu);
		table_row(&report, name, stirrer->controls, stirrer->reads, stirrer->printed,
			  stirrer->refused);
		failed += stirrer->failed;
	}
	table_rule(&report);
	report_end(&report);
	if (IS_ENABLED(CONFIG_PROFILING) && control(out, "opstop"))
		return -1;
	return failed ? fail(out, "%llu of the random commands failed; see the log", failed) : 0;
}
DEFINE_COMMAND_OF(stir_verb, stop, stir_stop, 0, 0, "", "");

static int stir_start(struct output *out, int argc, const char **argv)
{
	u64 seed;
	int cpu;

	if (stirring)
		return fail(out, "the profilers are being stirred already; usage: stir stop");
	if (parse_argument(out, "stir: SEED", argv[0], 0, U64_MAX, &seed) || start_profilers(out))
		return -1;
	stirring = true;
	for_each_online_cpu(cpu)
		stirrers[cpu] = (struct stirrer){ .output.write_line = take_line,
						  .random = random_next(&seed) };
	for_each_online_cpu(cpu) {
		stirrers[cpu].thread = thread_start("stir", cpu, stir_thread, &stirrers[cpu]);
		if (!stirrers[cpu].thread) {
			stir_stop(out, 0, NULL);
			return fail(out, "out of memory for the threads of `stir`");
		}
	}
	return 0;
}
DEFINE_COMMAND_OF(stir_verb, start, stir_start, 1, 1, "SEED", "");

static int stir_command(struct output *out, int argc, const char **argv)
{
	int status;

	mutex_lock(&stir_mutex);
	status = command_dispatch(COMMAND_TABLE(stir_verb, "verb", "stir "), out, argc, argv);
	mutex_unlock(&stir_mutex);
	return status;
}
DEFINE_COMMAND(stir, stir_command, 1, 2, "start SEED|stop",
	       "use the profilers at random, from every CPU");
