/* What the reports of the sampler's consumers have in common. */
#include <lego/profile/sampler.h>

struct symbol sampler_function_at(unsigned long address)
{
	struct symbol function;

	if (port_symbol(address, &function))
		return function;
	/* Tables keep a function as its start, and look that up again. */
	return port_mapping(address) || !address ? (struct symbol){ "[user]", 0, 0 } :
						   (struct symbol){ "[unknown]", -1UL, 0 };
}

struct sample_counts sampler_counts(const struct sample_consumer *consumer, cpuset_t cpus)
{
	struct sample_counts sum = { 0 };
	int cpu;

	for_each_cpu_in(cpu, cpus) {
		struct sample_counts one = port_per_cpu_ptr(consumer->tap, cpu)->counts;

		sum.idle += one.idle;
		sum.missed += one.missed;
		sum.restarted |= one.restarted;
		if (one.shortest_ns)
			sum.shortest_ns = min(sum.shortest_ns ?: U64_MAX, one.shortest_ns);
		sum.longest_ns = max(sum.longest_ns, one.longest_ns);
	}
	if (!sum.longest_ns)
		sum.shortest_ns = sum.longest_ns = consumer->period_ns;
	return sum;
}

void sampler_note_limits(struct report *report, const struct sample_counts *counts, cpuset_t cpus)
{
	cpuset_t blind = cpus & ~sampler_nmi_cpus();
	int cpu;

	if (!sampler_has_timer()) {
		report_note(report, "This kernel's port has no timer, so no samples are taken.");
		return;
	}
	if (counts->missed)
		report_note(report, "Missed: %llu samples fell due while %s%s.", counts->missed,
			    blind ? "interrupts were off or " : "",
			    port_has_host() ? "the host ran something else" : "the timer was late");
	if (counts->restarted)
		report_note(report, "Restarted: the counts begin where the period last changed.");
	if (counts->shortest_ns != counts->longest_ns)
		report_note(
			report,
			"Mixed periods, from %llu to %llu us: shares of samples are not shares of time.",
			counts->shortest_ns / NSEC_PER_USEC, counts->longest_ns / NSEC_PER_USEC);
	else
		report_note(report, "One sample every %llu us on average%s.",
			    counts->longest_ns / NSEC_PER_USEC,
			    blind ? "" : ", by NMI: code with interrupts off is seen");
	if (port_timer_caveat())
		report_note(report, "%s", port_timer_caveat());
	/* The CPUs with an NMI timer are the first ones. */
	for_each_cpu_in(cpu, blind) {
		report_note(
			report,
			"Blind where interrupts are off, from CPU %d up (no NMI timer): that time goes to the code that turns them on.",
			cpu);
		break;
	}
}
