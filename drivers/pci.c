#include <asm/apic.h>
#include <asm/pgtable.h>
#include <lego/drivers/pci.h>
#include <lego/printk.h>
#include <lego/spinlock.h>

#define PCI_CONFIG_ADDRESS 0xcf8
#define PCI_CONFIG_DATA 0xcfc
#define MAX_DEVICES 256
#define MAX_CAPABILITIES 48

enum {
	PCI_VENDOR_ID = 0,
	PCI_COMMAND = 4,
	PCI_CLASS_REVISION = 8,
	PCI_HEADER_DWORD = 0xc,
	PCI_BASE_ADDRESS_0 = 0x10,
	PCI_PRIMARY_BUS = 0x18,
	PCI_CAPABILITY_LIST = 0x34
};

#define PCI_COMMAND_MEMORY 0x002
#define PCI_COMMAND_MASTER 0x004
#define PCI_COMMAND_INTX_DISABLE 0x400
#define STATUS_HAS_CAPABILITIES (1 << 20)
#define HEADER_MULTIFUNCTION (1 << 23)
#define PCI_CLASS_BRIDGE_PCI 0x0604
#define BAR_IO 1
#define BAR_64_BIT 4
#define PCI_CAP_ID_MSIX 0x11
#define MSIX_ENABLE (1U << 31)
#define MSI_ADDRESS 0xfee00000

static DEFINE_SPINLOCK(pci_lock);
static struct pci_device devices[MAX_DEVICES];
static int nr_devices;

static u32 access(const struct pci_device *device, u8 offset, const u32 *new_value)
{
	unsigned long flags;
	u32 value = 0;

	spin_lock_irqsave(&pci_lock, flags);
	outl(1U << 31 | device->address | (offset & ~3), PCI_CONFIG_ADDRESS);
	if (new_value)
		outl(*new_value, PCI_CONFIG_DATA);
	else
		value = inl(PCI_CONFIG_DATA);
	spin_unlock_irqrestore(&pci_lock, flags);
	return value;
}

u32 pci_read(const struct pci_device *device, u8 offset)
{
	return access(device, offset, NULL);
}

void pci_write(const struct pci_device *device, u8 offset, u32 value)
{
	access(device, offset, &value);
}

/* The bits of a BAR that can be set tell its size. */
static u32 writable_bits(const struct pci_device *device, u8 offset)
{
	u32 saved = pci_read(device, offset), bits;

	pci_write(device, offset, U32_MAX);
	bits = pci_read(device, offset);
	pci_write(device, offset, saved);
	return bits;
}

static void size_bars(struct pci_device *device)
{
	u16 command = pci_read(device, PCI_COMMAND);

	pci_write(device, PCI_COMMAND, command & ~PCI_COMMAND_MEMORY);
	for (int bar = 0; bar < PCI_STD_NUM_BARS; bar++) {
		struct pci_bar *found = &device->bars[bar];
		u8 offset = PCI_BASE_ADDRESS_0 + 4 * bar;
		u64 address = pci_read(device, offset), mask;

		if (address & BAR_IO)
			continue;
		mask = writable_bits(device, offset) & ~0xfU;
		if (address & BAR_64_BIT) {
			address |= (u64)pci_read(device, offset + 4) << 32;
			mask |= (u64)writable_bits(device, offset + 4) << 32;
			bar++;
		}
		*found = (struct pci_bar){ address & mask, mask & -mask };
	}
	pci_write(device, PCI_COMMAND, command);
}

static void scan_bus(u32 bus)
{
	for (u32 function = 0; function < 256 && nr_devices < MAX_DEVICES; function++) {
		struct pci_device device = { .address = bus << 16 | function << 8 };
		u32 id = pci_read(&device, PCI_VENDOR_ID),
		    behind = pci_read(&device, PCI_PRIMARY_BUS) >> 8 & 0xff;
		bool present = id != U32_MAX;

		if (function % 8 == 0 &&
		    !(present && pci_read(&device, PCI_HEADER_DWORD) & HEADER_MULTIFUNCTION))
			function += 7;
		if (!present)
			continue;
		device.vendor = id;
		device.id = id >> 16;
		/* All that have a driver here. Others may not like to be switched off. */
		if (device.vendor == PCI_VENDOR_ID_REDHAT_QUMRANET)
			size_bars(&device);
		devices[nr_devices++] = device;
		if (pci_read(&device, PCI_CLASS_REVISION) >> 16 == PCI_CLASS_BRIDGE_PCI &&
		    behind > bus)
			scan_bus(behind);
	}
}

void pci_scan(void)
{
	scan_bus(0);
}

void pci_print_devices(void)
{
	for (const struct pci_device *each = devices; each < devices + nr_devices; each++)
		pr_debug("pci: %02x:%02x.%x is %04x:%04x\n", each->address >> 16,
			 each->address >> 11 & 31, each->address >> 8 & 7, each->vendor, each->id);
}

const struct pci_device *pci_enable_nth(u16 vendor, u16 id, int nth)
{
	for (const struct pci_device *device = devices; device < devices + nr_devices; device++) {
		if (device->vendor != vendor || device->id != id || nth--)
			continue;
		pci_write(device, PCI_COMMAND,
			  (u16)pci_read(device, PCI_COMMAND) | PCI_COMMAND_MEMORY |
				  PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE);
		return device;
	}
	return NULL;
}

u8 pci_find_capability(const struct pci_device *device, u8 id, u8 after)
{
	u8 at = after ? pci_read(device, after) >> 8 : pci_read(device, PCI_CAPABILITY_LIST);

	if (!(pci_read(device, PCI_COMMAND) & STATUS_HAS_CAPABILITIES))
		return 0;
	for (int seen = 0; at && seen < MAX_CAPABILITIES; seen++, at = pci_read(device, at) >> 8)
		if ((u8)pci_read(device, at) == id)
			return at;
	return 0;
}

void *pci_map_bar(const struct pci_device *device, int bar, u64 *size)
{
	if (bar >= PCI_STD_NUM_BARS || !device->bars[bar].start)
		return NULL;
	if (size)
		*size = device->bars[bar].size;
	return map_physical(device->bars[bar].start, device->bars[bar].size);
}

bool pci_route_msix(const struct pci_device *device, u32 entry, int cpu, irq_handler_t *handler)
{
	u8 capability = pci_find_capability(device, PCI_CAP_ID_MSIX, 0);
	u32 control = pci_read(device, capability), place = pci_read(device, capability + 4);
	volatile u32 *message;
	char *bar;

	if (!capability || entry > (control >> 16 & 0x7ff) || cpu_apic_id[cpu] > LAST_XAPIC_ID)
		return false;
	bar = pci_map_bar(device, place & 7, NULL);
	if (!bar)
		return false;
	message = (volatile u32 *)(bar + (place & ~7)) + 4 * entry;
	message[0] = MSI_ADDRESS | cpu_apic_id[cpu] << 12;
	message[1] = 0;
	message[2] = irq_allocate(handler);
	message[3] = 0;
	pci_write(device, capability, control | MSIX_ENABLE);
	return true;
}
