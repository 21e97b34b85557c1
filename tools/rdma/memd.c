/*
 * lego-memd: a memory node for Linux. One thread polls all clients while they are busy, and sleeps
 * when they are not. A client that has gone quiet gets an empty WRITE now and then: if the device
 * cannot deliver it, the client has vanished, and its memory is freed.
 */
#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include <lego/files.h>
#include <lego/kit.h>
#include <lego/rpc/echo.h>

#include "serve.h"
#include "tool.h"
#include "verbs.h"

#define SPIN_NS (20 * NSEC_PER_MSEC)
#define HOUSEKEEPING_NS (10 * NSEC_PER_MSEC)
#define LONGEST_SLEEP_MS 250
#define PROBE_AFTER_NS NSEC_PER_SEC
#define PROBE_ID 1
#define BATCH 16

static const char usage[] =
	"usage: lego-memd [OPTION]...\n"
	"Serves memory to legoprof's processor, or to lego-rpcbench, over RoCEv2.\n"
	"Anyone on the link may connect, so it must be a trusted one.\n"
	"  --address IP       the RDMA device's address (default: the first that one has)\n"
	"  --memory SIZE      the most to hold for all clients, such as 8G (default: 1G)\n"
	"  --mtu BYTES        the largest path MTU to use (default: the device's)\n"
	"  --timeout SECONDS  a client that acknowledges nothing this long is gone (default: 8)\n"
	"  --receives N       receives to keep posted; few make clients wait (default: 64)\n"
	"  --once             exit when the first client has gone\n";

struct client {
	struct endpoint end; /* its queue pair is NULL while the place is free */
	struct sockaddr_in address;
	u64 last_heard;
	bool probed;
};

static struct device device;
static struct client clients[STORE_CLIENTS];
static int setup_socket;
static bool once;
static volatile sig_atomic_t stopping;

#define for_each_client(each)                                                       \
	for (struct client *each = clients; each < clients + STORE_CLIENTS; each++) \
		if (each->end.qp)

static void send_setup(const struct sockaddr_in *to, struct roce_setup setup)
{
	/* The client asks again if this is lost. */
	sendto(setup_socket, &setup, sizeof(setup), 0, (const struct sockaddr *)to, sizeof(*to));
}

static void drop(struct client *client, const char *why)
{
	u32 ip = ntohl(client->address.sin_addr.s_addr);

	endpoint_close(&client->end);
	log_line("lego-memd: the client at " IP_FORMAT " %s; freed its %llu pages", IP_ARGS(ip),
		 why, serve_forget(client - clients));
	if (once)
		stopping = true;
	else
		show_closing_reports(&log_output);
}

/* Returns NULL, or why the client is to be dropped. */
static const char *take_completion(struct client *client, const struct ibv_wc *done)
{
	PROFILE_POINT(memd_completion);
	u32 id = ntohl(done->imm_data);
	struct rpc_frame *request = frame_in(client->end.incoming, roce_rpc_slot(id));
	struct rpc_frame *reply = frame_in(client->end.outgoing, roce_rpc_slot(id));

	if (done->status != IBV_WC_SUCCESS)
		return completion_text(done->status);
	if (!(done->opcode & IBV_WC_RECV)) {
		client->probed &= done->wr_id != PROBE_ID;
		return NULL;
	}
	if (!endpoint_post_receive(&client->end))
		return "has a broken connection: the device takes no receives";
	if (done->opcode != IBV_WC_RECV_RDMA_WITH_IMM || id == reply->id)
		return NULL;
	roce_rpc_check_request(request, done->byte_len);
	serve_request(client - clients, client->end.own.node, request, reply);
	reply->id = id;
	if (reply->opcode == RPC_POWER_OFF && !reply->error)
		return "has powered off";
	if (!endpoint_send_frame(&client->end, roce_rpc_slot(id), true))
		return "does not take its replies";
	return NULL;
}

/* Whether any client had something. */
static bool serve_clients(u64 now)
{
	bool busy = false;

	for_each_client(client) {
		struct ibv_wc done[BATCH];
		int count = ibv_poll_cq(client->end.completions, BATCH, done);
		const char *why = count < 0 ? "has a broken completion queue" : NULL;

		for (int i = 0; i < count && !why; i++) {
			busy |= done[i].wr_id != PROBE_ID;
			why = take_completion(client, &done[i]);
			client->last_heard = now;
		}
		if (why)
			drop(client, why);
	}
	return busy;
}

static void admit(const struct sockaddr_in *from, const struct roce_setup *setup)
{
	struct roce_setup own = roce_setup_message(ROCE_SETUP_ACCEPT, setup->session);
	struct client *client = clients;
	u32 ip = ntohl(from->sin_addr.s_addr);
	const char *problem;

	while (client < clients + STORE_CLIENTS && client->end.qp)
		client++;
	if (client == clients + STORE_CLIENTS || stopping) {
		send_setup(from, roce_setup_message(ROCE_SETUP_BUSY, setup->session));
		return;
	}
	own.node = setup->node;
	*client = (struct client){ .address = *from, .last_heard = now_ns() };
	problem = endpoint_open(&client->end, &device, own) ?:
			  endpoint_connect(&client->end, ip, setup);
	if (problem) {
		log_line("lego-memd: cannot take the client at " IP_FORMAT ": %s", IP_ARGS(ip),
			 problem);
		endpoint_close(&client->end);
		send_setup(from, roce_setup_message(ROCE_SETUP_BUSY, setup->session));
		return;
	}
	send_setup(from, client->end.own);
	log_line("lego-memd: connected to " IP_FORMAT ", path MTU %u", IP_ARGS(ip),
		 client->end.own.mtu);
}

