/* `lego-rpcbench --check`: does the server carry out what it should, and refuse the rest? */
#include <lego/rpc/rdma_check.h>

#include "client.h"
#include "tool.h"

static enum ibv_wc_status on_scratch(enum ibv_wr_opcode opcode, u32 offset, u32 length)
{
	return client_operate(opcode, length, connection.peer.scratch_address + offset,
			      connection.peer.scratch_key);
}

static bool operate(struct rdma_check *check, enum roce_operation operation, u32 offset, u32 length)
{
	return on_scratch(operation == ROCE_SEND  ? IBV_WR_SEND :
			  operation == ROCE_WRITE ? IBV_WR_RDMA_WRITE :
						    IBV_WR_RDMA_READ,
			  offset, length) == IBV_WC_SUCCESS;
}

static void check_operations(void)
{
	struct rdma_check check = { operate, connection.outgoing->addr, connection.own.mtu, "" };

	if (!rdma_check_run(&check))
		die(EXIT_FAILED, "check: %s", check.result);
	log_line("check: %s", check.result);
}

static void check_bad_requests(void)
{
	static const struct space_message no_such_space = { .space = 12345 };
	static const struct {
		u16 opcode;
		u32 length;
		int error;
	} requests[] = { { RPC_OPCODES, 0, ENOSYS },
			 { RPC_ECHO, 1, EINVAL },
			 { RPC_PAGE_WRITE, sizeof(no_such_space) - 1, EINVAL },
			 { RPC_PAGE_READ, sizeof(no_such_space), ESRCH } };

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		if (client_call(1, requests[i].opcode, &no_such_space, requests[i].length, NULL,
				0) != -requests[i].error)
			die(EXIT_FAILED, "check: a bad request with opcode %u did not get error %d",
			    requests[i].opcode, requests[i].error);
	log_line("check: %zu bad requests get their errors", ARRAY_SIZE(requests));
}

/* A NAK ends the connection, so each of these has one of its own. */
static void check_refusal(const char *what, enum ibv_wr_opcode opcode, u32 offset, u32 key_change)
{
	enum ibv_wc_status status;

	client_connect();
	status = client_operate(opcode, 2 * connection.own.mtu,
				connection.peer.scratch_address + offset,
				connection.peer.scratch_key ^ key_change);
	if (status != IBV_WC_REM_ACCESS_ERR)
		die(EXIT_FAILED, "check: %s ended in '%s', not in an access error", what,
		    ibv_wc_status_str(status));
	log_line("check: %s gets a NAK", what);
	client_disconnect();
}

void check_server(void)
{
	u32 near_the_end;

	client_connect();
	near_the_end = ROCE_SCRATCH_SIZE - 2 * connection.own.mtu + 1;
	check_bad_requests();
	check_operations();
	client_disconnect();
	check_refusal("a WRITE with a wrong key", IBV_WR_RDMA_WRITE, 0, 1);
	check_refusal("a WRITE one byte past the end", IBV_WR_RDMA_WRITE, near_the_end, 0);
	check_refusal("a READ one byte past the end", IBV_WR_RDMA_READ, near_the_end, 0);
}
