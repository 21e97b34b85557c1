/* /prof/syscalls: calls, errors and time for each system call of the programs. */
#include <lego/mm.h>
#include <lego/profile/process_map.h>
#include <lego/profile/profiler.h>
#include <lego/profile/stat.h>
#include <lib/sort.h>

#include "syscall.h"

/* A call is counted when it starts, since some never return. */
struct syscall_counts {
	u64 calls, errors;
	struct profile_stat ticks;
};

struct syscall_row {
	unsigned int number;
	struct syscall_counts counts;
};

static DEFINE_PER_CPU(struct syscall_counts[NR_SYSCALLS], profile_syscalls);
DEFINE_PROFILER(syscalls, .fixed_keys = true, .on = true, .one_node = true,
		PROFILER_COUNTS(profile_syscalls));
DEFINE_PROCESS_MAP(syscalls, syscall_processes, "process_syscalls",
		   "system calls that have returned, by process", syscall_name);

/* Called with interrupts off. */
u64 syscall_profile_enter(unsigned int number)
{
	if (!profiler_recording(syscalls))
		return 0;
	this_cpu_inc(profile_syscalls[number].calls);
	return clock_ticks();
}

void syscall_profile_leave(unsigned int number, u64 entered, long result)
{
	struct syscall_counts *counts;

	local_irq_disable();
	counts = this_cpu_ptr(&profile_syscalls[number]);
	if (entered >= READ_ONCE(syscalls_profiler.since)) {
		u64 ticks = max((s64)(clock_ticks() - entered), 0LL);

		counts->errors += result < 0 && result >= -HIGHEST_ERROR;
		profile_stat_add(&counts->ticks, ticks);
		process_map_add(&syscall_processes, number, ticks);
	}
	local_irq_enable();
}

static struct syscall_counts sum_over_cpus(unsigned int number)
{
	struct syscall_counts sum = { 0 };
	int cpu;

	for_each_online_cpu(cpu) {
		const struct syscall_counts *counts = per_cpu_ptr(&profile_syscalls[number], cpu);

		sum.calls += counts->calls;
		sum.errors += counts->errors;
		profile_stat_merge(&sum.ticks, &counts->ticks);
	}
	return sum;
}

static int by_falling_time(const void *left, const void *right)
{
	const struct syscall_row *a = left, *b = right;

	return COMPARE(b->counts.ticks.total, a->counts.ticks.total) ?:
								       COMPARE(a->number, b->number);
}

static int show_syscalls(struct output *out, const char *unused)
{
	static const struct column columns[] = { { "calls", 0 },
						 { "errors", 0 },
						 { "total(ns)", 0 },
						 { "avg(ns)", 0 },
						 { "max(ns)", 0 } };
	struct syscall_row *rows = kmalloc(NR_SYSCALLS * sizeof(*rows));
	char name[SYSCALL_NAME_SIZE];
	struct report report;
	int count = 0;

	if (!rows)
		return fail(out, "out of memory for the report of system calls");
	for (unsigned int number = 0; number < NR_SYSCALLS; number++) {
		rows[count] = (struct syscall_row){ number, sum_over_cpus(number) };
		count += !!rows[count].counts.calls;
	}
	sort(rows, count, sizeof(*rows), by_falling_time);
	table_begin(&report, out, "syscalls", "system calls, with their sleeps and misses", 20,
		    columns);
	for (int i = 0; i < count; i++) {
		const struct syscall_counts *counts = &rows[i].counts;
		u64 total = ticks_to_ns(counts->ticks.total);
		u64 untimed = counts->ticks.count ? 0 : NO_VALUE;

		syscall_name(rows[i].number, name);
		table_row(&report, name, counts->calls, counts->errors, untimed ?: total,
			  untimed ?: scale(total, 1, counts->ticks.count),
			  untimed ?: ticks_to_ns(counts->ticks.max));
	}
	table_rule(&report);
	for (int i = 0; i < count; i++) {
		syscall_name(rows[i].number, name);
		if (syscall_was_unsupported(rows[i].number))
			report_note(&report, "Not supported, and answered with ENOSYS: %s", name);
	}
	report_end(&report);
	kfree(rows);
	return 0;
}

static bool a_program_has_run(void)
{
	return job.path[0];
}
DEFINE_PROFILE_REPORT(syscalls, "/prof/syscalls", "the programs' system calls", show_syscalls,
		      .closing_rank = 40, .has_news = a_program_has_run);
