/* Chooses the transport, and reports what went wrong on the links. */
#include <lego/files.h>
#include <lego/left_out.h>
#include <lego/node.h>
#include <lego/report.h>
#include <lib/string.h>

#include "rpc_core.h"

struct rpc_counters rpc_counters;

static const struct rpc_transport *chosen;

int rpc_link_attach(struct rpc_link *link, struct output *out, int memory_node, bool is_server)
{
	const struct rpc_transport *transport;
	char names[128] = "none";

	for_each_registered(rpc_transport, transport) {
		format_append(names, sizeof(names), ", %s", transport->name);
		if (strcmp(transport->name, this_node.transport))
			continue;
		link->transport = chosen = transport;
		link->memory_node = memory_node;
		link->is_server = is_server;
		return simulated() ? sim_link_attach(link, out) : transport->attach(link, out);
	}
	if (fail_if_left_out(out, "rpc_transport", this_node.transport))
		return -1;
	return fail(out, "transport must be one of %s, not '%s'", names, this_node.transport);
}

bool rpc_shares_memory(void)
{
	/* Bytes that bypassed a simulated link would not pay for it. */
	return chosen && chosen->shares_memory && (!simulated() || clock_counts_instructions());
}

void rpc_link_wake(struct rpc_link *link)
{
	if (link->is_server)
		rpc_server_wake(link);
	else
		rpc_client_wake(link);
}

const char *rpc_error_text(int error)
{
	switch (-error) {
	case ETIMEDOUT:
		return "did not answer in time";
	case EHOSTDOWN:
		return "is dead: it has stopped answering";
	case EHOSTUNREACH:
		return "is not part of this cluster";
	case ENOMEM:
		return "is full";
	case ENOENT:
		return "does not have the page";
	case ENOSYS:
		return "does not know the request: was it built with the same options?";
	case EMSGSIZE:
		return "cannot take, or sent, a message of that size";
	case EBADMSG:
		return "sent a damaged reply";
	default:
		return "refused the request";
	}
}

static int show_rpc_counters(struct output *out, const char *unused)
{
	static const struct column columns[] = { { "n", 0 } };
	struct report report;

	table_begin(&report, out, "rpc_errors", "calls that went wrong", 16, columns);
	table_row(&report, "timeouts", rpc_counters.timeouts);
	table_row(&report, "late_replies", rpc_counters.late_replies);
	table_row(&report, "bad_frames", rpc_counters.bad_frames);
	table_rule(&report);
	report_end(&report);
	return 0;
}

static bool calls_went_wrong(void)
{
	return rpc_counters.timeouts || rpc_counters.bad_frames;
}
DEFINE_FILE(rpc_errors, "/sys/rpc_errors", "timeouts, late replies and bad frames",
	    .show = show_rpc_counters, .closing_rank = 80, .has_news = calls_went_wrong);
