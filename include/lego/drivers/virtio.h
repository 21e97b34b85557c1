/* Virtio 1.0 devices on PCI, with split queues of single buffers. Callers lock their own queues. */
#ifndef LEGO_DRIVERS_VIRTIO_H
#define LEGO_DRIVERS_VIRTIO_H

#include <lego/drivers/pci.h>

#define VIRTIO_ID_NET 1
#define VIRTIO_ID_CONSOLE 3

struct virtio_device {
	volatile struct virtio_pci_common_cfg *common;
	volatile void *config; /* the device type's own fields */
	char *notify_base;
	u32 notify_stride;
	u64 features;
};

struct virtqueue {
	u16 index, size;
	u16 next_available, next_used;
	struct virtq_desc *descriptors;
	volatile struct virtq_avail *available;
	volatile struct virtq_used *used;
	volatile u16 *doorbell;
};

/*
 * Resets the nth device of the type and agrees on the wanted features that it has. All its queues
 * interrupt CPU 0, through the one handler. False if there is no such device, or it cannot be driven.
 */
bool virtio_open(struct virtio_device *device, u16 type, int nth, u64 wanted_features,
		 irq_handler_t *handler);

/* The size is a power of two; the device may lower it. False if out of memory, or no such queue. */
bool virtqueue_init(struct virtqueue *queue, struct virtio_device *device, u16 index, u16 size);

/* After the queues are set up, and before the first kick. */
void virtio_ready(struct virtio_device *device);

/* The caller numbers its buffers, below the queue's size. They lie in the direct map or the image. */
void virtqueue_add(struct virtqueue *queue, u16 number, const void *buffer, u32 size,
		   bool device_writes);
void virtqueue_kick(struct virtqueue *queue);

/* The number of a buffer that the device is done with, and the bytes that it wrote; or -1. */
int virtqueue_take(struct virtqueue *queue, u32 *written);

/* A hint that needs no lock. */
bool virtqueue_has_used(const struct virtqueue *queue);

/* They start on. A full barrier, so look at the queue again after turning them on. */
void virtqueue_interrupts(struct virtqueue *queue, bool on);

#endif
