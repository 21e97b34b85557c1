#include <lego/rpc/roce_packet.h>
#include <lib/big_endian.h>
#include <lib/crc32.h>
#include <lib/string.h>

#define BTH_SIZE 12
#define RETH_SIZE 16
#define AETH_SIZE 4
#define IMMEDIATE_SIZE 4
#define ICRC_SIZE 4

#define LAST_RELIABLE_OPCODE 0x1f
#define ATOMIC_ACKNOWLEDGE 0x12
#define DEFAULT_PARTITION 0xffff
#define FULL_MEMBER 0x8000
#define ACK_REQUEST (1U << 31)

#define WHOLE (ROCE_FIRST | ROCE_LAST)

/* Indexed by opcode. */
static const struct {
	u8 operation, flags;
} opcodes[] = {
	{ ROCE_SEND, ROCE_FIRST },     { ROCE_SEND, 0 },
	{ ROCE_SEND, ROCE_LAST },      { ROCE_SEND, ROCE_LAST | ROCE_IMMEDIATE },
	{ ROCE_SEND, WHOLE },	       { ROCE_SEND, WHOLE | ROCE_IMMEDIATE },
	{ ROCE_WRITE, ROCE_FIRST },    { ROCE_WRITE, 0 },
	{ ROCE_WRITE, ROCE_LAST },     { ROCE_WRITE, ROCE_LAST | ROCE_IMMEDIATE },
	{ ROCE_WRITE, WHOLE },	       { ROCE_WRITE, WHOLE | ROCE_IMMEDIATE },
	{ ROCE_READ, WHOLE },	       { ROCE_READ_RESPONSE, ROCE_FIRST },
	{ ROCE_READ_RESPONSE, 0 },     { ROCE_READ_RESPONSE, ROCE_LAST },
	{ ROCE_READ_RESPONSE, WHOLE }, { ROCE_ACKNOWLEDGE, WHOLE },
};

static bool has_reth(const struct roce_packet *packet)
{
	return packet->operation == ROCE_READ ||
	       (packet->operation == ROCE_WRITE && packet->flags & ROCE_FIRST);
}

static bool has_aeth(const struct roce_packet *packet)
{
	return packet->operation >= ROCE_READ_RESPONSE && packet->flags;
}

static u32 headers_size(const struct roce_packet *packet)
{
	return BTH_SIZE + has_reth(packet) * RETH_SIZE + has_aeth(packet) * AETH_SIZE +
	       (packet->flags & ROCE_IMMEDIATE ? IMMEDIATE_SIZE : 0);
}

/* Fields that a router may change count as all ones, and so do eight bytes before the packet. */
u32 roce_icrc(const u8 *payload, u32 length)
{
	const loose_u64 *words = (const loose_u64 *)(payload - UDP_HEADER - IP_HEADER);
	u64 masked[] = {
		U64_MAX,
		words[0] | 0xff00,     /* TOS */
		words[1] | 0xffff00ff, /* TTL, IP checksum */
		words[2],	       /* addresses, ports */
		words[3] | 0xffff0000, /* UDP checksum */
		words[4] | 0xff,       /* BTH: congestion marks */
	};

	return crc32_add(crc32_add(0, masked, sizeof(masked)), payload + BTH_SIZE,
			 length - BTH_SIZE);
}

enum roce_verdict roce_parse(const struct datagram *datagram, struct roce_packet *packet)
{
	const u8 *bth = datagram->payload, *at;
	u32 size = datagram->length - ICRC_SIZE, padding;

	if (datagram->length < BTH_SIZE + ICRC_SIZE || size % 4)
		return ROCE_PACKET_MALFORMED;
	if (roce_icrc(bth, size) != *(const loose_u32 *)(bth + size))
		return ROCE_PACKET_BAD_ICRC;
	if (bth[0] > LAST_RELIABLE_OPCODE || bth[0] == ATOMIC_ACKNOWLEDGE || bth[1] & 0x0f ||
	    (get_be16(bth + 2) | FULL_MEMBER) != DEFAULT_PARTITION)
		return ROCE_PACKET_FOREIGN;
	*packet = (struct roce_packet){ .qpn = get_be32(bth + 4) & ROCE_QPN_MASK,
					.psn = get_be32(bth + 8) & ROCE_PSN_MASK,
					.wants_ack = get_be32(bth + 8) & ACK_REQUEST };
	if (bth[0] < ARRAY_SIZE(opcodes)) {
		packet->operation = opcodes[bth[0]].operation;
		packet->flags = opcodes[bth[0]].flags;
	}
	padding = bth[1] >> 4 & 3;
	if (size < headers_size(packet) + padding)
		return ROCE_PACKET_MALFORMED;
	at = bth + BTH_SIZE;
	if (has_reth(packet)) {
		packet->address = get_be64(at);
		packet->key = get_be32(at + 8);
		packet->total = get_be32(at + 12);
		at += RETH_SIZE;
	} else if (has_aeth(packet)) {
		packet->syndrome = *at;
		packet->msn = get_be32(at) & ROCE_PSN_MASK;
	}
	if (packet->flags & ROCE_IMMEDIATE)
		packet->immediate = get_be32(at);
	packet->payload = bth + headers_size(packet);
	packet->length = size - headers_size(packet) - padding;
	return ROCE_PACKET_GOOD;
}

static u32 find_opcode(const struct roce_packet *packet)
{
	for (u32 opcode = ARRAY_SIZE(opcodes); opcode--;)
		if (opcodes[opcode].operation == packet->operation &&
		    opcodes[opcode].flags == packet->flags)
			return opcode;
	return LAST_RELIABLE_OPCODE;
}

u32 roce_build(u8 *frame, const struct station *from, const struct station *to,
	       const struct roce_packet *packet)
{
	u8 *bth = frame + UDP_PAYLOAD_AT, *at = bth + BTH_SIZE;
	u32 padding = -packet->length % 4, headers = headers_size(packet);
	u32 size = headers + packet->length + padding;

	ether_build_udp(frame, from, to, size + ICRC_SIZE);
	put_be32(bth, find_opcode(packet) << 24 | padding << 20 | DEFAULT_PARTITION);
	put_be32(bth + 4, packet->qpn);
	put_be32(bth + 8, (packet->wants_ack ? ACK_REQUEST : 0) | (packet->psn & ROCE_PSN_MASK));
	if (has_reth(packet)) {
		put_be64(at, packet->address);
		put_be32(at + 8, packet->key);
		put_be32(at + 12, packet->total);
		at += RETH_SIZE;
	} else if (has_aeth(packet)) {
		put_be32(at, (u32)packet->syndrome << 24 | (packet->msn & ROCE_PSN_MASK));
	}
	if (packet->flags & ROCE_IMMEDIATE)
		put_be32(at, packet->immediate);
	if (packet->length)
		memcpy(bth + headers, packet->payload, packet->length);
	*(loose_u32 *)(bth + headers + packet->length) = 0;
	*(loose_u32 *)(bth + size) = roce_icrc(bth, size);
	return UDP_PAYLOAD_AT + size + ICRC_SIZE;
}

u32 roce_path_mtu(u32 link_mtu)
{
	for (u32 mtu = ROCE_MAX_MTU; mtu >= ROCE_MIN_MTU; mtu /= 2)
		if (mtu + ROCE_OVERHEAD <= link_mtu)
			return mtu;
	return 0;
}
