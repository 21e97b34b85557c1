#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client.h"
#include "tool.h"

#define SETUP_RETRY_MS 100
#define CONNECT_TIMEOUTS 3 /* a server needs one to find that its last client has vanished */
#define CHECK_EVERY_NS (200 * NSEC_PER_MSEC)
#define POLLS_PER_YIELD 4096
#define OPERATION_ID 1

struct endpoint connection;
u32 server_ip, server_node = 1;

static struct device *device;
static int setup_socket;
static u32 last_ids[RPC_SLOTS];
static int operation_status; /* -1 while one is under way */

struct wait {
	u64 polls, since, last_check;
};

static __noreturn void server_failed(const char *how)
{
	static bool dying; /* atomic: only one thread may call exit() */

	while (__atomic_exchange_n(&dying, true, __ATOMIC_SEQ_CST))
		pause();
	die(EXIT_FAILED, "the memory node at " IP_FORMAT " %s", IP_ARGS(server_ip), how);
}

static void send_setup(enum roce_setup_kind kind)
{
	struct roce_setup setup = connection.own;

	setup.kind = kind;
	send(setup_socket, &setup, sizeof(setup), 0);
}

static void disconnect_at_exit(void)
{
	if (connection.qp)
		send_setup(ROCE_SETUP_CLOSED);
}

/* The kind of the server's next message about this session, or 0 if there is none. */
static int receive_setup(struct roce_setup *setup, int wait_ms)
{
	struct pollfd source = { setup_socket, POLLIN, 0 };
	char bytes[2 * sizeof(*setup)];
	ssize_t size;

	if (poll(&source, 1, wait_ms) <= 0)
		return 0;
	size = recv(setup_socket, bytes, sizeof(bytes), 0);
	if (size < 0 || !roce_setup_parse(bytes, size, setup))
		return 0;
	return setup->session == connection.own.session ? setup->kind : 0;
}

void client_open(struct device *settings)
{
	struct sockaddr_in address = setup_address(server_ip);
	socklen_t size = sizeof(address);

	device_require_any();
	setup_socket = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	if (setup_socket < 0 || connect(setup_socket, (struct sockaddr *)&address, size) ||
	    getsockname(setup_socket, (struct sockaddr *)&address, &size))
		die(EXIT_FAILED, "cannot reach " IP_FORMAT ": %m; check the address",
		    IP_ARGS(server_ip));
	device = settings;
	device->ip = ntohl(address.sin_addr.s_addr);
	device_open(device);
	atexit(disconnect_at_exit);
}

static void await_accept(struct roce_setup *peer)
{
	u64 deadline = now_ns() + CONNECT_TIMEOUTS * device->timeout_seconds * NSEC_PER_SEC;
	const char *silence = "does not answer: is it running?";

	for (u64 next_try = 0; now_ns() < deadline;) {
		int kind;

		if (now_ns() >= next_try) {
			send_setup(ROCE_SETUP_CONNECT);
			next_try = now_ns() + SETUP_RETRY_MS * NSEC_PER_MSEC;
		}
		kind = receive_setup(peer, SETUP_RETRY_MS);
		if (kind == ROCE_SETUP_ACCEPT)
			return;
		if (kind == ROCE_SETUP_INCOMPATIBLE)
			server_failed("speaks another protocol: use one build at both ends");
		if (kind == ROCE_SETUP_BUSY)
			silence = "is busy with other clients";
	}
	server_failed(silence);
}

void client_connect(void)
{
	struct roce_setup own = roce_setup_message(ROCE_SETUP_CONNECT, random_number() | 1), peer;
	struct hello_message hello = { RPC_WIRE_VERSION, 0, 0 };
	const char *problem;

	own.node = server_node;
	problem = endpoint_open(&connection, device, own);
	if (!problem) {
		await_accept(&peer);
		problem = endpoint_connect(&connection, server_ip, &peer);
	}
	if (problem)
		die(EXIT_FAILED, "%s: %s", device->name, problem);
	server_node = peer.node;
	for (int slot = 0; slot < RPC_SLOTS; slot++)
		last_ids[slot] = slot;
	if (client_call(0, RPC_HELLO, &hello, sizeof(hello), &hello, sizeof(hello)) !=
		    sizeof(hello) ||
	    hello.version != RPC_WIRE_VERSION)
		server_failed("speaks another protocol: use one build at both ends");
}

void client_disconnect(void)
{
	disconnect_at_exit();
	endpoint_close(&connection);
}

static void take_completion(const struct ibv_wc *done)
{
	u32 immediate = ntohl(done->imm_data);
	int slot = roce_rpc_slot(immediate);

	if (done->wr_id == OPERATION_ID) {
		operation_status = done->status;
	} else if (done->status != IBV_WC_SUCCESS) {
		/* A failure flushes the receives too; the operation's own completion says why. */
		if (operation_status >= 0)
			server_failed(completion_text(done->status));
	} else if (done->opcode & IBV_WC_RECV) {
		if (done->opcode == IBV_WC_RECV_RDMA_WITH_IMM)
			roce_rpc_take_reply(frame_in(connection.incoming, slot),
					    frame_in(connection.outgoing, slot), immediate,
					    done->byte_len);
		endpoint_post_receive(&connection);
	}
}

static void watch_server(struct wait *wait)
{
	u64 now = now_ns();
	struct roce_setup setup;

	if (!wait->since)
		wait->since = wait->last_check = now;
	if (now - wait->last_check < CHECK_EVERY_NS)
		return;
	wait->last_check = now;
	if (receive_setup(&setup, 0) == ROCE_SETUP_CLOSED)
		server_failed("has restarted, or dropped the connection");
	if (now - wait->since > 2 * device->timeout_seconds * NSEC_PER_SEC)
		server_failed("has stopped answering");
	send_setup(ROCE_SETUP_CHECK);
}

/* Any thread may take any reply. Yielding lets threads that share a CPU take turns. */
static void poll_once(struct wait *wait)
{
	struct ibv_wc done;
	int count = ibv_poll_cq(connection.completions, 1, &done);

	if (count < 0)
		server_failed("has a broken completion queue");
	if (count)
		take_completion(&done);
	if (++wait->polls % POLLS_PER_YIELD == 0) {
		watch_server(wait);
		sched_yield();
	}
}

int client_call(int slot, u16 opcode, const void *request, u32 length, void *reply, u32 capacity)
{
	struct rpc_frame *out = frame_in(connection.outgoing, slot);
	const struct rpc_frame *in = frame_in(connection.incoming, slot);
	u32 id = last_ids[slot] += RPC_SLOTS;
	struct wait wait = { 0 };

	memcpy(out->payload, request, length);
	out->opcode = opcode;
	out->length = length;
	__atomic_store_n(&out->id, id, __ATOMIC_RELEASE);
	while (!endpoint_send_frame(&connection, slot, false))
		poll_once(&wait);
	while (__atomic_load_n(&in->id, __ATOMIC_ACQUIRE) != id)
		poll_once(&wait);
	if (in->error || in->length > capacity)
		return in->error ? -in->error : -EMSGSIZE;
	if (in->length)
		memcpy(reply, in->payload, in->length);
	return in->length;
}

enum ibv_wc_status client_operate(enum ibv_wr_opcode opcode, u32 length, u64 address, u32 key)
{
	struct wait wait = { 0 };

	operation_status = -1;
	while (!endpoint_post(&connection, opcode, length, address, key, OPERATION_ID))
		poll_once(&wait);
	while (operation_status < 0)
		poll_once(&wait);
	return operation_status;
}
