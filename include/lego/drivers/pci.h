/* PCI devices, as the firmware has set them up. */
#ifndef LEGO_DRIVERS_PCI_H
#define LEGO_DRIVERS_PCI_H

#include <asm/traps.h>

#define PCI_CAP_ID_VNDR 0x09
#define PCI_STD_NUM_BARS 6
#define PCI_VENDOR_ID_REDHAT_QUMRANET 0x1af4 /* virtio and ivshmem */

struct pci_device {
	u32 address; /* bus, device and function, as the configuration port takes them */
	u16 vendor, id;
	struct pci_bar {
		u64 start, size;
	} bars[PCI_STD_NUM_BARS];
};

/*
 * Call it while one CPU runs. Sizing a BAR changes the machine's memory map, and QEMU 7.2 can crash
 * if another CPU touches a device meanwhile.
 */
void pci_scan(void);
void pci_print_devices(void);

/* The nth match, from 0, with memory decoding and bus mastering on; or NULL. */
const struct pci_device *pci_enable_nth(u16 vendor, u16 id, int nth);

static inline const struct pci_device *pci_enable(u16 vendor, u16 id)
{
	return pci_enable_nth(vendor, id, 0);
}

u32 pci_read(const struct pci_device *device, u8 offset);
void pci_write(const struct pci_device *device, u8 offset, u32 value);

/* The offset of the next capability with this id, after the one at `after` (0: the first); or 0. */
u8 pci_find_capability(const struct pci_device *device, u8 id, u8 after);

/* Maps a memory BAR, and gives its size if asked. NULL if it is absent or not assigned. */
void *pci_map_bar(const struct pci_device *device, int bar, u64 *size);

/* Sends an MSI-X entry to the handler, on the given CPU. False if the device lacks that entry. */
bool pci_route_msix(const struct pci_device *device, u32 entry, int cpu, irq_handler_t *handler);

#endif
