#include <lego/rpc/echo.h>
#include <lib/big_endian.h>
#include <lib/math.h>
#include <lib/string.h>

#define SHIFTS 8

static u64 pattern[RPC_MAX_PAYLOAD / sizeof(u64) + SHIFTS];

void echo_init(void)
{
	u64 state = 0;

	for (size_t i = 0; i < ARRAY_SIZE(pattern); i++)
		pattern[i] = random_next(&state);
}

const u8 *echo_pattern(u32 sequence)
{
	return (const u8 *)&pattern[sequence % SHIFTS];
}

u32 echo_checksum(const void *bytes, u32 length)
{
	const loose_u64 *word = bytes;
	u64 sum = 0;

	for (; length >= 32; length -= 32, word += 4)
		sum = sum * 3 + word[0] + 3 * word[1] + 5 * word[2] + 9 * word[3];
	for (u32 i = 0; i < length; i++)
		sum = sum * 3 + ((const u8 *)word)[i];
	return sum + (sum >> 32);
}

int echo_handle(const struct rpc_request *request)
{
	const struct echo_message *message = request->data;
	u32 length = request->length < ECHO_MIN_REQUEST ? 0 : READ_ONCE(message->reply_length);

	if (length < ECHO_MIN_REPLY || length > RPC_MAX_PAYLOAD)
		return -EINVAL;
	if (length > ECHO_MIN_REPLY)
		memcpy(request->reply, echo_pattern(message->sequence), length);
	*(u32 *)request->reply = echo_checksum(message, request->length);
	return length;
}

bool echo_reply_is_right(const struct echo_message *request, u32 checksum, const void *reply,
			 bool whole)
{
	u32 length = request->reply_length;
	u32 from = whole || length < 16 ? ECHO_MIN_REPLY : length - 8;

	return *(const u32 *)reply == checksum &&
	       (from == length || !memcmp((const u8 *)reply + from,
					  echo_pattern(request->sequence) + from, length - from));
}
