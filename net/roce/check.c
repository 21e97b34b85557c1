/* The command `rdmacheck`: SEND, WRITE and READ against a peer, which RPCs alone do not use. */
#include <lego/command.h>
#include <lego/mm.h>
#include <lego/mutex.h>
#include <lego/rpc/rdma_check.h>

#include "roce.h"

#define NAP_NS (200 * NSEC_PER_USEC)

struct running_check {
	struct rdma_check check;
	struct connection *connection;
};

/* The connection's own timeout bounds the wait. */
static bool operate(struct rdma_check *check, enum roce_operation operation, u32 offset, u32 length)
{
	struct connection *connection =
		container_of(check, struct running_check, check)->connection;
	struct roce_work work = { .operation = operation,
				  .signalled = true,
				  .buffer = check->buffer,
				  .length = length,
				  .key = connection->peer.scratch_key,
				  .address = connection->peer.scratch_address + offset };
	u64 before = READ_ONCE(connection->completions);
	bool posted = false;

	while (READ_ONCE(connection->completions) == before) {
		unsigned long flags = network_enter();
		bool connected = connection->state == CONNECTED;

		posted = posted || (connected && roce_post(&connection->qp, &work));
		network_progress();
		network_leave(flags);
		if (!connected)
			return false;
		sleep_ns(NAP_NS);
		network_poll();
	}
	return true;
}

static int rdmacheck_command(struct output *out, int argc, const char **argv)
{
	static DEFINE_MUTEX(check_mutex);
	struct running_check running = { .check.operate = operate };
	u64 node = 1;
	bool good;

	if (!network.nr_connections || !node_has_role(ROLE_PROCESSOR))
		return fail(out, "rdmacheck runs on a processor booted with --transport roce");
	if (argc &&
	    parse_argument(out, "rdmacheck: NODE", argv[0], 1, network.nr_connections, &node))
		return -1;
	running.connection = network.connections[node - 1];
	running.check.mtu = running.connection->qp.mtu;
	running.check.buffer = kmalloc(ROCE_SCRATCH_SIZE);
	if (!running.check.buffer)
		return fail(out, "out of memory for rdmacheck");
	mutex_lock(&check_mutex);
	good = rdma_check_run(&running.check);
	mutex_unlock(&check_mutex);
	kfree(running.check.buffer);
	if (!good)
		return fail(out, "rdmacheck: node %llu: %s", node, running.check.result);
	out_line(out, "rdmacheck: node %llu: %s", node, running.check.result);
	return 0;
}
DEFINE_COMMAND(rdmacheck, rdmacheck_command, 0, 1, "[NODE]",
	       "try SEND, WRITE and READ on a memory node");
