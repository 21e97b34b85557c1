/* /prof/mpstat: each CPU's time by mode, from a clock read at every change of mode. */
#include <lego/cpu_time.h>
#include <lego/files.h>
#include <lego/kpctl.h>
#include <lego/report.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lib/string.h>

/* Written by its own CPU, on behalf of the holder of profile_control_mutex. */
struct window {
	u64 ticks[NR_CPU_MODES];
};

DEFINE_PER_CPU(struct cpu_time, profile_cpu_time);
static DEFINE_PER_CPU(struct window, profile_mpstat_window);

static void profile_mpstat_switch(struct thread *previous, struct thread *next)
{
	profile_enter_mode(next->function ? CPU_MODE_KERNEL : CPU_MODE_IDLE);
}
DEFINE_SWITCH_HOOK(profile_mpstat_switch);

/* Moves what this CPU has booked into its window, or drops it. */
static void collect_cpu(void *keep)
{
	struct window *window = this_cpu_ptr(&profile_mpstat_window);
	struct cpu_time *time = this_cpu_ptr(&profile_cpu_time);

	profile_enter_mode(time->mode);
	time->earlier_user_ticks += time->ticks[CPU_MODE_USER];
	for (int mode = 0; mode < NR_CPU_MODES; mode++) {
		u64 nmi = min(READ_ONCE(time->nmi_ticks[mode]), time->ticks[mode]);

		if (keep) {
			window->ticks[mode] += time->ticks[mode] - nmi;
			window->ticks[CPU_MODE_IRQ] += nmi;
		}
		time->ticks[mode] = 0;
		this_cpu_add(profile_cpu_time.nmi_ticks[mode], -nmi);
	}
}

static void mpstat_start(void)
{
	on_each_cpu(collect_cpu, NULL);
}

static void mpstat_stop(void)
{
	on_each_cpu(collect_cpu, (void *)true);
}
DEFINE_PROFILER(mpstat, .on = true, PROFILER_COUNTS(profile_mpstat_window), .start = mpstat_start,
		.stop = mpstat_stop);

static int write_mpstat(struct output *out, int argc, const char **argv)
{
	if (argc != 1 || strcmp(argv[0], "reset"))
		return fail(out, "usage: echo reset > /prof/mpstat");
	return profile_control(out, 2, (const char *[]){ "mpstat", "reset" });
}

static void show_row(struct report *report, const char *name, const struct window *window)
{
	u64 irq = window->ticks[CPU_MODE_IRQ], kernel = window->ticks[CPU_MODE_KERNEL];
	u64 user = window->ticks[CPU_MODE_USER], idle = window->ticks[CPU_MODE_IDLE];
	u64 all = irq + kernel + user + idle;

	table_row(report, name, ticks_to_ns(irq), ticks_to_ns(kernel), ticks_to_ns(user),
		  ticks_to_ns(idle), percent_x100(irq, all), percent_x100(kernel, all),
		  percent_x100(user, all), percent_x100(idle, all));
}

static int show_mpstat(struct output *out, const char *unused)
{
	static const struct column columns[] = {
		{ "irq(cpu-ns)", 0 },	{ "kernel(cpu-ns)", 0 }, { "user(cpu-ns)", 0 },
		{ "idle(cpu-ns)", 0 },	{ "irq_share(%)", 2 },	 { "kernel_share(%)", 2 },
		{ "user_share(%)", 2 }, { "idle_share(%)", 2 },
	};
	struct window all = { 0 };
	struct report report;
	char name[8];
	int cpu;

	on_each_cpu(collect_cpu, (void *)profiler_recording(mpstat));
	table_begin(&report, out, "mpstat", "each CPU's time since boot or the last reset", 6,
		    columns);
	for_each_online_cpu(cpu) {
		const struct window *window = per_cpu_ptr(&profile_mpstat_window, cpu);

		format(name, sizeof(name), "cpu%d", cpu);
		show_row(&report, name, window);
		for (int mode = 0; mode < NR_CPU_MODES; mode++)
			all.ticks[mode] += window->ticks[mode];
	}
	show_row(&report, "all", &all);
	table_rule(&report);
	report_end(&report);
	return 0;
}
DEFINE_PROFILE_REPORT(mpstat, "/prof/mpstat", "each CPU's irq, kernel, user and idle time",
		      show_mpstat, .write = write_mpstat);
