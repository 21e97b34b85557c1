/* /sys/roce: what crossed the network, what had to be repeated, and what was thrown away. */
#include <lego/files.h>
#include <lego/report.h>

#include "inject.h"
#include "roce.h"

static int show_roce(struct output *out, const char *unused)
{
	static const struct column columns[] = { { "n", 0 } };
	struct roce_counters total = { 0 };
	struct connection *each;
	struct report report;
	unsigned long flags;

	if (!network.nr_nics)
		return fail(out, "this node has no network: boot with --transport roce");
	flags = network_enter();
#define ADD_COUNTER(name) total.name += each->qp.counters.name;
	for_each_connection(each) {
		ROCE_COUNTERS(ADD_COUNTER)
	}
	network_leave(flags);

	table_begin(&report, out, "roce", "packets and faults on the RDMA links", 20, columns);
#define PRINT_COUNTER(name) table_row(&report, #name, total.name);
	ROCE_COUNTERS(PRINT_COUNTER)
	table_row(&report, "bad_icrc", network.bad_icrc);
	table_row(&report, "damaged", network.damaged);
	table_row(&report, "unknown_qp", network.unknown_qp);
	table_row(&report, "foreign", network.foreign);
	table_row(&report, "no_buffer", network.no_buffer);
	link_inject_report(&report);
	table_rule(&report);
	report_end(&report);
	return 0;
}

static bool has_network(void)
{
	return network.nr_nics;
}
DEFINE_FILE(roce, "/sys/roce", "packets, retransmissions and faults of the roce transport",
	    .show = show_roce, .closing_rank = 81, .has_news = has_network);
