#include <string.h>

#include "guest.h"
#include "support.h"

#define PAGE_PRESENT 1
#define PAGE_IS_HUGE 0x80
#define PAGE_ADDRESS 0x000ffffffffff000ULL
/* QEMU's `pc` puts what does not fit below this hole at 4 GiB, and then starts the hole at 3. */
#define PCI_HOLE 0xe0000000ULL
#define LARGE_PCI_HOLE 0xc0000000ULL
#define HIGH_RAM (1ULL << 32)

struct exact_layout layout;

static u8 *ram;
static u64 ram_bytes, low_bytes;

void guest_init(u8 *code, u64 address, u64 layout_address, u64 ram_size)
{
	u8 *found = code + (s64)(layout_address - address);

	memcpy(&layout, found, sizeof(layout));
	if (strcmp(layout.magic, EXACT_MAGIC) || layout.version != EXACT_ABI_VERSION)
		die("the kernel is of another version than the plugin; run `make`");
	ram = found - (layout.address - layout.kernel_map);
	ram_bytes = ram_size;
	low_bytes = ram_size >= PCI_HOLE ? LARGE_PCI_HOLE : ram_size;
}

static void *physical(u64 address, size_t size)
{
	u64 offset = address >= HIGH_RAM ? address - HIGH_RAM + low_bytes : address;

	if (size > ram_bytes || offset > ram_bytes - size)
		die("the kernel's memory is damaged: %#llx is not in RAM", address);
	return ram + offset;
}

/* Gives 0 if nothing is mapped. */
static u64 walk_page_tables(u64 root_at, u64 address)
{
	const u64 *table = guest_at(guest(u64, root_at), PAGE_SIZE);

	for (int shift = 39;; shift -= 9) {
		u64 entry = table[address >> shift & 511];

		if (!(entry & PAGE_PRESENT))
			return 0;
		if (shift == 12 || entry & PAGE_IS_HUGE)
			return (entry & PAGE_ADDRESS) + (address & ((1ULL << shift) - 1));
		table = physical(entry & PAGE_ADDRESS, PAGE_SIZE);
	}
}

void *guest_at(u64 address, size_t size)
{
	u64 found;

	if (address >= layout.kernel_map)
		return physical(address - layout.kernel_map, size);
	if (address - layout.direct_map < layout.direct_map_size)
		return physical(address - layout.direct_map, size);
	found = walk_page_tables(layout.page_tables, address);
	if (!found)
		die("the kernel's memory is damaged: %#llx is not mapped", address);
	return physical(found, size);
}

u64 guest_user_frame(u64 mm, u64 address)
{
	return walk_page_tables(mm, address) & PAGE_ADDRESS;
}

u64 guest_per_cpu(u64 variable, int cpu)
{
	return variable + guest(u64, layout.per_cpu_offset + cpu * sizeof(u64));
}

char *guest_string(u64 address, size_t limit)
{
	size_t length = 0;
	char *text;

	while (length < limit && guest(char, address + length))
		length++;
	text = allocate(length + 1);
	for (size_t i = 0; i < length; i++) {
		u8 byte = guest(u8, address + i);

		text[i] = byte < ' ' || byte == 0x7f ? '?' : byte;
	}
	return text;
}
