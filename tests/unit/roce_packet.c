#include "unit.h"

#include <lego/rpc/roce_packet.h>
#include <lego/rpc/roce_rpc.h>
#include <lib/crc32.h>

static const struct station here = { { { 2, 0, 0, 0, 0, 1 } }, ROCE_PORT, 0xc0000201 };
static const struct station there = { { { 2, 0, 0, 0, 0, 2 } }, 0xc123, 0xc0000202 };

static void crc32_gives_the_standard_check_value_in_any_pieces(void **state)
{
	u8 bytes[600];

	crc32_init();
	assert_int_equal(crc32_add(0, "123456789", 9), 0xcbf43926);
	for (u32 size = 0, bytewise = 0; size < sizeof(bytes); size++) {
		assert_int_equal(crc32_add(0, bytes, size), bytewise);
		bytes[size] = random_u64();
		bytewise = crc32_add(bytewise, bytes + size, 1);
	}
}

static bool parses(const u8 *frame, u32 size, struct roce_packet *packet)
{
	struct datagram datagram;

	return ether_parse(&here, frame, size, &datagram) == FRAME_UDP &&
	       roce_parse(&datagram, packet) == ROCE_PACKET_GOOD;
}

static void only_fields_that_a_network_may_change_can_change(void **state)
{
	struct roce_packet sent = { ROCE_WRITE,
				    ROCE_FIRST | ROCE_LAST | ROCE_IMMEDIATE,
				    true,
				    .qpn = 17,
				    .psn = 0xabcdef,
				    .address = 0x1122334455667788,
				    .key = 9,
				    .total = 5,
				    .immediate = 77,
				    .length = 5,
				    .payload = (const u8 *)"hello" },
			   got;
	u8 frame[ETHER_MAX_FRAME];
	u32 size;

	crc32_init();
	size = roce_build(frame, &there, &here, &sent);
	assert_int_equal(size, UDP_PAYLOAD_AT + 12 + 16 + 4 + 8 + 4);
	assert_true(parses(frame, size, &got));
	assert_memory_equal(got.payload, "hello", got.length);
	assert_true(got.wants_ack && got.psn == sent.psn && got.address == sent.address &&
		    got.immediate == 77 && got.length == 5);
	for (u32 bit = 0; bit < 8 * size; bit++) {
		u32 at = bit / 8;
		bool unguarded = (at >= 6 && at < 12) || at == UDP_PAYLOAD_AT - 2 ||
				 at == UDP_PAYLOAD_AT - 1 || at == UDP_PAYLOAD_AT + 4;

		frame[at] ^= 1 << bit % 8;
		assert_int_equal(parses(frame, size, &got), unguarded);
		frame[at] ^= 1 << bit % 8;
		assert_false(parses(frame, at, &got));
	}
}

static void addresses_and_mtus(void **state)
{
	static const char *const bad[] = { "",		"1.2.3",  "1.2.3.4.",
					   "1.2.3.256", "1..2.3", "1.2.3.4 " };
	u32 ip;

	assert_true(parse_ip("192.0.2.255", &ip) && ip == 0xc00002ff);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(parse_ip(bad[i], &ip));
	assert_int_equal(roce_path_mtu(1500), 1024);
	assert_int_equal(roce_path_mtu(4175), 2048);
	assert_int_equal(roce_path_mtu(4176), 4096);
	assert_int_equal(roce_path_mtu(300), 0);
}

static void setup_messages_are_checked(void **state)
{
	struct roce_setup sent = roce_setup_message(ROCE_SETUP_CONNECT, 5), got;

	sent.qpn = 17;
	sent.frame_stride = sizeof(struct rpc_frame);
	for (sent.mtu = 0; sent.mtu < 9000; sent.mtu += 64)
		assert_int_equal(roce_setup_parse(&sent, sizeof(sent), &got),
				 roce_path_mtu(sent.mtu + ROCE_OVERHEAD) == sent.mtu && sent.mtu);
	sent.mtu = 1024;
	assert_false(roce_setup_parse(&sent, sizeof(sent) - 1, &got));
	sent.version++;
	assert_true(roce_setup_parse(&sent, 16, &got) && got.session == 5 && !got.qpn);
}

static void a_reply_must_answer_its_request(void **state)
{
	static struct rpc_frame request = { .id = 0x7000021, .length = 8 },
				reply = { .error = ENOENT };
	static struct rpc_frame seen;
	u32 immediate = roce_rpc_extent(&reply, request.id, true).immediate;

	assert_false(roce_rpc_take_reply(&seen, &request, immediate - RPC_SLOTS, 0));
	assert_true(roce_rpc_take_reply(&seen, &request, immediate, 0));
	assert_true(seen.id == request.id && seen.error == ENOENT);
	assert_false(roce_rpc_take_reply(&seen, &request, immediate, 0));

	roce_rpc_check_request(&request, roce_rpc_extent(&request, request.id, false).length);
	assert_int_equal(request.length, 8);
	roce_rpc_check_request(&request, 8);
	assert_true(request.length > RPC_MAX_PAYLOAD);
}

UNIT_MAIN(CASE(crc32_gives_the_standard_check_value_in_any_pieces),
	  CASE(only_fields_that_a_network_may_change_can_change), CASE(addresses_and_mtus),
	  CASE(setup_messages_are_checked), CASE(a_reply_must_answer_its_request))
