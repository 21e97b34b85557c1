/* What the managers send each other. All of it is little-endian. */
#ifndef LEGO_RPC_WIRE_H
#define LEGO_RPC_WIRE_H

#include <lib/errno.h>
#include <lib/types.h>

#define RPC_WIRE_VERSION 1
#define RPC_MAX_PAYLOAD 65536U
#define RPC_SLOTS 32 /* calls in flight on one link */
#define RPC_PAGE_SIZE 4096U
#define RPC_MAX_PAGES (RPC_MAX_PAYLOAD / RPC_PAGE_SIZE)
#define RPC_MAX_SPACES 2048 /* no two that exist at once may have one number modulo this */

/* A slot holds one request and its reply. The header and 48 bytes share a cache line. */
struct rpc_frame {
	u32 id; /* written last: a new id means a new frame. A reply repeats its request's */
	u16 opcode;
	u16 error; /* in a reply: 0, or an error number */
	u32 length;
	union {
		u32 program_cpus; /* in a program's request: the processor's busy CPUs; else 0 */
		u32 busy_ticks;	  /* in its reply: how long the server had been at work, or 0 */
	};
	u8 payload[RPC_MAX_PAYLOAD];
};

enum rpc_opcode {
	RPC_HELLO = 1,
	RPC_COMMAND,
	RPC_SHUTDOWN, /* empty, or why the run was cut short */
	RPC_POWER_OFF,
	RPC_ECHO,
	RPC_FLOOR,
	RPC_SPACE_CREATE,
	RPC_SPACE_DESTROY,
	RPC_PAGE_READ,
	RPC_PAGE_WRITE,
	RPC_RANGE_DISCARD,
	RPC_RANGE_MOVE,
	RPC_TRACE,
	RPC_CLOCK,	   /* the reply is a u64: the node's clock, in ticks */
	RPC_SPACE_CLONE,   /* makes `destination`, which shares the pages until either writes */
	RPC_USAGE,	   /* the reply is a u64: the pages that the node holds */
	RPC_PAGES_READ,	   /* up to RPC_MAX_PAGES reads; the reply is theirs, one after another */
	RPC_PAGE_EXCHANGE, /* a read, then a write; and so is the reply */
	RPC_ONE_SIDED,	   /* never sent: it names a one-sided read in a trace */
	RPC_FIRST_FREE_OPCODE, /* from here on: for tests and experiments */
	RPC_OPCODES = 64,
};

/* NULL if it has none. */
static inline const char *rpc_opcode_name(u64 opcode)
{
	static const char *const names[] = {
		[RPC_HELLO] = "hello",
		[RPC_COMMAND] = "command",
		[RPC_SHUTDOWN] = "wind_up",
		[RPC_POWER_OFF] = "power_off",
		[RPC_ECHO] = "echo",
		[RPC_FLOOR] = "floor",
		[RPC_SPACE_CREATE] = "space_create",
		[RPC_SPACE_DESTROY] = "space_destroy",
		[RPC_PAGE_READ] = "page_read",
		[RPC_PAGE_WRITE] = "page_write",
		[RPC_RANGE_DISCARD] = "range_discard",
		[RPC_RANGE_MOVE] = "range_move",
		[RPC_TRACE] = "trace",
		[RPC_CLOCK] = "clock",
		[RPC_SPACE_CLONE] = "space_clone",
		[RPC_USAGE] = "usage",
		[RPC_PAGES_READ] = "pages_read",
		[RPC_PAGE_EXCHANGE] = "page_exchange",
		[RPC_ONE_SIDED] = "one_sided",
	};

	return opcode < ARRAY_SIZE(names) ? names[opcode] : NULL;
}

/* What a handler gets. It returns the reply's length, or a negative error number. */
struct rpc_request {
	const void *data;
	u32 length;
	void *reply; /* room for RPC_MAX_PAYLOAD */
	int client;  /* of a server that has several */
};

typedef int rpc_handler_t(const struct rpc_request *request);

/* RPC_HELLO, both ways. */
struct hello_message {
	u32 version;
	u32 node;
	u64 free_pages;
};

/* RPC_COMMAND. The reply is a command_reply. */
struct command_message {
	u32 capture; /* send the output back, rather than log it */
	char line[];
};

struct command_reply {
	u32 failed;
	char text[]; /* lines: the output if captured, else the error */
};

/* RPC_ECHO. The reply is echo_checksum() of the whole request, then echo_pattern(). */
struct echo_message {
	u32 reply_length;
	u32 sequence;
	u8 filler[];
};

#define RPC_TRACE_EVENTS_MAX 4092

/* RPC_TRACE: record these events from now on. */
struct trace_message {
	u32 flight;
	char events[RPC_TRACE_EVENTS_MAX]; /* names with commas between, then a NUL */
};

/* In a write's `line`: lend the page. The reply is then its place, a u64; or 0 if the node cannot. */
#define RPC_LEND_PAGE 1

/* Requests about an address space. With no line, a page follows its write, and is its read's reply. */
struct space_message {
	u64 space;
	u64 address;
	u64 pages; /* of a range */
	union {
		u64 destination; /* of a move or a clone */
		u64 line; /* of a read or a write: the place of the page in the window; or 0 */
	};
};

#endif
