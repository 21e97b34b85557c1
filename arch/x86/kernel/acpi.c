/* Finds the ACPI tables, and reaches the registers that they name. */
#include <asm/acpi.h>
#include <asm/pgtable.h>
#include <asm/processor.h>
#include <asm/setup.h>
#include <lego/param.h>
#include <lego/printk.h>

#define EBDA_SEGMENT_AT 0x40e
#define BIOS_START 0xe0000
#define BIOS_END 0x100000

struct acpi_info acpi;

static u64 given_rsdp;

DEFINE_BOOT_PARAM(acpi_rsdp, "acpi.rsdp", &given_rsdp, 0, DIRECT_MAP_SIZE - RSDP_SIZE,
		  "the address of the ACPI root pointer, in place of the firmware's");

static const u8 *search_rsdp(u64 start, u64 end)
{
	for (u64 address = start; address < end; address += 16)
		if (acpi_is_rsdp(map_physical(address, RSDP_SIZE)))
			return phys_to_virt(address);
	return NULL;
}

static const u8 *find_rsdp(void)
{
	u64 ebda = *(const u16 *)phys_to_virt(EBDA_SEGMENT_AT) << 4;
	const u8 *given = given_rsdp ? search_rsdp(given_rsdp, given_rsdp + 1) : NULL;

	if (given)
		return given;
	if (given_rsdp)
		pr_warn("x86: acpi.rsdp=%#llx is ignored: no root pointer is there\n", given_rsdp);
	if (acpi_is_rsdp(boot_info.rsdp))
		return boot_info.rsdp;
	return search_rsdp(ebda, ebda + 1024) ?: search_rsdp(BIOS_START, BIOS_END);
}

void acpi_init(void)
{
	acpi_read_tables(&acpi, find_rsdp(), map_physical);
}

u32 acpi_read(const struct acpi_register *reg, int size)
{
	volatile void *at;

	if (!reg->in_memory)
		return size == 1 ? inb(reg->address) :
		       size == 2 ? inw(reg->address) :
				   inl(reg->address);
	at = map_physical(reg->address, size);
	return size == 1 ? *(volatile u8 *)at :
	       size == 2 ? *(volatile u16 *)at :
			   *(volatile u32 *)at;
}

void acpi_write(const struct acpi_register *reg, int size, u16 value)
{
	if (reg->in_memory && size == 1)
		*(volatile u8 *)map_physical(reg->address, size) = value;
	else if (reg->in_memory)
		*(volatile u16 *)map_physical(reg->address, size) = value;
	else if (size == 1)
		outb(value, reg->address);
	else
		outw(value, reg->address);
}
