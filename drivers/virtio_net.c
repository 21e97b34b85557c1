#include <lego/drivers/virtio_net.h>
#include <lego/mm.h>
#include <lib/errno.h>

#define FEATURE_MTU (1 << 3)
#define FEATURE_MAC (1 << 5)
#define DEFAULT_MTU 1500
#define RECEIVE_BUFFERS 64
#define SEND_QUEUE_SIZE 256

/* The device's header comes before each frame. All zeros asks for nothing. */
#define HEADER_SIZE 12
#define BUFFER_SIZE ALIGN(HEADER_SIZE + ETHER_MAX_FRAME, CACHE_LINE)

struct net_config {
	u8 mac[6];
	u16 status, queue_pairs, mtu;
};

static void offer_input(struct nic *nic, int number)
{
	virtqueue_add(&nic->input, number, nic->input_buffers + number * BUFFER_SIZE, BUFFER_SIZE,
		      true);
}

int nic_open(struct nic *nic, int nth, irq_handler_t *handler)
{
	volatile struct net_config *config;
	struct virtio_device device;

	if (!virtio_open(&device, VIRTIO_ID_NET, nth, FEATURE_MAC | FEATURE_MTU, handler) ||
	    !(device.features & FEATURE_MAC) || !device.config)
		return -ENODEV;
	config = device.config;
	for (size_t i = 0; i < sizeof(nic->mac); i++)
		nic->mac.bytes[i] = config->mac[i];
	nic->mtu = device.features & FEATURE_MTU ? config->mtu : DEFAULT_MTU;
	nic->input_buffers = kmalloc(RECEIVE_BUFFERS * BUFFER_SIZE);
	nic->output_buffers = kzalloc(NIC_SEND_BUFFERS * BUFFER_SIZE);
	if (!nic->input_buffers || !nic->output_buffers ||
	    !virtqueue_init(&nic->input, &device, 0, RECEIVE_BUFFERS) ||
	    !virtqueue_init(&nic->output, &device, 1, SEND_QUEUE_SIZE))
		return -ENOMEM;
	for (int number = min(NIC_SEND_BUFFERS, nic->output.size); number--;)
		nic->free_output[nic->nr_free_output++] = number;
	for (int number = 0; number < nic->input.size; number++)
		offer_input(nic, number);
	virtqueue_interrupts(&nic->output, false);
	virtio_ready(&device);
	virtqueue_kick(&nic->input);
	return 0;
}

static u8 *top_output_buffer(struct nic *nic)
{
	return nic->output_buffers + nic->free_output[nic->nr_free_output - 1] * BUFFER_SIZE;
}

u8 *nic_begin_frame(struct nic *nic)
{
	u32 unused;

	for (int number; (number = virtqueue_take(&nic->output, &unused)) >= 0;)
		nic->free_output[nic->nr_free_output++] = number;
	return nic->nr_free_output ? top_output_buffer(nic) + HEADER_SIZE : NULL;
}

void nic_send(struct nic *nic, u32 size)
{
	u8 *buffer = top_output_buffer(nic);

	virtqueue_add(&nic->output, nic->free_output[--nic->nr_free_output], buffer,
		      HEADER_SIZE + size, false);
}

void nic_receive(struct nic *nic, void (*take)(struct nic *nic, u8 *frame, u32 size))
{
	int taken = 0, number;
	u32 size;

	for (; taken < nic->input.size && (number = virtqueue_take(&nic->input, &size)) >= 0;
	     taken++) {
		if (size > HEADER_SIZE && size <= BUFFER_SIZE)
			take(nic, nic->input_buffers + number * BUFFER_SIZE + HEADER_SIZE,
			     size - HEADER_SIZE);
		offer_input(nic, number);
	}
	if (taken)
		virtqueue_kick(&nic->input);
}
