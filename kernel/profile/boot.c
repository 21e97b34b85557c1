/* The TLB shootdown benchmark. Every row times flush_tlb_others() or flush_tlb_range() itself. */
#include <asm/tlb.h>
#include <lego/bench.h>
#include <lego/bench_partner.h>
#include <lego/mm.h>
#include <lego/node.h>
#include <lego/report.h>
#include <lego/smp.h>
#include <lego/spin_wait.h>

#define FIRST_ADDRESS 0x10000000UL
#define PAGE_ROWS 41
#define WORKING_SET_ORDER 8
#define WORKING_SET (1 << WORKING_SET_ORDER)

struct tlb_bench {
	struct bench_partner partner;
	struct mm mm;
	u64 pages_to_touch, touch_ticks;
	struct report report;
	struct bench_case cases[64];
};

static const u16 sweep_sizes[] = { 1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 192, WORKING_SET };
static u64 runs = 1000, budget_ms = 600;

DEFINE_PARAM(bench_tlb_runs, "tlb.runs", &runs, 1, 100000,
	     "timed flushes for each row of bench tlb");
DEFINE_PARAM(bench_tlb_budget, "tlb.budget_ms", &budget_ms, 1, 600000,
	     "time for each of the three parts of bench tlb");

static u64 time_flush_all(const struct bench_case *one)
{
	u64 remote_cpus = (cpu_bit(one->argument) - 1) << 1;
	u64 start = clock_ticks();

	flush_tlb_others(remote_cpus, 0, TLB_FLUSH_ALL);
	return clock_ticks() - start;
}

static void touch_pages(void *argument)
{
	struct tlb_bench *bench = argument;
	u64 pages = bench->pages_to_touch, start = clock_ticks();

	for (u64 page = 0; page < pages; page++)
		READ_ONCE(*(const u64 *)(FIRST_ADDRESS + page * PAGE_SIZE));
	bench->touch_ticks = clock_ticks() - start;
}

static u64 have_target_touch(struct tlb_bench *bench, u64 pages)
{
	bench->pages_to_touch = pages;
	bench_partner_do(&bench->partner, touch_pages, bench);
	return bench->touch_ticks;
}

static u64 time_flush(struct tlb_bench *bench, u64 pages)
{
	u64 start = clock_ticks();

	flush_tlb_range(&bench->mm, FIRST_ADDRESS, pages);
	return clock_ticks() - start;
}

static u64 time_flush_pages(const struct bench_case *one)
{
	have_target_touch(one->context, one->argument);
	return time_flush(one->context, one->argument);
}

/* Each run's refill is the next one's touch. */
static u64 time_flush_and_refill(const struct bench_case *one)
{
	u64 ticks = time_flush(one->context, one->argument);

	return ticks + have_target_touch(one->context, WORKING_SET);
}

static void print_row(struct report *report, const char *label, const struct bench_case *one,
		      u64 busy_cpus)
{
	const struct bench_samples *samples = &one->samples;

	report_row(report, " ... %s: %3llu latency: %9llu ns  min: %9llu p99: %9llu n: %5llu%s",
		   label, one->argument, bench_quantile_ns(samples, 500),
		   bench_quantile_ns(samples, 0), bench_quantile_ns(samples, 990), samples->count,
		   oversubscribed(busy_cpus) ? " [oversubscribed]" : "");
}

static int sweep_cpus(struct tlb_bench *bench)
{
	struct report *report = &bench->report;
	int count = num_node_cpus(), status;

	report_line(report, " FLUSH_ALL #nr_cpus");
	for (int i = 0; i < count; i++)
		bench->cases[i] =
			(struct bench_case){ time_flush_all, count - 1 - i, bench, { 0 } };
	status = bench_measure(report->out, bench->cases, count, runs, budget_ms);
	for (int i = 0; i < count && !status; i++)
		print_row(report, "nr_cpus", &bench->cases[i], bench->cases[i].argument + 1);
	bench_release(bench->cases, count);
	return status;
}

static int sweep_pages(struct tlb_bench *bench)
{
	struct report *report = &bench->report;
	u64 stalls = this_cpu_read(spins_given_up);
	int status;

	report_line(report, " CPU0 -> CPU%d #ceiling=%llu #nr_pages", BENCH_PARTNER_CPU,
		    tlb_flush_ceiling);
	for (int i = 0; i < PAGE_ROWS; i++)
		bench->cases[i] = (struct bench_case){ time_flush_pages, i + 1, bench, { 0 } };
	status = bench_measure(report->out, bench->cases, PAGE_ROWS, runs, budget_ms);
	stalls = this_cpu_read(spins_given_up) - stalls;
	for (int i = 0; i < PAGE_ROWS && !status; i++)
		print_row(report, "nr_pages", &bench->cases[i], 2);
	bench_note_stalls(report, "nr_pages", 2, stalls, PAGE_ROWS * bench->cases[0].samples.count);
	bench_release(bench->cases, PAGE_ROWS);
	return status;
}

