/* lego-rpcbench: a client on libibverbs, which times a memory node or checks it. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include <lego/rpc/echo.h>
#include <lib/text.h>

#include "benchmark.h"
#include "client.h"
#include "tool.h"

static const char usage[] =
	"usage: lego-rpcbench [OPTION]... ADDRESS\n"
	"Times RPCs over RoCEv2 to the memory node at ADDRESS: lego-memd, or legoprof's kernel.\n"
	"  --threads LIST     thread counts, up to 32 (default: 1,2,4)\n"
	"  --send LIST        request sizes (default: 32,4200)\n"
	"  --reply LIST       reply sizes (default: 4,4096)\n"
	"  --runs N           timed calls a thread in each case (default: 100000)\n"
	"  --budget-ms MS     time for each case (default: 500)\n"
	"  --mtu BYTES        the largest path MTU to use (default: the device's)\n"
	"  --timeout SECONDS  a server that acknowledges nothing this long is gone (default: 8)\n"
	"  --check            time nothing; try SEND, WRITE, READ, bad keys and bad requests\n";

static struct plan plan = { .thread_counts = { { 1, 2, 4 }, 3 },
			    .send_sizes = { { 32, 4200 }, 2 },
			    .reply_sizes = { { 4, 4096 }, 2 },
			    .runs = 100000,
			    .budget_ms = 500 };

static void parse_list(const char *option, struct list *list, u64 low, u64 high)
{
	list->count = parse_number_set(optarg, list->values, LIST_MAX, low, high);
	if (list->count < 0)
		die(EXIT_USAGE,
		    "%s takes up to %d different numbers from %llu to %llu, with commas, not '%s'",
		    option, LIST_MAX, low, high, optarg);
}

/* Returns whether to check rather than time. */
static bool parse_options(int argc, char **argv, struct device *device)
{
	static const struct option options[] = {
		{ "threads", 1, NULL, 'n' },   { "send", 1, NULL, 's' },
		{ "reply", 1, NULL, 'r' },     { "runs", 1, NULL, 'N' },
		{ "budget-ms", 1, NULL, 'b' }, { "mtu", 1, NULL, 'u' },
		{ "timeout", 1, NULL, 't' },   { "check", 0, NULL, 'c' },
		{ "help", 0, NULL, 'h' },      { 0 }
	};
	bool check = false;

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		if (option == 'n')
			parse_list("--threads", &plan.thread_counts, 1, RPC_SLOTS);
		else if (option == 's')
			parse_list("--send", &plan.send_sizes, ECHO_MIN_REQUEST, RPC_MAX_PAYLOAD);
		else if (option == 'r')
			parse_list("--reply", &plan.reply_sizes, ECHO_MIN_REPLY, RPC_MAX_PAYLOAD);
		else if (option == 'N')
			plan.runs = option_number("--runs", optarg, 1, 1000000);
		else if (option == 'b')
			plan.budget_ms = option_number("--budget-ms", optarg, 1, 600000);
		else if (option == 'u')
			device->mtu = option_mtu(optarg);
		else if (option == 't')
			device->timeout_seconds = option_number("--timeout", optarg, 1, 3600);
		else if (option == 'c')
			check = true;
		else if (option == 'h')
			exit(fputs(usage, stdout) < 0);
		else
			option_unknown(argv);
	}
	if (optind != argc - 1)
		die(EXIT_USAGE, "give one address, that of the memory node; see --help");
	server_ip = option_ip("the memory node", argv[optind]);
	return check;
}

int main(int argc, char **argv)
{
	static struct device device;
	bool check;

	device = DEFAULT_DEVICE;
	check = parse_options(argc, argv, &device);
	echo_init();
	client_open(&device);
	log_header("0 processor", device.name, argc, argv);
	if (check) {
		check_server();
		return 0;
	}
	client_connect();
	log_line("lego-rpcbench: connected to " IP_FORMAT ", path MTU %u", IP_ARGS(server_ip),
		 connection.own.mtu);
	run_benchmark(&plan);
	return 0;
}
