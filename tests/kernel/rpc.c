/* The RPC core, against handlers of our own on the first memory node. */
#include <lego/mm.h>
#include <lego/node.h>
#include <lego/rpc.h>
#include <lego/rpc/echo.h>
#include <lego/sched.h>
#include <lib/string.h>

#include "ktest.h"

#define PEER 1
#define NEED_PEER() \
	SKIP_UNLESS(node_has_role(ROLE_PROCESSOR) && this_node.memory_nodes, "no memory node")

enum {
	TEST_ADD = RPC_OPCODES - 3,
	TEST_HOLD,
	TEST_UNKNOWN
};

static u64 total;

static int handle_add(const struct rpc_request *request)
{
	*(u64 *)request->reply =
		__atomic_add_fetch(&total, *(const u64 *)request->data, __ATOMIC_SEQ_CST);
	return sizeof(u64);
}
DEFINE_RPC_HANDLER(TEST_ADD, handle_add, false);

/* Answers only when the total has moved on from the given one. */
static int handle_hold(const struct rpc_request *request)
{
	u64 held_at = *(const u64 *)request->data, deadline = deadline_in_ms(30000);

	while (READ_ONCE(total) == held_at && !clock_passed(deadline))
		sleep_ms(1);
	memset(request->reply, 0xee, 64);
	return 64;
}
DEFINE_RPC_HANDLER(TEST_HOLD, handle_hold, true);

static u64 add(struct ktest *test, u64 amount)
{
	u64 sum = 0;

	EXPECT_EQ(rpc_call(PEER, TEST_ADD, &amount, sizeof(amount), &sum, sizeof(sum),
			   RPC_DEFAULT_DEADLINE),
		  sizeof(sum));
	return sum;
}

static void echo_random_sizes(struct ktest *test)
{
	struct echo_message *request = kmalloc(RPC_MAX_PAYLOAD);
	void *reply = kmalloc(RPC_MAX_PAYLOAD);
	u64 random = current->id;

	memcpy(request, echo_pattern(current->id), RPC_MAX_PAYLOAD);
	for (u32 turn = 0; turn < 20; turn++) {
		u32 send = turn ? ECHO_MIN_REQUEST + random_next(&random) % 9000 : RPC_MAX_PAYLOAD;
		u32 wanted = turn ? ECHO_MIN_REPLY + random_next(&random) % 9000 : RPC_MAX_PAYLOAD;

		*request = (struct echo_message){ wanted, random };
		EXPECT_EQ(rpc_call(PEER, RPC_ECHO, request, send, reply, wanted,
				   RPC_DEFAULT_DEADLINE),
			  wanted);
		EXPECT(echo_reply_is_right(request, echo_checksum(request, send), reply, true));
		((u8 *)reply)[wanted / 2] ^= 1;
		EXPECT(!echo_reply_is_right(request, echo_checksum(request, send), reply, true));
	}
	kfree(request);
	kfree(reply);
}

KTEST(rpc_serves_more_callers_than_slots)
{
	NEED_PEER();
	ktest_in_threads(test, RPC_SLOTS + 8, echo_random_sizes);
}

KTEST(rpc_one_way_sends_each_run_once)
{
	u64 one = 1, deadline = deadline_in_ms(30000), before;

	NEED_PEER();
	before = add(test, 0);
	for (int turn = 0; turn < 500; turn++)
		EXPECT_EQ(rpc_send(PEER, TEST_ADD, &one, sizeof(one), RPC_DEFAULT_DEADLINE), 0);
	while (add(test, 0) < before + 500 && !clock_passed(deadline))
		continue;
	EXPECT_EQ(add(test, 0), before + 500);
}

KTEST(rpc_late_reply_reaches_nobody)
{
	u64 before, reply[8] = { 0 };

	NEED_PEER();
	before = add(test, 0);
	EXPECT_EQ(rpc_call(PEER, TEST_HOLD, &before, sizeof(before), reply, sizeof(reply),
			   deadline_in_ms(5)),
		  -ETIMEDOUT);
	for (u64 turn = 1; turn <= 20; turn++) {
		EXPECT_EQ(add(test, 1), before + turn);
		sleep_ms(1);
	}
	EXPECT_EQ(reply[0], 0);
}

KTEST(rpc_refuses_bad_calls)
{
	struct echo_message request = { 16, 0 };
	u64 reply[2] = { 0 };

	NEED_PEER();
	EXPECT_EQ(rpc_call(PEER, TEST_UNKNOWN, NULL, 0, NULL, 0, RPC_DEFAULT_DEADLINE), -ENOSYS);
	EXPECT_EQ(rpc_call(PEER, RPC_ECHO, &request, RPC_MAX_PAYLOAD + 1, NULL, 0,
			   RPC_DEFAULT_DEADLINE),
		  -EMSGSIZE);
	EXPECT_EQ(
		rpc_call(PEER, RPC_ECHO, &request, sizeof(request), reply, 8, RPC_DEFAULT_DEADLINE),
		-EMSGSIZE);
	EXPECT_EQ(reply[0] | reply[1], 0);
	EXPECT_EQ(rpc_call(PEER, RPC_PAGE_READ, &request, sizeof(request), NULL, 0,
			   RPC_DEFAULT_DEADLINE),
		  -EINVAL);
	EXPECT_EQ(rpc_send(MAX_MEMORY_NODES + 1, RPC_ECHO, NULL, 0, RPC_DEFAULT_DEADLINE),
		  -EHOSTUNREACH);
}
