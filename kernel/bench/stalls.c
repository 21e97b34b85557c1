/* Tells when a benchmark has timed the host's scheduler, though the host has cores enough. */
#include <lego/bench.h>
#include <lego/node.h>
#include <lego/report.h>

void bench_note_stalls(struct report *report, const char *rows, u64 busy_cpus, u64 stalls, u64 runs)
{
	/* The host cannot stall a simulated CPU, and an oversubscribed row says so already. */
	if (simulated() || oversubscribed(busy_cpus))
		return;
	if (stalls > runs / 10)
		report_note(
			report,
			"Stalled: %llu waits in %llu runs of %s ended in a halt, so these times hold wake-ups. Is the host busy?",
			stalls, runs, rows);
}
