/* /prof/trace, what became of each CPU's events, and /prof/trace_events, the events there are. */
#include <lego/files.h>
#include <lego/report.h>
#include <lego/smp.h>

#include "trace.h"

static int show_accounts(struct output *out, const char *unused)
{
	static const struct column columns[] = {
		{ "emitted", 0 }, { "kept", 0 }, { "lost", 0 }, { "overwritten", 0 }
	};
	struct report report;
	u64 dropped = 0;
	int cpu;

	table_begin(&report, out, "trace", "each CPU's events", 8, columns);
	for_each_online_cpu(cpu) {
		struct trace_account account;
		u64 kept = trace_ring_account(cpu, &account);
		char name[16];

		format(name, sizeof(name), "cpu%d", cpu);
		table_row(&report, name, account.emitted, kept, account.lost + account.overwritten,
			  account.overwritten);
		report.lost += account.lost + account.overwritten;
		dropped += account.lost;
	}
	table_rule(&report);
	if (trace_file_is_full())
		report_note(&report,
			    "The file is full: select fewer events, or raise trace.limit_mb.");
	else if (dropped)
		report_note(&report,
			    "Rings were full: select fewer events, or raise trace.ring_size.");
	if (report.lost > dropped)
		report_note(&report, "The lost include those that the flight recorder overwrote.");
	if (!trace_drain_works() && !trace_file_is_full())
		report_note(&report, "No host takes this node's trace; /prof/flight has its end.");
	report_end(&report);
	return 0;
}

static bool has_traced(void)
{
	u64 emitted = 0;
	int cpu;

	for_each_online_cpu(cpu)
		emitted += READ_ONCE(trace_rings[cpu].emitted);
	return emitted;
}
DEFINE_FILE(trace_accounts, "/prof/trace", "trace events emitted, kept and lost on each CPU",
	    .show = show_accounts, .closing_rank = 70, .has_news = has_traced);

static int show_events(struct output *out, const char *unused)
{
	const struct trace_event *event;

	report_wait_for_turn(out);
	for_each_registered(trace_event, event)
		out_line(out, "%-16s %-3s  %-32s %s", event->name,
			 event->selected || event->wanted_by_processor ? "on" : "off",
			 event->fields, event->help);
	report_end_turn(out);
	return 0;
}
DEFINE_FILE(trace_events, "/prof/trace_events", "the events that `trace` can select",
	    .show = show_events);
