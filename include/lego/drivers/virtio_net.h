/* A virtio network card, with no offloads. Callers lock it, but for the two calls that say not. */
#ifndef LEGO_DRIVERS_VIRTIO_NET_H
#define LEGO_DRIVERS_VIRTIO_NET_H

#include <lego/drivers/virtio.h>
#include <lego/rpc/ether.h>

#define NIC_SEND_BUFFERS 224

struct nic {
	struct mac mac;
	u32 mtu;

	struct virtqueue input, output;
	u8 *input_buffers, *output_buffers;
	u8 free_output[NIC_SEND_BUFFERS]; /* a stack, so that few buffers are in use */
	int nr_free_output;
};

/* Returns 0, -ENODEV or -ENOMEM. The handler runs when frames arrive. */
int nic_open(struct nic *nic, int nth, irq_handler_t *handler);

/* Room for ETHER_MAX_FRAME bytes, the same until nic_send(); or NULL if the card is behind. */
u8 *nic_begin_frame(struct nic *nic);
void nic_send(struct nic *nic, u32 size);

/* Passes on the frames that have arrived, but no more than the card can hold at once. */
void nic_receive(struct nic *nic, void (*take)(struct nic *nic, u8 *frame, u32 size));

/* Sent frames wait for this. Needs no lock. */
static inline void nic_flush(struct nic *nic)
{
	virtqueue_kick(&nic->output);
}

/* Needs no lock. */
static inline bool nic_has_frames(const struct nic *nic)
{
	return virtqueue_has_used(&nic->input);
}

static inline void nic_interrupts(struct nic *nic, bool on)
{
	virtqueue_interrupts(&nic->input, on);
}

#endif
