/* The memory node's end of the bare shared-memory round trip. */
#include <asm/copy_page.h>
#include <lego/rpc.h>
#include <lego/rpc/echo.h>
#include <lego/rpc/floor_wire.h>
#include <lego/spin_wait.h>

static int bench_answer_flags(const struct rpc_request *request)
{
	const struct floor_message *ping = request->data;
	struct floor_message *pong = request->reply;
	bool copies_page = ping->copies_page;

	for (u64 answered = 0;;) {
		struct spin_wait wait = { 0 };
		u64 turn;

		while ((turn = READ_ONCE(ping->turn)) == answered)
			if (!spin_or_nap(&wait))
				return -ETIMEDOUT;
		if (turn == FLOOR_STOP)
			return 0;
		if (copies_page)
			copy_page(pong->page, echo_pattern(turn));
		__atomic_store_n(&pong->turn, turn, __ATOMIC_RELEASE);
		answered = turn;
	}
}
DEFINE_RPC_HANDLER(RPC_FLOOR, bench_answer_flags, true);
