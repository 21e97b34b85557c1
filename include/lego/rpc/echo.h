/* The payloads of RPC_ECHO, which let a caller check that every byte crossed the link. */
#ifndef LEGO_RPC_ECHO_H
#define LEGO_RPC_ECHO_H

#include <lego/rpc/wire.h>

#define ECHO_MIN_REQUEST ((u32)sizeof(struct echo_message))
#define ECHO_MIN_REPLY ((u32)sizeof(u32))

/* Call once before the rest. */
void echo_init(void);

/* RPC_MAX_PAYLOAD bytes that differ from those of the neighbouring sequence numbers. */
const u8 *echo_pattern(u32 sequence);
u32 echo_checksum(const void *bytes, u32 length);

int echo_handle(const struct rpc_request *request);

/* Whether the reply is the right one. Unless `whole`, only the sum and the last bytes are read. */
bool echo_reply_is_right(const struct echo_message *request, u32 checksum, const void *reply,
			 bool whole);

#endif
