#include <asm/processor.h>
#include <lego/clock.h>
#include <lego/drivers/virtio.h>
#include <lego/mm.h>

#define FIRST_MODERN_ID 0x1040
#define VIRTIO_FEATURE_VERSION_1 (1ULL << 32)
#define VRING_DESC_F_WRITE 2
#define VRING_F_NO_NOTIFY 1
#define RESET_DEADLINE_MS 1000

enum {
	VIRTIO_PCI_CAP_COMMON_CFG = 1,
	VIRTIO_PCI_CAP_NOTIFY_CFG = 2,
	VIRTIO_PCI_CAP_DEVICE_CFG = 4
};
enum {
	VIRTIO_CONFIG_S_ACKNOWLEDGE = 1,
	VIRTIO_CONFIG_S_DRIVER = 2,
	VIRTIO_CONFIG_S_DRIVER_OK = 4,
	VIRTIO_CONFIG_S_FEATURES_OK = 8
};

struct virtio_pci_common_cfg {
	u32 device_feature_select, device_feature, driver_feature_select, driver_feature;
	u16 config_vector, nr_queues;
	u8 status, generation;
	u16 queue_select, queue_size, queue_vector, queue_enable, queue_notify_offset;
	u32 queue_addresses[3][2];
};

struct virtq_desc {
	u64 address;
	u32 size;
	u16 flags, next;
};

struct virtq_avail {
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
	for (u8 at = 0; (at = pci_find_capability(pci, PCI_CAP_ID_VNDR, at));) {
		u8 type = pci_read(pci, at) >> 24;
		char *bar;

		if (type != VIRTIO_PCI_CAP_COMMON_CFG && type != VIRTIO_PCI_CAP_NOTIFY_CFG &&
		    type != VIRTIO_PCI_CAP_DEVICE_CFG)
			continue;
		bar = pci_map_bar(pci, (u8)pci_read(pci, at + 4), NULL);
		if (!bar)
			continue;
		bar += pci_read(pci, at + 8);
		if (type == VIRTIO_PCI_CAP_COMMON_CFG) {
			device->common = (volatile struct virtio_pci_common_cfg *)bar;
		} else if (type == VIRTIO_PCI_CAP_DEVICE_CFG) {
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
	const struct pci_device *pci =
		pci_enable_nth(PCI_VENDOR_ID_REDHAT_QUMRANET, FIRST_MODERN_ID + type, nth);
	u64 deadline = deadline_in_ms(RESET_DEADLINE_MS);
	volatile struct virtio_pci_common_cfg *common;

	*device = (struct virtio_device){ 0 };
	if (pci)
		map_regions(device, pci);
	common = device->common;
	if (!common || !device->notify_base)
		return false;
	for (common->status = 0; common->status;)
		if (clock_passed(deadline))
			return false;
	common->status = VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER;
	for (int half = 0; half < 2; half++) {
		u32 agreed;

		common->device_feature_select = half;
		agreed = common->device_feature &
			 (wanted_features | VIRTIO_FEATURE_VERSION_1) >> 32 * half;
		common->driver_feature_select = half;
		common->driver_feature = agreed;
		device->features |= (u64)agreed << 32 * half;
	}
	common->status |= VIRTIO_CONFIG_S_FEATURES_OK;
	return common->status & VIRTIO_CONFIG_S_FEATURES_OK && pci_route_msix(pci, 0, 0, handler);
}

bool virtqueue_init(struct virtqueue *queue, struct virtio_device *device, u16 index, u16 size)
{
	volatile struct virtio_pci_common_cfg *common = device->common;
	size_t part;
	char *memory;

	common->queue_select = index;
	size = min(size, common->queue_size);
	part = ALIGN(size * sizeof(struct virtq_desc) + 8, CACHE_LINE);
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
	device->common->status |= VIRTIO_CONFIG_S_DRIVER_OK;
}

void virtqueue_add(struct virtqueue *queue, u16 number, const void *buffer, u32 size,
		   bool device_writes)
{
	queue->descriptors[number] =
		(struct virtq_desc){ virt_to_phys(buffer), size,
				     device_writes ? VRING_DESC_F_WRITE : 0, 0 };
	queue->available->ring[queue->next_available++ & (queue->size - 1)] = number;
	barrier();
	queue->available->next = queue->next_available;
}

void virtqueue_kick(struct virtqueue *queue)
{
	smp_mb();
	if (!(queue->used->flags & VRING_F_NO_NOTIFY))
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
	queue->available->flags = on ? 0 : VRING_F_NO_NOTIFY;
	smp_mb();
}
