/* The processor manager: it finds the memory nodes, runs commands on them, and powers them off. */
#include <lego/command.h>
#include <lego/cut_short.h>
#include <lego/printk.h>
#include <lego/rpc.h>
#include <lib/string.h>
#include <lib/text.h>

#include "manager.h"
#include "pcache/pcache.h"
#include "proc/process.h"

#define ALIVE_CHECK_MS 1000

u64 new_space_number(void)
{
	static u64 last;

	return __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED);
}

/* A command may take any time, so the deadline is on the node's signs of life. */
static int wait_while_alive(struct rpc_call *call, int node)
{
	int result;

	while ((result = rpc_wait(call, deadline_in_ms(ALIVE_CHECK_MS))) == -ETIMEDOUT) {
		struct hello_message hello = { RPC_WIRE_VERSION, PROCESSOR_NODE, 0 };

		result = rpc_call(node, RPC_HELLO, &hello, sizeof(hello), &hello, sizeof(hello),
				  RPC_DEFAULT_DEADLINE);
		if (result < 0)
			break;
	}
	return result;
}

static void relay_lines(struct output *out, int node, const char *text, size_t size)
{
	int prefix = strlen(ERROR_PREFIX);

	for (struct lines lines = LINES_OF(text, size); next_line(&lines, WHOLE_LINES);) {
		if (lines.length >= prefix && !strncmp(lines.line, ERROR_PREFIX, prefix))
			fail(out, "on node %d: %.*s", node, lines.length - prefix,
			     lines.line + prefix);
		else
			out_line(out, "%.*s", lines.length, lines.line);
	}
}

int run_on_node(struct output *out, int node, const char *line)
{
	const struct command_reply *reply;
	struct command_message *message;
	struct rpc_call call;
	int result = rpc_begin(&call, node, RPC_DEFAULT_DEADLINE);
	bool failed = false;

	if (!result) {
		message = call.request;
		message->capture = !out->reaches_log;
		memcpy(message->line, line, strlen(line));
		rpc_submit(&call, RPC_COMMAND, sizeof(*message) + strlen(line));
		result = wait_while_alive(&call, node);
		reply = call.reply;
		if (result >= (int)sizeof(*reply)) {
			failed = reply->failed;
			relay_lines(out, node, reply->text, result - sizeof(*reply));
		}
		rpc_end(&call);
	}
	if (result == -EMSGSIZE)
		return fail(out,
			    "the output of node %d is over 64 KiB: use `legoprof ctl --node %d`",
			    node, node);
	if (result < 0)
		return fail(out, "memory node %d %s", node, rpc_error_text(result));
	return failed ? -1 : 0;
}

static int on_command(struct output *out, int argc, const char **argv)
{
	char line[COMMAND_MAX];
	u64 node;

	if (!node_has_role(ROLE_PROCESSOR))
		return fail(out, "`on` works from the processor, node 0");
	if (parse_argument(out, "on: NODE", argv[0], 0, this_node.memory_nodes, &node))
		return -1;
	if (!strcmp(argv[1], "on"))
		return fail(out, "`on` cannot run another `on`");
	if (!join_words(line, sizeof(line), argc - 1, argv + 1))
		return fail(out, "a command has at most %d bytes", COMMAND_MAX - 1);
	if (node == PROCESSOR_NODE || this_node.role == ROLE_BOTH)
		return run_command(out, line);
	return run_on_node(out, node, line);
}
DEFINE_COMMAND(on, on_command, 2, MAX_WORDS, "NODE COMMAND", "run a command on another node");

static int start_processor_manager(struct output *out)
{
	int node;

	for_each_memory_node(node)
		if (rpc_connect(out, node))
			return -1;
	process_init();
	return this_node.memory_nodes ? pcache_init(out) : 0;
}

static int power_off_node(struct output *out, int node)
{
	struct rpc_call call;
	int result = rpc_begin(&call, node, RPC_DEFAULT_DEADLINE);

	if (!result) {
		const char *reason = cut_short_reason();

		memcpy(call.request, reason, strlen(reason));
		rpc_submit(&call, RPC_SHUTDOWN, strlen(reason));
		result = wait_while_alive(&call, node);
		rpc_end(&call);
	}
	if (!result)
		result = rpc_send(node, RPC_POWER_OFF, NULL, 0, RPC_DEFAULT_DEADLINE);
	return result < 0 ? fail(out, "memory node %d %s", node, rpc_error_text(result)) : 0;
}

static int stop_processor_manager(struct output *out)
{
	int node, status = 0;

	for_each_memory_node(node)
		if (this_node.role != ROLE_BOTH)
			status |= power_off_node(out, node);
	return status;
}
DEFINE_MANAGER(processor, ROLE_PROCESSOR, start_processor_manager, stop_processor_manager);
