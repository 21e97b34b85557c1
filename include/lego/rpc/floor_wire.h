/*
 * The bare round trip of `bench floor`, played inside the two frames of one RPC_FLOOR call: the
 * processor raises `turn` in the request, and the memory node repeats it in the reply.
 */
#ifndef LEGO_RPC_FLOOR_WIRE_H
#define LEGO_RPC_FLOOR_WIRE_H

#include <asm/layout.h>
#include <lib/types.h>

#define FLOOR_STOP U64_MAX

struct floor_message {
	u64 turn;
	u64 copies_page; /* in the request: answer each turn with a page */
	u8 page[PAGE_SIZE];
};

#endif
