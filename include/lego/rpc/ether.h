/* Ethernet frames that hold ARP or UDP over IPv4: no VLANs, IP options or fragments. */
#ifndef LEGO_RPC_ETHER_H
#define LEGO_RPC_ETHER_H

#include <lib/types.h>

#define ETHER_HEADER 14
#define IP_HEADER 20
#define UDP_HEADER 8
#define UDP_PAYLOAD_AT (ETHER_HEADER + IP_HEADER + UDP_HEADER)
#define ETHER_MAX_FRAME 4288 /* holds the largest RoCE packet */
#define ETHER_TYPE_AT 12

#define IP_FORMAT "%u.%u.%u.%u"
#define IP_ARGS(ip) (ip) >> 24, (ip) >> 16 & 255, (ip) >> 8 & 255, (ip)&255

struct mac {
	u8 bytes[6];
};

/* One end of an exchange. Numbers are in the machine's byte order. */
struct station {
	struct mac mac;
	u16 port;
	u32 ip;
};

enum frame_kind {
	FRAME_FOREIGN, /* for another station, or of another protocol */
	FRAME_DAMAGED,
	FRAME_ARP_REQUEST,
	FRAME_ARP_REPLY,
	FRAME_UDP,
};

struct datagram {
	struct station from;
	u16 to_port;
	const u8 *payload; /* the IP and UDP headers lie just before it */
	u32 length;
};

/* Takes any bytes. For ARP it fills in only `from`. It leaves the UDP checksum to the caller. */
enum frame_kind ether_parse(const struct station *self, const u8 *frame, u32 size,
			    struct datagram *datagram);
bool udp_checksum_is_right(const struct datagram *datagram);

void ether_build_header(u8 *frame, const struct mac *from, const struct mac *to, u16 type);

/* Each returns the frame's size. A request goes to everyone, and needs only the IP of `to`. */
u32 ether_build_arp(u8 *frame, const struct station *from, const struct station *to, bool reply);

/* Writes the headers, with no UDP checksum, for a payload at UDP_PAYLOAD_AT. */
u32 ether_build_udp(u8 *frame, const struct station *from, const struct station *to, u32 length);

/* Once the payload is in place. */
void udp_add_checksum(u8 *frame);

/* Four decimal numbers with dots, and nothing else. */
bool parse_ip(const char *text, u32 *ip);

#endif
