/* The memory manager in the kernel: it offers the store's handlers, and obeys the processor. */
#include <lego/cut_short.h>
#include <lego/files.h>
#include <lego/node.h>
#include <lego/rpc.h>
#include <lego/rpc/echo.h>
#include <lego/sched.h>
#include <lib/string.h>

#include "store.h"
#include "store_platform.h"

#define TEXT_ROOM (RPC_MAX_PAYLOAD - sizeof(struct command_reply))

u64 store_pages_held[STORE_CLIENTS];

DEFINE_RPC_HANDLER(RPC_ECHO, echo_handle, false);
DEFINE_TIMED_RPC_HANDLER(RPC_PAGE_READ, store_read_page, memory_read_page);
DEFINE_TIMED_RPC_HANDLER(RPC_PAGE_WRITE, store_write_page, memory_write_page);
DEFINE_RPC_HANDLER(RPC_PAGES_READ, store_read_pages, false);
DEFINE_RPC_HANDLER(RPC_PAGE_EXCHANGE, store_exchange_page, false);
DEFINE_RPC_HANDLER(RPC_RANGE_DISCARD, store_discard_range, false);
DEFINE_RPC_HANDLER(RPC_RANGE_MOVE, store_move_range, false);
DEFINE_RPC_HANDLER(RPC_SPACE_CREATE, store_create_space, true);
DEFINE_RPC_HANDLER(RPC_SPACE_CLONE, store_clone_space, true);
DEFINE_RPC_HANDLER(RPC_USAGE, store_tell_usage, true);
DEFINE_RPC_HANDLER(RPC_SPACE_DESTROY, store_destroy_space, true);

static void forget_processor(void)
{
	store_forget_client(0);
}
DEFINE_RPC_DEPARTURE(forget_processor);

struct remote_output {
	struct output output;
	bool capture, cut;
	char *text;
	size_t length;
};

/* Errors always go back to the caller; the rest goes to this node's log unless it is captured. */
static void write_remote_line(struct output *out, const char *line)
{
	struct remote_output *remote = container_of(out, struct remote_output, output);
	size_t room = TEXT_ROOM - remote->length;

	if (!remote->capture && strncmp(line, ERROR_PREFIX, strlen(ERROR_PREFIX))) {
		log_output.write_line(&log_output, line);
		return;
	}
	remote->cut |= strlen(line) + 2 > room;
	if (!remote->cut)
		remote->length += format(remote->text + remote->length, room, "%s\n", line);
}

static int handle_command(const struct rpc_request *request)
{
	const struct command_message *message = request->data;
	struct command_reply *reply = request->reply;
	struct remote_output remote = { .output.write_line = write_remote_line,
					.text = reply->text };
	size_t length = request->length - sizeof(*message);
	char line[COMMAND_MAX];

	if (request->length < sizeof(*message) || length >= sizeof(line))
		return -EINVAL;
	remote.capture = message->capture;
	remote.output.reaches_log = !remote.capture;
	format(line, sizeof(line), "%.*s", (int)length, message->line);
	reply->failed = !!run_command(&remote.output, line);
	return remote.cut ? -EMSGSIZE : (int)(sizeof(*reply) + remote.length);
}
DEFINE_RPC_HANDLER(RPC_COMMAND, handle_command, true);

static int handle_shutdown(const struct rpc_request *request)
{
	char reason[CUT_SHORT_REASON_SIZE];

	if (format(reason, sizeof(reason), "%.*s", (int)request->length, (char *)request->data))
		cut_short_mark(reason);
	node_shutdown();
	return 0;
}
DEFINE_RPC_HANDLER(RPC_SHUTDOWN, handle_shutdown, true);

static int handle_power_off(const struct rpc_request *request)
{
	node_power_off();
}
DEFINE_RPC_HANDLER(RPC_POWER_OFF, handle_power_off, true);

DEFINE_FILE(store, "/sys/store", "address spaces and pages kept for the processor",
	    .show = store_show);

static int start_memory_manager(struct output *out)
{
	return this_node.memory_nodes ? rpc_serve(out) : 0;
}
DEFINE_MANAGER(memory, ROLE_MEMORY, start_memory_manager, NULL);
