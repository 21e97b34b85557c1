/* `bench floor`: the bare mechanisms, with as little of the kernel around them as will work. */
#include <asm/apic.h>
#include <asm/tlb.h>
#include <lego/bench.h>
#include <lego/bench_partner.h>
#include <lego/mm.h>
#include <lego/panic.h>
#include <lego/report.h>
#include <lego/smp.h>
#include <lego/spin_wait.h>

#define RUNS 20000
#define BUDGET_MS 250
#define FAULT_ADDRESS 0x10000000UL

static struct bench_signal ipi_answers;
static struct mm fault_mm;
static pte_t *fault_entry;

int bench_floor_row(struct report *report, const char *name, struct bench_case *one)
{
	u64 stalls = this_cpu_read(spins_given_up);
	int status = bench_measure(report->out, one, 1, RUNS, BUDGET_MS);

	stalls = this_cpu_read(spins_given_up) - stalls;
	if (!status)
		table_row(report, name, bench_quantile_ns(&one->samples, 500),
			  bench_quantile_ns(&one->samples, 0),
			  bench_quantile_ns(&one->samples, 990), one->samples.count);
	bench_note_stalls(report, name, 2, stalls, one->samples.count);
	bench_release(one, 1);
	return status;
}

static void bench_answer_ipi(struct pt_regs *regs)
{
	bench_signal_raise(&ipi_answers, 0);
}

static void bench_flush_and_answer(struct pt_regs *regs)
{
	invlpg(FAULT_ADDRESS);
	sim_charge(sim_cost(invlpg));
	bench_signal_raise(&ipi_answers, 0);
}

static void stay_awake(void *unused)
{
}

/* As in the TLB benchmark, the target has just run a step, and spins. */
static u64 time_ipi(const struct bench_case *one)
{
	u64 expected = ipi_answers.count + 1, start;

	bench_partner_do(one->context, stay_awake, NULL);
	start = clock_ticks();
	apic_send_ipi(BENCH_PARTNER_CPU, one->argument);
	if (!wait_until_equal(&ipi_answers.count, expected, &ipi_answers.waiter_naps))
		panic("CPU %d does not answer an IPI", BENCH_PARTNER_CPU);
	return clock_ticks() - start;
}

static int measure_ipi(struct report *report)
{
	static int vector, flush_vector;
	struct bench_partner partner;
	int status;

	if (num_node_cpus() == 1) {
		report_note(report, "No ipi row: there is no remote CPU.");
		return 0;
	}
	vector = vector ?: irq_allocate(bench_answer_ipi);
	flush_vector = flush_vector ?: irq_allocate(bench_flush_and_answer);
	if (bench_partner_start(report->out, &partner, &kernel_mm))
		return -1;
	status =
		bench_floor_row(report, "ipi", &(struct bench_case){ time_ipi, vector, &partner, { 0 } }) ?:
			bench_floor_row(
				report, "ipi_invlpg",
				&(struct bench_case){ time_ipi, flush_vector, &partner, { 0 } });
	bench_partner_stop(&partner);
	return status;
}
DEFINE_FLOOR(ipi, measure_ipi);

static bool bench_map_on_fault(struct pt_regs *regs)
{
	if (regs->vector != VECTOR_PAGE_FAULT || current->mm != &fault_mm ||
	    *fault_entry & PTE_PRESENT)
		return false;
	*fault_entry |= PTE_PRESENT;
	return true;
}
DEFINE_EXCEPTION_HOOK(bench_map_on_fault);

static u64 time_page_fault(const struct bench_case *unused)
{
	u64 start;

	*fault_entry &= ~PTE_PRESENT;
	flush_tlb_local(FAULT_ADDRESS, 1);
	start = clock_ticks();
	READ_ONCE(*(const u64 *)FAULT_ADDRESS);
	return clock_ticks() - start;
}

static int measure_page_fault(struct report *report)
{
	struct mm *before = current->mm;
	void *page = alloc_zeroed_page();
	int status;

	fault_entry = mm_init(&fault_mm) ? pte_lookup(&fault_mm, FAULT_ADDRESS, true) : NULL;
	if (page && fault_entry) {
		*fault_entry = virt_to_phys(page) | PTE_KERNEL_DATA;
		thread_use_mm(&fault_mm);
		status = bench_floor_row(report, "page_fault",
					 &(struct bench_case){ .run = time_page_fault });
		thread_use_mm(before);
	} else {
		status = fail(report->out, "out of memory for the page fault's floor");
	}
	mm_destroy(&fault_mm);
	kfree(page);
	return status;
}
DEFINE_FLOOR(page_fault, measure_page_fault);

static int bench_floor(struct output *out, int argc, const char **argv)
{
	static const struct column columns[] = {
		{ "p50(ns)", 0 }, { "min(ns)", 0 }, { "p99(ns)", 0 }, { "n", 0 }
	};
	const struct bench_floor *floor;
	struct report report;
	int status = 0;

	table_begin(&report, out, "floor", "the bare mechanisms", 18, columns);
	for_each_registered(bench_floor, floor)
		status |= floor->measure(&report);
	table_rule(&report);
	report.failed = status;
	report_end(&report);
	return status;
}
DEFINE_BENCHMARK(floor, bench_floor, "a bare IPI, page fault and shared-memory round trip");
