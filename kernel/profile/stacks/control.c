/* The verb `optimer`, which chooses CPUs and the period, and /prof/optimer, which shows them. */
#include <lego/files.h>
#include <lego/smp.h>
#include <lib/string.h>
#include <lib/text.h>

#include "stacks.h"

#define ARGUMENTS "N|all on|off, or period USEC"
#define USAGE "; usage: optimer N|all on|off, or optimer period USEC"

static cpuset_t chosen_cpus;

cpuset_t profile_stacks_chosen_cpus(void)
{
	return chosen_cpus;
}

static int optimer_verb(struct output *out, int argc, const char **argv)
{
	bool on = !strcmp(argv[1], "on");
	cpuset_t cpus = ALL_CPUS;
	u64 cpu;

	if (!strcmp(argv[0], "period"))
		return sampler_set_period(out, NULL, argv[1], USAGE);
	if (strcmp(argv[0], "all")) {
		if (!parse_number(argv[0], &cpu) || cpu >= (u64)num_online_cpus())
			return fail(out, "this node has CPUs 0 to %d, not '%.200s'" USAGE,
				    num_online_cpus() - 1, argv[0]);
		cpus = cpuset_of(cpu);
	}
	if (!on && strcmp(argv[1], "off"))
		return fail(out, "a timer is on or off, not '%.200s'" USAGE, argv[1]);
	chosen_cpus = on ? chosen_cpus | cpus : chosen_cpus & ~cpus;
	profile_stacks_update();
	return 0;
}
DEFINE_KPCTL_VERB(optimer, optimer_verb, 2, 2, ARGUMENTS,
		  "choose the CPUs whose stacks are sampled");

static int show_timers(struct output *out, const char *unused)
{
	static const struct column columns[] = { { "on", 0 },	 { "period_us", 0 },
						 { "nmi", 0 },	 { "interrupts", 0 },
						 { "taken", 0 }, { "lost", 0 },
						 { "idle", 0 },	 { "missed", 0 } };
	struct report report;
	char name[8];
	int cpu;

	sampler_settle();
	mutex_lock(&profile_stacks.mutex);
	profile_stacks_settle();
	table_begin(&report, out, "optimer", "each CPU's sampling timer", 6, columns);
	for_each_online_cpu(cpu) {
		struct sample_counts counts =
			sampler_counts(&profile_stack_consumer, cpuset_of(cpu));
		struct stack_counts stacks = profile_stacks.cpus[cpu].of[SOURCE_TIMER];

		format(name, sizeof(name), "cpu%d", cpu);
		table_row(&report, name, chosen_cpus >> cpu & 1,
			  profile_stack_consumer.period_ns / NSEC_PER_USEC,
			  sampler_nmi_cpus() >> cpu & 1, sampler_interrupts(cpu), stacks.taken,
			  stacks.lost, counts.idle, counts.missed);
		report.lost += stacks.lost;
	}
	table_rule(&report);
	report_note(&report, "Interrupts count from boot, and include the heatmap's.");
	report_end(&report);
	mutex_unlock(&profile_stacks.mutex);
	return 0;
}
DEFINE_FILE(profile_optimer, "/prof/optimer", "each CPU's sampling timer and its counts",
	    .show = show_timers);