/* The cost of flushing everything does not depend on the size, so one case serves all rows. */
static void print_ceiling(struct tlb_bench *bench, u64 configured)
{
	const struct bench_case *cases = bench->cases;
	u64 all = bench_quantile_ns(&cases[ARRAY_SIZE(sweep_sizes)].samples, 500);
	u64 best = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sweep_sizes); i++) {
		u64 single = bench_quantile_ns(&cases[i].samples, 500);
		u64 previous = i ? bench_quantile_ns(&cases[i - 1].samples, 500) : U64_MAX;

		report_row(&bench->report,
			   " ... sweep_pages: %3llu single: %9llu ns  all: %9llu ns  n: %5llu%s",
			   cases[i].argument, single, all, cases[i].samples.count,
			   oversubscribed(2) ? " [oversubscribed]" : "");
		if (single <= all)
			best = cases[i].argument;
		else if (previous <= all)
			best += (cases[i].argument - best) * (all - previous) / (single - previous);
	}
	if (simulated()) {
		report_note(&bench->report,
			    "No best ceiling: a simulated machine refills its TLB for nothing.");
		return;
	}
	report_line(&bench->report, " Best ceiling: %llu pages (configured: %llu)", best,
		    configured);
	if (best == WORKING_SET)
		report_note(&bench->report,
			    "That is the largest size tried; the best may be higher.");
}

static int sweep_ceiling(struct tlb_bench *bench)
{
	int count = ARRAY_SIZE(sweep_sizes) + 1, status;
	u64 configured = tlb_flush_ceiling;

	report_line(&bench->report, " Ceiling sweep: flush, then refill of %d pages", WORKING_SET);
	for (int i = 0; i < count; i++)
		bench->cases[i] =
			(struct bench_case){ time_flush_and_refill,
					     i < count - 1 ? sweep_sizes[i] : TLB_FLUSH_ALL,
					     bench,
					     { 0 } };
	tlb_flush_ceiling = WORKING_SET;
	status = bench_measure(bench->report.out, bench->cases, count, DIV_ROUND_UP(runs, 4),
			       budget_ms);
	tlb_flush_ceiling = configured;
	if (!status)
		print_ceiling(bench, configured);
	bench_release(bench->cases, count);
	return status;
}

static int sweep_one_target(struct tlb_bench *bench)
{
	char *pages = alloc_pages(WORKING_SET_ORDER);
	pte_t *entries = mm_init(&bench->mm) ? pte_lookup(&bench->mm, FIRST_ADDRESS, true) : NULL;
	int status = -1;

	for (int i = 0; pages && entries && i < WORKING_SET; i++)
		entries[i] = virt_to_phys(pages + i * PAGE_SIZE) | PTE_KERNEL_DATA;
	if (!pages || !entries) {
		fail(bench->report.out, "out of memory for the TLB benchmark's pages");
	} else if (!bench_partner_start(bench->report.out, &bench->partner, &bench->mm)) {
		status = sweep_pages(bench) ?: sweep_ceiling(bench);
		bench_partner_stop(&bench->partner);
	}
	mm_destroy(&bench->mm);
	kfree(pages);
	return status;
}

static int bench_tlb(struct output *out, int argc, const char **argv)
{
	static int times_run;
	struct tlb_bench *bench = kzalloc(sizeof(*bench));
	int status;

	if (!bench)
		return fail(out, "out of memory for the TLB benchmark");
	report_begin(&bench->report, out, "tlb");
	report_line(&bench->report, "Profile (#%d) TLB Shootdown at CPU0 ...", times_run++);
	status = sweep_cpus(bench);
	if (num_node_cpus() == 1)
		report_note(&bench->report,
			    "There is no remote CPU to shoot down: boot with 2 CPUs or more.");
	else if (!status)
		status = sweep_one_target(bench);
	report_line(&bench->report, "Profile TLB Shootdown at CPU0 ... done");
	bench->report.failed = status;
	report_end(&bench->report);
	kfree(bench);
	return status;
}
DEFINE_BOOT_BENCHMARK(1, tlb, bench_tlb, "TLB shootdown against CPUs and pages");
