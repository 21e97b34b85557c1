/* `opstorm CYCLES`: starts and stops the sampler over and over, while every CPU feeds it. */
#include <lego/kpctl.h>
#include <lego/load.h>
#include <lego/profile.h>
#include <lego/sched.h>
#include <lego/smp.h>

#ifdef CONFIG_PROFILING_SAMPLING

#define control(out, ...)                                                   \
	profile_control(out, ARRAY_SIZE(((const char *[]){ __VA_ARGS__ })), \
			(const char *[]){ __VA_ARGS__ })

static void opstorm_load(void *over)
{
	while (!READ_ONCE(*(bool *)over)) {
		load_burn(5000);
		TRACE_ME();
		schedule();
	}
}

static int opstorm_command(struct output *out, int argc, const char **argv)
{
	struct thread *threads[CONFIG_NR_CPUS] = { 0 };
	int cpu, status = 0;
	bool over = false;
	u64 cycles;

	if (parse_argument(out, "opstorm: CYCLES", argv[0], 1, U32_MAX, &cycles))
		return -1;
	for_each_online_cpu(cpu)
		threads[cpu] = thread_start("opstorm", cpu, opstorm_load, &over);
	for (u64 cycle = 0; cycle < cycles && !status; cycle++) {
		status |= control(out, "opstart");
		if (cycle % 8 == 0)
			status |= control(out, "optimer", "period", cycle % 16 ? "20" : "70");
		load_burn(cycle % 64 * 1000);
		status |= control(out, "opstop");
	}
	WRITE_ONCE(over, true);
	for_each_online_cpu(cpu)
		if (threads[cpu])
			thread_join(threads[cpu]);
	return status;
}
DEFINE_COMMAND(opstorm, opstorm_command, 1, 1, "CYCLES", "start and stop the sampler under load");

#endif
