/* The RPC benchmark's payloads: a right exchange passes, and a damaged or stale one does not. */
#include "unit.h"

#include <lego/rpc/echo.h>

struct exchange {
	struct echo_message *message;
	u32 length, checksum;
	u8 *reply;
};

static u32 random_length(u32 least)
{
	u32 lengths[] = { least, least + random_below(70), least + random_below(5000),
			  RPC_MAX_PAYLOAD };

	return random_of(lengths);
}

/* Both buffers have their very size, so that ASan sees a byte too many. */
static struct exchange prepare(void)
{
	struct exchange call = { .length = random_length(ECHO_MIN_REQUEST) };

	call.message = memcpy(malloc(call.length), echo_pattern(random_u64()), call.length);
	call.message->reply_length = random_length(ECHO_MIN_REPLY);
	call.message->sequence = random_u64();
	call.checksum = echo_checksum(call.message, call.length);
	call.reply = malloc(call.message->reply_length);
	return call;
}

static int serve(const struct exchange *call)
{
	return echo_handle(&(struct rpc_request){ call->message, call->length, call->reply, 0 });
}

static bool is_right(const struct exchange *call, bool whole)
{
	return echo_reply_is_right(call->message, call->checksum, call->reply, whole);
}

static void finish(struct exchange *call)
{
	free(call->message);
	free(call->reply);
}

static void any_wrong_byte_of_the_reply_shows(void **state)
{
	echo_init();
	for (int round = 0; round < 1000; round++) {
		struct exchange call = prepare();
		u32 length = call.message->reply_length, at = random_below(length);

		assert_int_equal(serve(&call), length);
		assert_true(is_right(&call, true) && is_right(&call, false));
		call.reply[at] ^= 1 + random_below(255);
		assert_false(is_right(&call, true));
		if (at < ECHO_MIN_REPLY || at + 8 >= length)
			assert_false(is_right(&call, false));
		finish(&call);
	}
}

static void any_wrong_byte_of_the_request_shows(void **state)
{
	echo_init();
	for (int round = 0; round < 1000; round++) {
		struct exchange call = prepare();
		u32 from = offsetof(struct echo_message, sequence);

		((u8 *)call.message)[from + random_below(call.length - from)] ^= 1
										 << random_below(8);
		assert_true(serve(&call) > 0);
		assert_false(is_right(&call, false));
		finish(&call);
	}
}

static void reply_to_the_call_before_shows(void **state)
{
	echo_init();
	for (int round = 0; round < 1000; round++) {
		struct exchange call = prepare();

		serve(&call);
		call.message->sequence++;
		/* Past its checksum, a long reply is told apart by its pattern alone. */
		if (call.message->reply_length < 16)
			call.checksum = echo_checksum(call.message, call.length);
		assert_false(is_right(&call, false));
		finish(&call);
	}
}

static void bad_lengths_are_refused(void **state)
{
	struct echo_message message = { .reply_length = ECHO_MIN_REPLY };
	struct exchange call = { .message = &message, .length = ECHO_MIN_REQUEST - 1 };

	assert_int_equal(serve(&call), -EINVAL);
	call.length = ECHO_MIN_REQUEST;
	message.reply_length = ECHO_MIN_REPLY - 1;
	assert_int_equal(serve(&call), -EINVAL);
	message.reply_length = RPC_MAX_PAYLOAD + 1;
	assert_int_equal(serve(&call), -EINVAL);
}

UNIT_MAIN(CASE(any_wrong_byte_of_the_reply_shows), CASE(any_wrong_byte_of_the_request_shows),
	  CASE(reply_to_the_call_before_shows), CASE(bad_lengths_are_refused))
