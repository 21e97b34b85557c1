/* RoCEv2 packets of a reliable connection: headers, padding and the ICRC. Needs crc32_init(). */
#ifndef LEGO_RPC_ROCE_PACKET_H
#define LEGO_RPC_ROCE_PACKET_H

#include <lego/rpc/ether.h>

#define ROCE_PORT 4791
#define ROCE_PSN_MASK 0xffffffU
#define ROCE_QPN_MASK 0xffffffU
#define ROCE_MIN_MTU 256U
#define ROCE_MAX_MTU 4096U
#define ROCE_OVERHEAD 80 /* what a link's MTU needs beyond the path MTU, as Linux reckons */

enum roce_operation {
	ROCE_UNSUPPORTED, /* a request that we do not serve, such as an atomic */
	ROCE_SEND,
	ROCE_WRITE,
	ROCE_READ,
	ROCE_READ_RESPONSE,
	ROCE_ACKNOWLEDGE,
};

/* A packet that is both first and last is a whole message. */
enum {
	ROCE_FIRST = 1,
	ROCE_LAST = 2,
	ROCE_IMMEDIATE = 4,
};

enum roce_syndrome {
	ROCE_ACK = 0x1f,
	ROCE_RNR = 0x20, /* plus a timer code */
	ROCE_NAK_SEQUENCE = 0x60,
	ROCE_NAK_INVALID = 0x61,
	ROCE_NAK_ACCESS = 0x62,
};

#define ROCE_SYNDROME_KIND 0x60

struct roce_packet {
	u8 operation, flags;
	bool wants_ack;
	u8 syndrome; /* with msn: in acknowledgements, and at the ends of a READ's response */
	u32 msn;
	u32 qpn, psn;
	u64 address; /* with key and total: in a READ, and in a WRITE's first packet */
	u32 key, total;
	u32 immediate;
	u32 length;
	const u8 *payload;
};

enum roce_verdict {
	ROCE_PACKET_GOOD,
	ROCE_PACKET_BAD_ICRC,
	ROCE_PACKET_MALFORMED,
	ROCE_PACKET_FOREIGN, /* of another service or partition, or a congestion notice */
};

/* Takes any datagram that ether_parse() gave. The payload stays where it is. */
enum roce_verdict roce_parse(const struct datagram *datagram, struct roce_packet *packet);

/* Builds the whole frame, and returns its size. PSN and MSN are cut to 24 bits. */
u32 roce_build(u8 *frame, const struct station *from, const struct station *to,
	       const struct roce_packet *packet);

/* The ICRC of a UDP payload in its frame; `length` leaves out the ICRC itself. */
u32 roce_icrc(const u8 *payload, u32 length);

/* The largest path MTU that a link carries, or 0 if there is none. */
u32 roce_path_mtu(u32 link_mtu);

#endif
