#include <stdlib.h>
#include <string.h>

#include <lego/rpc/echo.h>
#include <lib/format.h>
#include <lib/histogram.h>
#include <lib/math.h>

#include "../../managers/memory/store.h"
#include "serve.h"
#include "tool.h"

#define COMMAND_MAX 4096
#define RULE "----------------"

u64 serve_free_pages;
void (*serve_log)(const char *line);

static u64 refused; /* frames that no handler saw */
static u32 asked_node;

/* While a command's output goes back to its client: */
static char *captured;

void *store_alloc_page(void)
{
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

static __printf(1, 2) void say(const char *fmt, ...)
{
	char line[256];
	va_list args;

	va_start(args, fmt);
	format_va(line, sizeof(line), fmt, args);
	va_end(args);
	if (captured)
		format_append(captured, RPC_MAX_PAYLOAD - sizeof(struct command_reply), "%s\n",
			      line);
	else
		serve_log(line);
}

static void report_handlers(void);

static void report_store(void)
{
	struct store_usage usage = store_usage();

	say("Report store: what this memory node holds");
	say("%-16s  %16s", "case", "n");
	say(RULE "  " RULE);
	say("%-16s  %16llu", "spaces", usage.spaces);
	say("%-16s  %16llu", "pages", usage.pages);
	say("%-16s  %16llu", "peak_pages", usage.peak_pages);
	say(RULE "  " RULE);
	say("End of store: rows=3 lost=0 unit=ns");
}

static int handle_hello(const struct rpc_request *request)
{
	if (request->length != sizeof(struct hello_message))
		return -EINVAL;
	*(struct hello_message *)request->reply =
		(struct hello_message){ RPC_WIRE_VERSION, asked_node, serve_free_pages };
	return sizeof(struct hello_message);
}

/* There are no profilers here to pause, and no benchmarks of a kernel to run. */
static const struct {
	const char *line;
	void (*run)(void);
} commands[] = {
	{ "cat /prof/handlers", report_handlers },
	{ "cat /sys/store", report_store },
	{ "echo pause > /prof/kpctl", NULL },
	{ "echo resume > /prof/kpctl", NULL },
	{ "bench boot", NULL },
};

static int handle_command(const struct rpc_request *request)
{
	const struct command_message *message = request->data;
	struct command_reply *reply = request->reply;
	size_t length = request->length - sizeof(*message);

	if (request->length < sizeof(*message) || length >= COMMAND_MAX)
		return -EINVAL;
	reply->failed = true;
	reply->text[0] = 0;
	captured = message->capture ? reply->text : NULL;
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (length != strlen(commands[i].line) ||
		    memcmp(message->line, commands[i].line, length))
			continue;
		reply->failed = false;
		if (commands[i].run)
			commands[i].run();
	}
	captured = reply->text;
	if (reply->failed)
		say("error: this is lego-memd, which has only `cat /prof/handlers` and `cat /sys/store`");
	captured = NULL;
	return sizeof(*reply) + strlen(reply->text);
}

/* The reports come when the client leaves, which it does next. */
static int handle_shutdown(const struct rpc_request *request)
{
	return 0;
}

static struct {
	const char *name;
	rpc_handler_t *handle;
	u64 errors;
	struct histogram ns;
} services[] = {
	[RPC_HELLO] = { .name = "hello", handle_hello },
	[RPC_COMMAND] = { .name = "command", handle_command },
	[RPC_SHUTDOWN] = { .name = "wind_up", handle_shutdown },
	[RPC_POWER_OFF] = { .name = "power_off", handle_shutdown },
	[RPC_ECHO] = { .name = "echo", echo_handle },
	[RPC_SPACE_CREATE] = { .name = "space_create", store_create_space },
	[RPC_SPACE_DESTROY] = { .name = "space_destroy", store_destroy_space },
	[RPC_PAGE_READ] = { .name = "page_read", store_read_page },
	[RPC_PAGE_WRITE] = { .name = "page_write", store_write_page },
	[RPC_RANGE_DISCARD] = { .name = "range_discard", store_discard_range },
	[RPC_RANGE_MOVE] = { .name = "range_move", store_move_range },
};

static void report_handlers(void)
{
	static const char rule[] = RULE "  " RULE "  " RULE "  " RULE "  " RULE "  " RULE "  " RULE;
	int rows = 0;

	say("Report handlers: time in each request handler");
	say("%-16s  %16s  %16s  %16s  %16s  %16s  %16s", "case", "n", "errors", "avg(ns)",
	    "p50(ns)", "p99(ns)", "max(ns)");
	say(rule);
	for (size_t i = 0; i < ARRAY_SIZE(services); i++) {
		const struct histogram *ns = &services[i].ns;
		u64 count = histogram_count(ns);

		if (!count)
			continue;
		rows++;
		say("%-16s  %16llu  %16llu  %16llu  %16llu  %16llu  %16llu", services[i].name,
		    count, services[i].errors, scale(ns->total, 1, count),
		    histogram_quantile(ns, 500), histogram_quantile(ns, 990), ns->max);
	}
	say(rule);
	say("# All clients since the start. Each time includes one reading of the clock.");
	say("End of handlers: rows=%d lost=0 unit=ns refused=%llu", rows, refused);
}

void serve_report(void)
{
	report_handlers();
	report_store();
}

void serve_request(int client, u32 node, const struct rpc_frame *request, struct rpc_frame *reply)
{
	struct client_request asked = {
		{ request->payload, READ_ONCE(request->length), reply->payload }, client
	};
	u16 opcode = READ_ONCE(request->opcode);
	bool known = opcode < ARRAY_SIZE(services) && services[opcode].handle;
	int result = known ? -EMSGSIZE : -ENOSYS;

	if (known && asked.request.length <= RPC_MAX_PAYLOAD) {
		u64 start = now_ns();

		asked_node = node;
		result = services[opcode].handle(&asked.request);
		histogram_add(&services[opcode].ns, now_ns() - start);
		services[opcode].errors += result < 0;
	} else {
		refused++;
	}
	reply->opcode = opcode;
	reply->error = max(-result, 0);
	reply->length = max(result, 0);
}
