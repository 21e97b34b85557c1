/* Copies what the boot loader left in low memory, before anything overwrites it. */
#include <asm/pgtable.h>
#include <asm/setup.h>
#include <lego/panic.h>
#include <lib/format.h>

#define RANGE_IS_RAM 1

struct pvh_start_info {
	u32 magic, version, flags, nr_modules;
	u64 modules, command_line, rsdp, memory_map;
	u32 nr_ranges;
};

struct pvh_module {
	u64 address, size;
};

struct firmware_range {
	u64 address, size;
	u32 type, reserved;
};

struct boot_info boot_info;

static void add_range(const struct firmware_range *range)
{
	if (range->type == RANGE_IS_RAM && boot_info.nr_ranges < MAX_MEMORY_RANGES)
		boot_info.ram[boot_info.nr_ranges++] =
			(struct memory_range){ range->address, range->address + range->size };
}

static void set_command_line(const char *text)
{
	boot_info.command_line_cut =
		format(boot_info.command_line, COMMAND_LINE_SIZE, "%s", text) >= COMMAND_LINE_SIZE;
}

static void read_pvh(const struct pvh_start_info *info)
{
	const struct firmware_range *ranges = phys_to_virt(info->memory_map);
	const struct pvh_module *module = phys_to_virt(info->modules);

	if (info->command_line)
		set_command_line(phys_to_virt(info->command_line));
	boot_info.rsdp = info->rsdp;
	if (info->nr_modules) {
		boot_info.initrd_start = module->address;
		boot_info.initrd_size = module->size;
	}
	for (u32 i = 0; info->version >= 1 && i < info->nr_ranges; i++)
		add_range(&ranges[i]);
}

void boot_info_read(u32 magic, u32 address)
{
	if (magic == BOOT_MAGIC_PVH)
		read_pvh(phys_to_virt(address));
	if (!boot_info.nr_ranges)
		panic("the boot loader gave no memory map");
}
