#include <asm/processor.h>
#include <lego/clock.h>
#include <lego/drivers/virtio.h>
#include <lego/mm.h>

#define VIRTIO_VENDOR 0x1af4
#define FIRST_MODERN_ID 0x1040
#define FEATURE_VERSION_1 (1ULL << 32)
#define DESCRIPTOR_DEVICE_WRITES 2
#define RING_NO_SIGNAL 1
#define RESET_DEADLINE_MS 1000

enum {
	REGION_COMMON = 1,
	REGION_NOTIFY = 2,
	REGION_DEVICE = 4
};
enum {
	STATUS_FOUND = 1,
	STATUS_DRIVER = 2,
	STATUS_READY = 4,
	STATUS_FEATURES_OK = 8
};

struct virtio_common {
	u32 device_feature_select, device_feature, driver_feature_select, driver_feature;
	u16 config_vector, nr_queues;
	u8 status, generation;
	u16 queue_select, queue_size, queue_vector, queue_enable, queue_notify_offset;
	u32 queue_addresses[3][2];
};

struct virtq_descriptor {
	u64 address;
	u32 size;
	u16 flags, next;
};

struct virtq_available {
	u16 flags, next;
	u16 ring[];
};

struct virtq_used {
	u16 flags, next;
	struct {
		u32 number, written;
	} ring[];
};

static void map_regions(struct virtio_device *device, const struct pci_device *pci)
{
	for (u8 at = 0; (at = pci_find_capability(pci, PCI_CAPABILITY_VENDOR, at));) {
		u8 type = pci_read(pci, at) >> 24;
		char *bar;

		if (type != REGION_COMMON && type != REGION_NOTIFY && type != REGION_DEVICE)
			continue;
		bar = pci_map_bar(pci, (u8)pci_read(pci, at + 4), NULL);
		if (!bar)
			continue;
		bar += pci_read(pci, at + 8);
		if (type == REGION_COMMON) {
			device->common = (volatile struct virtio_common *)bar;
		} else if (type == REGION_DEVICE) {
			device->config = bar;
		} else {
			device->notify_base = bar;
			device->notify_stride = pci_read(pci, at + 16);
		}
	}
}

bool virtio_open(struct virtio_device *device, u16 type, int nth, u64 wanted_features,
		 irq_handler_t *handler)
{
	const struct pci_device *pci = pci_enable_nth(VIRTIO_VENDOR, FIRST_MODERN_ID + type, nth);
	u64 deadline = deadline_in_ms(RESET_DEADLINE_MS);
	volatile struct virtio_common *common;

	*device = (struct virtio_device){ 0 };
	if (pci)
		map_regions(device, pci);
	common = device->common;
	if (!common || !device->notify_base)
		return false;
	for (common->status = 0; common->status;)
		if (clock_passed(deadline))
			return false;
	common->status = STATUS_FOUND | STATUS_DRIVER;
	for (int half = 0; half < 2; half++) {
		u32 agreed;

		common->device_feature_select = half;
		agreed =
			common->device_feature & (wanted_features | FEATURE_VERSION_1) >> 32 * half;
		common->driver_feature_select = half;
		common->driver_feature = agreed;
		device->features |= (u64)agreed << 32 * half;
	}
	common->status |= STATUS_FEATURES_OK;
	return common->status & STATUS_FEATURES_OK && pci_route_msix(pci, 0, 0, handler);
}

bool virtqueue_init(struct virtqueue *queue, struct virtio_device *device, u16 index, u16 size)
{
	volatile struct virtio_common *common = device->common;
	size_t part;
	char *memory;

	common->queue_select = index;
	size = min(size, common->queue_size);
	part = ALIGN(size * sizeof(struct virtq_descriptor) + 8, CACHE_LINE);
	memory = size ? kzalloc(3 * part) : NULL;
	if (!memory)
		return false;
	*queue = (struct virtqueue){
		.index = index,
		.size = size,
		.descriptors = (void *)memory,
		.available = (void *)(memory + part),
		.used = (void *)(memory + 2 * part),
		.doorbell = (void *)(device->notify_base +
				     common->queue_notify_offset * device->notify_stride),
	};
	common->queue_size = size;
	common->queue_vector = 0;
	for (int i = 0; i < 3; i++) {
		common->queue_addresses[i][0] = virt_to_phys(memory + i * part);
		common->queue_addresses[i][1] = virt_to_phys(memory + i * part) >> 32;
	}
	common->queue_enable = 1;
	return true;
}

void virtio_ready(struct virtio_device *device)
{
	device->common->status |= STATUS_READY;
}

void virtqueue_add(struct virtqueue *queue, u16 number, const void *buffer, u32 size,
		   bool device_writes)
{
	queue->descriptors[number] =
		(struct virtq_descriptor){ virt_to_phys(buffer), size,
					   device_writes ? DESCRIPTOR_DEVICE_WRITES : 0, 0 };
	queue->available->ring[queue->next_available++ & (queue->size - 1)] = number;
	barrier();
	queue->available->next = queue->next_available;
}

void virtqueue_kick(struct virtqueue *queue)
{
	smp_mb();
	if (!(queue->used->flags & RING_NO_SIGNAL))
		*queue->doorbell = queue->index;
}

int virtqueue_take(struct virtqueue *queue, u32 *written)
{
	u16 at = queue->next_used & (queue->size - 1);

	if (queue->used->next == queue->next_used)
		return -1;
	queue->next_used++;
	*written = queue->used->ring[at].written;
	barrier();
	return queue->used->ring[at].number & (queue->size - 1);
}

bool virtqueue_has_used(const struct virtqueue *queue)
{
	return queue->used->next != READ_ONCE(queue->next_used);
}

void virtqueue_interrupts(struct virtqueue *queue, bool on)
{
	queue->available->flags = on ? 0 : RING_NO_SIGNAL;
	smp_mb();
}
