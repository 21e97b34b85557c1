/* The command `load`, and the threads that workloads run in. */
#include <lego/cut_short.h>
#include <lego/load.h>
#include <lego/sched.h>
#include <lego/smp.h>

#define DEFAULT_MS 1000
#define LONGEST_MS 3600000

struct load {
	struct output *out;
	load_step_t *step;
	u64 deadline;
	bool failed;
};

static void load_thread(void *argument)
{
	struct load *load = argument;

	for (u64 turn = 0;
	     !clock_passed(load->deadline) && !READ_ONCE(load->failed) && !is_cut_short(); turn++)
		if (load->step(load->out, smp_processor_id(), turn))
			WRITE_ONCE(load->failed, true);
}

int load_run(struct output *out, int argc, const char **argv, u64 cpus, load_step_t *step)
{
	struct thread *threads[CONFIG_NR_CPUS] = { 0 };
	struct load load = { .out = out, .step = step };
	u64 ms = DEFAULT_MS;
	int cpu;

	if (argc && parse_argument(out, "load: MS", argv[0], 1, LONGEST_MS, &ms))
		return -1;
	load.deadline = deadline_in_ms(ms);
	for_each_cpu(cpu, cpus) {
		threads[cpu] = thread_start("load", cpu, load_thread, &load);
		if (!threads[cpu])
			load.failed = fail(out, "out of memory for the workload's threads");
	}
	for_each_cpu(cpu, cpus)
		if (threads[cpu])
			thread_join(threads[cpu]);
	return load.failed ? -1 : 0;
}

static int load_command(struct output *out, int argc, const char **argv)
{
	return command_dispatch(COMMAND_TABLE(workload, "workload", "load "), out, argc, argv);
}
DEFINE_COMMAND(load, load_command, 0, MAX_WORDS, "NAME [MS]", "run a built-in workload");
