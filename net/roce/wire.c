/* Frames in and out: addresses, ARP, and finding the owner of what arrives. */
#include <lib/string.h>

#include "inject.h"
#include "roce.h"

/* From 192.0.2.0/24, which is set aside for examples and routed nowhere. */
#define DEFAULT_PROCESSOR_IP 0xc000020a

static char addresses[MAX_MEMORY_NODES + 1][PARAM_TEXT_MAX];

#define DEFINE_ADDRESS(node)                                              \
	DEFINE_BOOT_TEXT(roce_ip##node, "roce.ip" #node, addresses[node], \
			 "the address of node " #node ", if not 192.0.2.1" #node)
DEFINE_ADDRESS(0);
DEFINE_ADDRESS(1);
DEFINE_ADDRESS(2);
DEFINE_ADDRESS(3);
DEFINE_ADDRESS(4);
DEFINE_ADDRESS(5);
DEFINE_ADDRESS(6);
DEFINE_ADDRESS(7);
DEFINE_ADDRESS(8);

/* 0, with the error printed, if the parameter is wrong. */
u32 wire_address_of(struct output *out, int node)
{
	u32 ip = DEFAULT_PROCESSOR_IP + node;

	if (!addresses[node][0] || (parse_ip(addresses[node], &ip) && ip))
		return ip;
	fail(out, "roce.ip%d must be an IPv4 address such as 192.0.2.1%d, not '%s'", node, node,
	     addresses[node]);
	return 0;
}

int wire_configure(struct output *out)
{
	link_inject_init();
	network.self = (struct station){ network.nics[0].mac, ROCE_SETUP_PORT,
					 wire_address_of(out, this_node.id) };
	return network.self.ip ? 0 : -1;
}

u8 *wire_begin_frame(struct nic *nic)
{
	u8 *frame = nic_begin_frame(nic);

	network.no_buffer += !frame;
	return frame;
}

void wire_send_frame(struct nic *nic, u8 *frame, u32 size)
{
	int index = nic - network.nics;

	network.nics_to_flush |= 1U << index;
	if (!link_inject_send(nic, frame, size))
		nic_send(nic, size);
}

void wire_send_setup(struct nic *nic, const struct station *to, const struct roce_setup *setup)
{
	u8 *frame = wire_begin_frame(nic);
	u32 size;

	if (!frame)
		return;
	size = ether_build_udp(frame, &network.self, to, sizeof(*setup));
	memcpy(frame + UDP_PAYLOAD_AT, setup, sizeof(*setup));
	udp_add_checksum(frame);
	wire_send_frame(nic, frame, size);
}

static void send_arp(struct nic *nic, const struct station *to, bool reply)
{
	u8 *frame = wire_begin_frame(nic);

	if (frame)
		wire_send_frame(nic, frame, ether_build_arp(frame, &network.self, to, reply));
}

/* All cards share one address, and the answer tells which of them leads to the peer. */
void wire_arp_request(const struct station *who)
{
	for (int i = 0; i < network.nr_nics; i++)
		send_arp(&network.nics[i], who, false);
}

/* ARP has no checksum, so a connection that works does not listen to it. */
static void learn_route(struct nic *nic, const struct station *peer)
{
	struct connection *each;

	for_each_connection(each) {
		if (each->qp.remote.ip != peer->ip ||
		    (each->state == CONNECTED && !each->qp.requester.timeouts))
			continue;
		if (!each->nic)
			each->next_setup = 0;
		each->nic = nic;
		each->qp.remote.mac = peer->mac;
	}
}

static void take_packet(const struct datagram *datagram)
{
	struct roce_packet packet;
	struct connection *each;

	switch (roce_parse(datagram, &packet)) {
	case ROCE_PACKET_BAD_ICRC:
		network.bad_icrc++;
		return;
	case ROCE_PACKET_MALFORMED:
		network.damaged++;
		return;
	case ROCE_PACKET_FOREIGN:
		network.foreign++;
		return;
	case ROCE_PACKET_GOOD:
		break;
	}
	for_each_connection(each) {
		if (each->own.qpn == packet.qpn && each->qp.remote.ip == datagram->from.ip &&
		    (each->state == CONNECTED || each->qp.failure)) {
			roce_receive(&each->qp, &packet, clock_ticks());
			return;
		}
	}
	network.unknown_qp++;
}

static void take_datagram(struct nic *nic, const struct datagram *datagram)
{
	struct roce_setup setup;

	if (likely(datagram->to_port == ROCE_PORT))
		take_packet(datagram);
	else if (datagram->to_port != ROCE_SETUP_PORT)
		network.foreign++;
	else if (udp_checksum_is_right(datagram) &&
		 roce_setup_parse(datagram->payload, datagram->length, &setup))
		connection_take_setup(nic, &datagram->from, &setup);
	else
		network.damaged++;
}

static void demux_frame(void *nic, const u8 *frame, u32 size)
{
	struct datagram datagram;

	switch (ether_parse(&network.self, frame, size, &datagram)) {
	case FRAME_UDP:
		take_datagram(nic, &datagram);
		break;
	case FRAME_ARP_REQUEST:
		send_arp(nic, &datagram.from, true);
		learn_route(nic, &datagram.from);
		break;
	case FRAME_ARP_REPLY:
		learn_route(nic, &datagram.from);
		break;
	case FRAME_DAMAGED:
		network.damaged++;
		break;
	case FRAME_FOREIGN:
		network.foreign += !bench_take_bare_frame(nic, frame, size);
		break;
	}
}

void wire_take_frame(struct nic *nic, u8 *frame, u32 size)
{
	if (!link_inject_receive(nic, frame, size, demux_frame))
		demux_frame(nic, frame, size);
}
