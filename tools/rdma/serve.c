#include <stdlib.h>
#include <string.h>

#include <lego/files.h>
#include <lego/kit.h>
#include <lego/report.h>
#include <lego/rpc/echo.h>
#include <lib/histogram.h>
#include <lib/math.h>

#include "../../managers/memory/store.h"
#include "serve.h"
#include "tool.h"

#define TEXT_ROOM (RPC_MAX_PAYLOAD - sizeof(struct command_reply))

u64 serve_free_pages;

static u64 refused; /* frames that no handler saw */
static u32 asked_node;

DEFINE_KEYED_PROFILE_POINT(rpc_handler, rpc_opcode_name)

void *store_alloc_page(bool lent)
{
	PROFILE_POINT(alloc_pages);
	void *page = serve_free_pages ? malloc(RPC_PAGE_SIZE) : NULL;

	serve_free_pages -= !!page;
	return page;
}

void store_free_page(void *page)
{
	serve_free_pages++;
	free(page);
}

u64 serve_forget(int client)
{
	u64 before = store_usage().pages;

	store_forget_client(client);
	return before - store_usage().pages;
}

static int handle_hello(const struct rpc_request *request)
{
	if (request->length != sizeof(struct hello_message))
		return -EINVAL;
	*(struct hello_message *)request->reply =
		(struct hello_message){ RPC_WIRE_VERSION, asked_node, serve_free_pages };
	return sizeof(struct hello_message);
}

struct remote_output {
	struct output output;
	bool capture;
	char *text;
};

/* Errors always go back to the caller; the rest goes to the log unless it is captured. */
static void write_remote_line(struct output *out, const char *line)
{
	struct remote_output *remote = container_of(out, struct remote_output, output);

	if (remote->capture || !strncmp(line, ERROR_PREFIX, strlen(ERROR_PREFIX)))
		format_append(remote->text, TEXT_ROOM, "%s\n", line);
	else
		port_write_line(line);
}

static int handle_command(const struct rpc_request *request)
{
	const struct command_message *message = request->data;
	struct command_reply *reply = request->reply;
	struct remote_output remote = { .output.write_line = write_remote_line,
					.text = reply->text };
	size_t length = request->length - sizeof(*message);
	char line[COMMAND_MAX];
	bool passed_on;

	if (request->length < sizeof(*message) || length >= sizeof(line))
		return -EINVAL;
	remote.capture = message->capture;
	format(line, sizeof(line), "%.*s", (int)length, message->line);
	/* The processor sends these unasked, for profilers and benchmarks that may not be here. */
	passed_on =
		!strncmp(line, "echo local ", strlen("echo local ")) || !strcmp(line, "bench boot");
	reply->text[0] = 0;
	reply->failed = run_command(&remote.output, line) && !passed_on;
	return sizeof(*reply) + (passed_on ? 0 : strlen(reply->text));
}

/* The reports come when the client leaves, which it does next. */
static int handle_shutdown(const struct rpc_request *request)
{
	return 0;
}

static struct {
	rpc_handler_t *handle;
	u64 errors;
	struct histogram ns;
} services[] = {
	[RPC_HELLO] = { .handle = handle_hello },
	[RPC_COMMAND] = { .handle = handle_command },
	[RPC_SHUTDOWN] = { .handle = handle_shutdown },
	[RPC_POWER_OFF] = { .handle = handle_shutdown },
	[RPC_ECHO] = { .handle = echo_handle },
	[RPC_SPACE_CLONE] = { .handle = store_clone_space },
	[RPC_USAGE] = { .handle = store_tell_usage },
	[RPC_SPACE_CREATE] = { .handle = store_create_space },
	[RPC_SPACE_DESTROY] = { .handle = store_destroy_space },
	[RPC_PAGE_READ] = { .handle = store_read_page },
	[RPC_PAGE_WRITE] = { .handle = store_write_page },
	[RPC_PAGES_READ] = { .handle = store_read_pages },
	[RPC_PAGE_EXCHANGE] = { .handle = store_exchange_page },
	[RPC_RANGE_DISCARD] = { .handle = store_discard_range },
	[RPC_RANGE_MOVE] = { .handle = store_move_range },
};

static int show_handlers(struct output *out, const char *unused)
{
	static const struct column columns[] = { { "n", 0 },	   { "errors", 0 },
						 { "avg(ns)", 0 }, { "p50(ns)", 0 },
						 { "p99(ns)", 0 }, { "max(ns)", 0 } };
	struct report report;

	table_begin(&report, out, "handlers", "time in each request handler", 16, columns);
	for (size_t i = 0; i < ARRAY_SIZE(services); i++) {
		const struct histogram *ns = &services[i].ns;
		u64 count = histogram_count(ns);

		if (count)
			table_row(&report, rpc_opcode_name(i), count, services[i].errors,
				  scale(ns->total, 1, count), histogram_quantile(ns, 500),
				  histogram_quantile(ns, 990), ns->max);
	}
	table_rule(&report);
	report_note(&report,
		    "All clients since the start. Each time includes one reading of the clock.");
	format(report.end_fields, sizeof(report.end_fields), " refused=%llu", refused);
	report_end(&report);
	return 0;
}
DEFINE_FILE(handlers, "/prof/handlers", "time in each request handler", .show = show_handlers,
	    .closing_rank = 50);

DEFINE_FILE(store, "/sys/store", "address spaces and pages kept for the clients",
	    .show = store_show, .closing_rank = 60);

void serve_request(int client, u32 node, const struct rpc_frame *request, struct rpc_frame *reply)
{
	struct rpc_request asked = { request->payload, READ_ONCE(request->length), reply->payload,
				     client };
	u16 opcode = READ_ONCE(request->opcode);
	bool known = opcode < ARRAY_SIZE(services) && services[opcode].handle;
	int result = known ? -EMSGSIZE : -ENOSYS;

	if (known && asked.length <= RPC_MAX_PAYLOAD) {
		PROFILE_SCOPE_KEY(rpc_handler, opcode);
		u64 start = now_ns();

		asked_node = node;
		result = services[opcode].handle(&asked);
		histogram_add(&services[opcode].ns, now_ns() - start);
		services[opcode].errors += result < 0;
	} else {
		refused++;
	}
	reply->opcode = opcode;
	reply->error = max(-result, 0);
	reply->length = max(result, 0);
}
