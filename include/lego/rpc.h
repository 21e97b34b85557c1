/* Calls from the processor to the memory nodes. Callers are threads, and hold no spinlock. */
#ifndef LEGO_RPC_H
#define LEGO_RPC_H

#include <lego/clock.h>
#include <lego/output.h>
#include <lego/profile_point.h>
#include <lego/registry.h>
#include <lego/rpc/window.h>

/* The usual deadline, from the parameter rpc.timeout_ms. A node that misses it counts as dead. */
#define RPC_DEFAULT_DEADLINE 0

/* Both return the reply's length (0 for a send), or a negative error number. */
int rpc_call(int node, u16 opcode, const void *request, u32 length, void *reply, u32 capacity,
	     u64 deadline);
int rpc_send(int node, u16 opcode, const void *request, u32 length, u64 deadline);

/* The same in steps, for a caller that builds and reads messages in place, or overlaps calls. */
struct rpc_call {
	void *request;	   /* room for RPC_MAX_PAYLOAD, from rpc_begin on */
	const void *reply; /* valid from a good rpc_wait until rpc_end */
	struct rpc_link *link;
	int slot;
	u64 sent_at, answered_at; /* ticks, for profile points to share; 0 while all are off */
	u64 span;
	/* The caller may set these after rpc_begin: */
	union rpc_manner {
		struct {
			u8 pages_out,
				pages_back; /* through the window; a simulated link charges for them */
			bool in_background; /* nobody waits for its reply at first, so it is not timed */
		};
		u32 word;
	} manner;
	bool gave_way; /* to another thread, in rpc_wait */
};

int rpc_begin(struct rpc_call *call, int node, u64 deadline);
/* Whether callers are queueing for its slots. */
bool rpc_is_congested(int node);
/* For a caller that holds a slot already: waiting for another could deadlock. */
bool rpc_try_begin(struct rpc_call *call, int node);
void rpc_submit(struct rpc_call *call, u16 opcode, u32 length);

/* The first two steps in one, for a request about one page. The call's manner must be set. */
int rpc_start(struct rpc_call *call, int node, u16 opcode, u64 space, u64 address, u64 line);

/* In place of rpc_submit: reads lent pages, with no handler at work. The reply is empty. */
struct rpc_piece {
	void *page;
	u64 place;
};

bool rpc_can_read(void);
void rpc_read(struct rpc_call *call, const struct rpc_piece *pieces, int count);

/* Whether rpc_wait would return at once. */
bool rpc_is_answered(struct rpc_call *call);

/* May be called again after -ETIMEDOUT. */
int rpc_wait(struct rpc_call *call, u64 deadline);

/* After every good rpc_begin. A reply that is still to come is dropped. */
void rpc_end(struct rpc_call *call);

/* What the connected nodes had room for when they came up. */
extern u64 rpc_remote_pages;
extern u64 rpc_yields; /* rpc.yield */

/* Completes "memory node N ...". */
const char *rpc_error_text(int error);

/* Whether request and reply are the very bytes that the handler sees. */
bool rpc_shares_memory(void);

/* Each returns 0, or the result of fail(). */
int rpc_connect(struct output *out, int node);
int rpc_serve(struct output *out);

struct rpc_service {
	u16 opcode;
	rpc_handler_t *handle;
	bool slow; /* may sleep or take long, so another worker takes over the polling */
	u64 (*record)(struct profile_mark began, struct profile_mark ended);
};

#define DEFINE_RPC_HANDLER(opcode, function, slow)                                             \
	static const struct rpc_service function##_service = { opcode, function, slow, NULL }; \
	REGISTER(rpc_service, function, function##_service)

/* A short handler with a profile point. That is recorded after the reply, so costs the caller nothing. */
#define DEFINE_TIMED_RPC_HANDLER(opcode, function, point)                                  \
	DEFINE_PROFILE_POINT(point)                                                        \
	static u64 function##_record(struct profile_mark began, struct profile_mark ended) \
	{                                                                                  \
		return profile_point_between(point, began, ended);                         \
	}                                                                                  \
	static const struct rpc_service function##_service = { opcode, function, false,    \
							       function##_record };        \
	REGISTER(rpc_service, function, function##_service)

/* Called in a thread, with no handler running, when a transport sees that its client has gone. */
struct rpc_departure {
	void (*forget_client)(void);
};

#define DEFINE_RPC_DEPARTURE(function)                                         \
	static const struct rpc_departure function##_departure = { function }; \
	REGISTER(rpc_departure, function, function##_departure)

#endif
