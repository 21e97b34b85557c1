/* /prof/mpstat: each CPU's time by mode, from a clock read at every change of mode. */
#include <lego/cpu_time.h>
#include <lego/files.h>
#include <lego/kpctl.h>
#include <lego/report.h>
#include <lego/sched.h>
#include <lego/smp.h>
#include <lib/string.h>

/* Own CPU, interrupts off. */
struct window {
	u64 ticks[NR_CPU_MODES];
	bool open;
};

DEFINE_PER_CPU(struct cpu_time, profile_cpu_time);
static DEFINE_PER_CPU(struct window, profile_mpstat_window);

static void profile_mpstat_switch(struct thread *previous, struct thread *next)
{
	profile_enter_mode(next->function ? CPU_MODE_KERNEL : CPU_MODE_IDLE);
}
DEFINE_SWITCH_HOOK(profile_mpstat_switch);

/* Moves what this CPU has booked into its window, or drops it if the profilers were paused. */
static void collect_cpu(void *unused)
{
	struct window *window = this_cpu_ptr(&profile_mpstat_window);
	struct cpu_time *time = this_cpu_ptr(&profile_cpu_time);

	profile_enter_mode(time->mode);
	for (int mode = 0; mode < NR_CPU_MODES; mode++) {
		u64 nmi = min(READ_ONCE(time->nmi_ticks[mode]), time->ticks[mode]);

		if (window->open) {
			window->ticks[mode] += time->ticks[mode] - nmi;
			window->ticks[CPU_MODE_IRQ] += nmi;
		}
		time->ticks[mode] = 0;
		this_cpu_add(profile_cpu_time.nmi_ticks[mode], -nmi);
	}
	window->open = !profile_paused();
}

static void collect(void)
{
	on_each_cpu(collect_cpu, NULL);
}

static int mpstat_init(struct output *out)
{
	collect();
	return 0;
}
DEFINE_PROFILE_FACILITY(mpstat, .init = mpstat_init, .pause_changed = collect);

static void reset_cpu(void *unused)
{
	collect_cpu(NULL);
	memset(this_cpu_ptr(&profile_mpstat_window)->ticks, 0, NR_CPU_MODES * sizeof(u64));
}

static int write_mpstat(struct output *out, int argc, const char **argv)
{
	if (argc != 1 || strcmp(argv[0], "reset"))
		return fail(out, "usage: echo reset > /prof/mpstat");
	on_each_cpu(reset_cpu, NULL);
	return 0;
}

static void copy_window(void *rows)
{
	collect_cpu(NULL);
	((struct window *)rows)[smp_processor_id()] = *this_cpu_ptr(&profile_mpstat_window);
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
	struct window rows[MAX_CPU_IDS], all = { 0 };
	struct report report;
	char name[8];
	int cpu;

	on_each_cpu(copy_window, rows);
	table_begin(&report, out, "mpstat", "each CPU's time since boot or the last reset", 6,
		    columns);
	for_each_online_cpu(cpu) {
		format(name, sizeof(name), "cpu%d", cpu);
		show_row(&report, name, &rows[cpu]);
		for (int mode = 0; mode < NR_CPU_MODES; mode++)
			all.ticks[mode] += rows[cpu].ticks[mode];
	}
	show_row(&report, "all", &all);
	table_rule(&report);
	report_end(&report);
	return 0;
}
DEFINE_FILE(profile_mpstat, "/prof/mpstat", "each CPU's irq, kernel, user and idle time",
	    .show = show_mpstat, .write = write_mpstat);
