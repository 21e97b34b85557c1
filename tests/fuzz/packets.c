/*
 * Fuzzes the frame, packet and set-up parsers and both halves of a connection. Checksums are made
 * right and fields are kept near their valid values, or no input would get past the first check.
 */
#include <lego/rpc/roce_rpc.h>
#include <lib/big_endian.h>

#include "input.h"

#include "../unit/roce_link.h"

#define MTU 256
#define LENT 1024

static const u8 filler[4 * MTU] = { 1, 2, 3 };

/* From a buffer of the exact size, so that ASan sees a read past its end. */
static void deliver(const u8 *frame, u32 size)
{
	u8 *exact = memcpy(malloc(size), frame, size);

	take_frame(&ends[0], exact, size);
	free(exact);
}

static void deliver_raw_packet(struct input *input)
{
	u8 frame[ETHER_MAX_FRAME], *payload = frame + UDP_PAYLOAD_AT;
	u32 length = take(input, 1) % 64;
	u32 size = ether_build_udp(frame, &ends[1].qp.local, &ends[0].qp.local, length + 4);

	take_bytes(input, payload, length);
	*(loose_u32 *)(payload + length) = length < 12 ? 0 : roce_icrc(payload, length);
	deliver(frame, size);
}

static void deliver_likely_packet(struct input *input)
{
	struct roce_packet packet = { .payload = filler };
	u8 frame[ETHER_MAX_FRAME];

	packet.operation = take(input, 1) % (ROCE_ACKNOWLEDGE + 1);
	packet.flags = take(input, 1) % 8;
	packet.psn = (s8)take(input, 1) + (packet.operation < ROCE_READ_RESPONSE ?
						   ends[0].qp.responder.expected :
						   ends[0].qp.requester.acked);
	packet.length = take(input, 2) % (MTU + 8);
	packet.total = (s16)take(input, 2);
	packet.address = REGION_ADDRESS + (s16)take(input, 2);
	packet.syndrome = take(input, 1);
	packet.wants_ack = packet.syndrome & 1;
	packet.key = REGION_KEY + packet.syndrome / 128;
	deliver(frame, roce_build(frame, &ends[1].qp.local, &ends[0].qp.local, &packet));
}

static void parse_as_it_is(const u8 *bytes, size_t size)
{
	struct roce_setup setup;
	struct datagram datagram;

	if (ether_parse(&ends[0].qp.local, bytes, size, &datagram) == FRAME_UDP)
		udp_checksum_is_right(&datagram);
	if (roce_setup_parse(bytes, size, &setup))
		assert(setup.session && setup.kind <= ROCE_SETUP_CLOSED);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	static u8 region[LENT], received[LENT], fetched[LENT];
	struct input input = { bytes, size };
	struct roce_qp *qp = &ends[0].qp;

	connect_ends(MTU, ROCE_PSN_MASK - 2, 0);
	qp->regions[0].memory = region;
	qp->regions[0].size = LENT;
	parse_as_it_is(bytes, size);
	while (input.left) {
		u8 action = take(&input, 1);
		u32 length = action % 8 == 2 ? take(&input, 2) % LENT : 0;

		if (action % 8 == 0)
			deliver_raw_packet(&input);
		else if (action % 8 == 1)
			roce_post_receive(qp, received + LENT - action * 4, action * 4);
		else if (action % 8 == 2)
			roce_post(qp, &(struct roce_work){ .operation = ROCE_SEND + action / 8 % 3,
							   .signalled = action & 128,
							   .buffer = fetched + LENT - length,
							   .length = length });
		else if (action % 8 == 3)
			now += action * action * TICKS_PER_MS / 8;
		else
			deliver_likely_packet(&input);
		roce_progress(qp, now);
		ends[1].nr_frames = 0;
		assert(qp->requester.acked <= qp->requester.next &&
		       qp->requester.next <= qp->requester.sent_end &&
		       qp->requester.sent_end <= qp->requester.posted_end);
	}
	return 0;
}