static void take_setup(const struct sockaddr_in *from, const struct roce_setup *setup)
{
	if (setup->version != ROCE_SETUP_VERSION) {
		if (setup->kind == ROCE_SETUP_CONNECT)
			send_setup(from,
				   roce_setup_message(ROCE_SETUP_INCOMPATIBLE, setup->session));
		return;
	}
	for_each_client(client) {
		if (client->address.sin_addr.s_addr != from->sin_addr.s_addr ||
		    client->address.sin_port != from->sin_port)
			continue;
		if (client->end.own.session != setup->session) {
			if (setup->kind == ROCE_SETUP_CONNECT)
				drop(client, "has restarted");
			continue;
		}
		if (setup->kind == ROCE_SETUP_CONNECT)
			send_setup(from, client->end.own);
		else if (setup->kind == ROCE_SETUP_CLOSED)
			drop(client, "has left");
		return;
	}
	if (setup->kind == ROCE_SETUP_CONNECT)
		admit(from, setup);
	else if (setup->kind == ROCE_SETUP_CHECK)
		send_setup(from, roce_setup_message(ROCE_SETUP_CLOSED, setup->session));
}

static void housekeeping(void)
{
	for (int i = 0; i < BATCH; i++) {
		struct sockaddr_in from;
		socklen_t from_size = sizeof(from);
		struct roce_setup setup;
		char bytes[2 * sizeof(setup)];
		ssize_t size = recvfrom(setup_socket, bytes, sizeof(bytes), 0,
					(struct sockaddr *)&from, &from_size);

		if (size < 0)
			break;
		if (roce_setup_parse(bytes, size, &setup))
			take_setup(&from, &setup);
	}
	for_each_client(client) {
		if (client->probed || now_ns() - client->last_heard < PROBE_AFTER_NS)
			continue;
		client->probed = true;
		if (!endpoint_post(&client->end, IBV_WR_RDMA_WRITE, 0,
				   client->end.peer.scratch_address, client->end.peer.scratch_key,
				   PROBE_ID))
			drop(client, "does not take its replies");
	}
}

/* Whether a client had something after all. */
static bool sleep_until_needed(void)
{
	struct pollfd sources[] = { { setup_socket, POLLIN, 0 },
				    { device.channel->fd, POLLIN, 0 } };
	struct ibv_cq *queue;
	void *unused;

	for_each_client(client)
		ibv_req_notify_cq(client->end.completions, 0);
	if (serve_clients(now_ns()))
		return true;
	poll(sources, ARRAY_SIZE(sources), LONGEST_SLEEP_MS);
	while (!ibv_get_cq_event(device.channel, &queue, &unused))
		ibv_ack_cq_events(queue, 1);
	return serve_clients(now_ns());
}

static void serve(void)
{
	u64 last_busy = 0, last_chores = 0;

	while (!stopping) {
		u64 now = now_ns();
		bool idle = now - last_busy > SPIN_NS;

		if (idle ? sleep_until_needed() : serve_clients(now))
			last_busy = idle ? now_ns() : now;
		if (idle || now - last_chores > HOUSEKEEPING_NS) {
			housekeeping();
			last_chores = now;
		}
	}
}

static void parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "address", 1, NULL, 'a' },  { "memory", 1, NULL, 'm' },
		{ "mtu", 1, NULL, 'u' },      { "timeout", 1, NULL, 't' },
		{ "receives", 1, NULL, 'r' }, { "once", 0, NULL, 'o' },
		{ "help", 0, NULL, 'h' },     { 0 }
	};
	u64 memory = 1 << 30;

	device = DEFAULT_DEVICE;
	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'a')
			device.ip = option_ip("--address", optarg);
		else if (option == 'm')
			memory = option_number("--memory", optarg, 1 << 20, 1ULL << 46);
		else if (option == 'u')
			device.mtu = option_mtu(optarg);
		else if (option == 't')
			device.timeout_seconds = option_number("--timeout", optarg, 1, 3600);
		else if (option == 'r')
			device.receives = option_number("--receives", optarg, 1, MAX_RECEIVES);
		else if (option == 'o')
			once = true;
		else if (option == 'h')
			exit(fputs(usage, stdout) < 0);
		else
			option_unknown(argv);
	}
	if (optind < argc)
		die(EXIT_USAGE, "'%s' is not an option; see --help", argv[optind]);
	serve_free_pages = memory / RPC_PAGE_SIZE;
}

static void stop(int signal_number)
{
	stopping = true;
}

void port_write_line(const char *line)
{
	log_line("%s", line);
}

int main(int argc, char **argv)
{
	struct sockaddr_in address;

	parse_options(argc, argv);
	device_open(&device);
	address = setup_address(device.ip);
	setup_socket = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	if (setup_socket < 0 || bind(setup_socket, (struct sockaddr *)&address, sizeof(address)))
		die(EXIT_FAILED,
		    "cannot listen on " IP_FORMAT ":%d: %m; is another lego-memd running?",
		    IP_ARGS(device.ip), ROCE_SETUP_PORT);
	fcntl(device.channel->fd, F_SETFL, O_NONBLOCK);
	signal(SIGINT, stop);
	signal(SIGTERM, stop);
	echo_init();
	if (profile_kit_init())
		return EXIT_FAILED;
	log_header("1 memory", device.name, argc, argv);
	log_line("lego-memd: serving %llu MiB at " IP_FORMAT,
		 serve_free_pages * RPC_PAGE_SIZE >> 20, IP_ARGS(device.ip));
	serve();
	for_each_client(client)
		send_setup(&client->address,
			   roce_setup_message(ROCE_SETUP_CLOSED, client->end.own.session));
	show_closing_reports(&log_output);
	return 0;
}
