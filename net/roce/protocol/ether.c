#include <lego/rpc/ether.h>
#include <lib/big_endian.h>
#include <lib/string.h>

#define ETH_P_IP 0x0800
#define ETH_P_ARP 0x0806
#define ETH_ZLEN 60

#define ARP_SIZE 28
#define ARP_ETHERNET_IP 0x0001080006040000ULL /* its first six bytes; the operation follows */
#define ARPOP_REQUEST 1
#define ARPOP_REPLY 2

#define IP_VERSION_AND_SIZE 0x45
#define IP_DF 0x4000
#define IP_FRAGMENT_BITS 0x3fff
#define IP_TTL 64
#define PROTOCOL_UDP 17

static const struct mac everyone = { { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff } };

/* The Internet checksum: 0 over bytes that hold their own. */
static u16 checksum(u32 sum, const u8 *bytes, u32 size)
{
	for (; size > 1; size -= 2, bytes += 2)
		sum += get_be16(bytes);
	if (size)
		sum += *bytes << 8;
	sum = (sum & 0xffff) + (sum >> 16);
	return ~(sum + (sum >> 16));
}

/* The IP addresses lie just before the UDP header, so the pseudo-header needs no copy. */
static u16 udp_checksum(const u8 *udp)
{
	u32 length = get_be16(udp + 4);

	return checksum(PROTOCOL_UDP + length, udp - 8, 8 + length);
}

static enum frame_kind parse_arp(const struct station *self, const u8 *arp, u32 size,
				 struct station *from)
{
	u64 operation = size < ARP_SIZE ? 0 : get_be64(arp) ^ ARP_ETHERNET_IP;

	if (operation != ARPOP_REQUEST && operation != ARPOP_REPLY)
		return FRAME_DAMAGED;
	if (get_be32(arp + 24) != self->ip)
		return FRAME_FOREIGN;
	*from = (struct station){ *(const struct mac *)(arp + 8), 0, get_be32(arp + 14) };
	return operation == ARPOP_REQUEST ? FRAME_ARP_REQUEST : FRAME_ARP_REPLY;
}

static enum frame_kind parse_ip_packet(const struct station *self, const u8 *ip, u32 size,
				       struct datagram *datagram)
{
	const u8 *udp;
	u32 total;

	if (size < IP_HEADER)
		return FRAME_DAMAGED;
	if (ip[0] != IP_VERSION_AND_SIZE)
		return FRAME_FOREIGN;
	total = get_be16(ip + 2);
	if (checksum(0, ip, IP_HEADER) || total > size)
		return FRAME_DAMAGED;
	if (ip[9] != PROTOCOL_UDP || get_be16(ip + 6) & IP_FRAGMENT_BITS ||
	    get_be32(ip + 16) != self->ip)
		return FRAME_FOREIGN;
	udp = ip + IP_HEADER;
	if (total < IP_HEADER + UDP_HEADER || get_be16(udp + 4) != total - IP_HEADER)
		return FRAME_DAMAGED;
	datagram->from.ip = get_be32(ip + 12);
	datagram->from.port = get_be16(udp);
	datagram->to_port = get_be16(udp + 2);
	datagram->payload = udp + UDP_HEADER;
	datagram->length = total - IP_HEADER - UDP_HEADER;
	return FRAME_UDP;
}

enum frame_kind ether_parse(const struct station *self, const u8 *frame, u32 size,
			    struct datagram *datagram)
{
	if (size < ETHER_HEADER)
		return FRAME_DAMAGED;
	size -= ETHER_HEADER;
	if (get_be16(frame + ETHER_TYPE_AT) == ETH_P_ARP)
		return parse_arp(self, frame + ETHER_HEADER, size, &datagram->from);
	if (get_be16(frame + ETHER_TYPE_AT) != ETH_P_IP ||
	    memcmp(frame, &self->mac, sizeof(self->mac)))
		return FRAME_FOREIGN;
	datagram->from.mac = *(const struct mac *)(frame + sizeof(struct mac));
	return parse_ip_packet(self, frame + ETHER_HEADER, size, datagram);
}

bool udp_checksum_is_right(const struct datagram *datagram)
{
	const u8 *udp = datagram->payload - UDP_HEADER;

	return !get_be16(udp + 6) || !udp_checksum(udp);
}

void ether_build_header(u8 *frame, const struct mac *from, const struct mac *to, u16 type)
{
	((struct mac *)frame)[0] = *to;
	((struct mac *)frame)[1] = *from;
	put_be16(frame + ETHER_TYPE_AT, type);
}

u32 ether_build_arp(u8 *frame, const struct station *from, const struct station *to, bool reply)
{
	u8 *arp = frame + ETHER_HEADER;

	memset(frame, 0, ETH_ZLEN);
	ether_build_header(frame, &from->mac, reply ? &to->mac : &everyone, ETH_P_ARP);
	put_be64(arp, ARP_ETHERNET_IP | (reply ? ARPOP_REPLY : ARPOP_REQUEST));
	*(struct mac *)(arp + 8) = from->mac;
	put_be32(arp + 14, from->ip);
	if (reply)
		*(struct mac *)(arp + 18) = to->mac;
	put_be32(arp + 24, to->ip);
	return ETH_ZLEN;
}

u32 ether_build_udp(u8 *frame, const struct station *from, const struct station *to, u32 length)
{
	u8 *ip = frame + ETHER_HEADER, *udp = ip + IP_HEADER;

	ether_build_header(frame, &from->mac, &to->mac, ETH_P_IP);
	put_be32(ip, IP_VERSION_AND_SIZE << 24 | (IP_HEADER + UDP_HEADER + length));
	put_be32(ip + 4, IP_DF);
	put_be32(ip + 8, IP_TTL << 24 | PROTOCOL_UDP << 16);
	put_be32(ip + 12, from->ip);
	put_be32(ip + 16, to->ip);
	put_be16(ip + 10, checksum(0, ip, IP_HEADER));
	put_be32(udp, (u32)from->port << 16 | to->port);
	put_be32(udp + 4, (UDP_HEADER + length) << 16);
	return UDP_PAYLOAD_AT + length;
}

void udp_add_checksum(u8 *frame)
{
	u8 *udp = frame + ETHER_HEADER + IP_HEADER;

	put_be16(udp + 6, udp_checksum(udp) ?: 0xffff);
}

bool parse_ip(const char *text, u32 *ip)
{
	u32 address = 0;

	for (int part = 0; part < 4; part++) {
		u32 value = 0, digits = 0;

		for (; *text >= '0' && *text <= '9' && digits < 3; digits++)
			value = value * 10 + *text++ - '0';
		if (!digits || value > 255 || *text++ != (part < 3 ? '.' : 0))
			return false;
		address = address << 8 | value;
	}
	*ip = address;
	return true;
}
