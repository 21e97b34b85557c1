/* Copies what the boot loader left in memory, before anything overwrites it. */
#include <asm/pgtable.h>
#include <asm/setup.h>
#include <lego/panic.h>
#include <lib/format.h>
#include <lib/string.h>
#include <lib/unaligned.h>

struct pvh_start_info {
	u32 magic, version, flags, nr_modules;
	u64 modules, command_line, rsdp, memory_map;
	u32 nr_ranges;
};

struct pvh_module {
	u64 address, size;
};

/* Multiboot2's tags. Each has a u32 type and a u32 size before its body. */
enum {
	TAG_END = 0,
	TAG_COMMAND_LINE = 1,
	TAG_MODULE = 3,
	TAG_MEMORY_MAP = 6,
	TAG_EFI_SYSTEM_TABLE = 12,
	TAG_RSDP_OLD = 14,
	TAG_RSDP_NEW = 15,
	TAG_HEADER_SIZE = 8
};

struct boot_info boot_info;

static void set_command_line(const char *text)
{
	boot_info.command_line_cut =
		format(boot_info.command_line, COMMAND_LINE_SIZE, "%s", text) >= COMMAND_LINE_SIZE;
}

static void read_pvh(const struct pvh_start_info *info)
{
	const struct pvh_module *module = phys_to_virt(info->modules);

	if (info->command_line)
		set_command_line(phys_to_virt(info->command_line));
	if (info->rsdp && info->rsdp + RSDP_SIZE <= BOOT_MAPPED)
		memcpy(boot_info.rsdp, phys_to_virt(info->rsdp), RSDP_SIZE);
	if (info->nr_modules) {
		boot_info.initrd_start = module->address;
		boot_info.initrd_size = module->size;
	}
	if (info->version >= 1)
		memory_map_read(&boot_info.ram, phys_to_virt(info->memory_map), info->nr_ranges,
				FIRMWARE_RANGE_SIZE);
}

/* GRUB quotes as sh does, except that it writes \' for ' inside "..." too. */
static void fix_grub_quoting(char *line)
{
	const char *in = line;
	bool quoted = false;

	while (*in) {
		quoted ^= *in == '"';
		if (in[0] == '\\' && in[1] == '\'' && quoted)
			in++;
		else if (in[0] == '\\' && in[1])
			*line++ = *in++;
		*line++ = *in++;
	}
	*line = 0;
}

static void read_tag(u32 type, const u8 *body, u32 size)
{
	if (type == TAG_COMMAND_LINE) {
		set_command_line((const char *)body);
		fix_grub_quoting(boot_info.command_line);
	} else if (type == TAG_MODULE && !boot_info.initrd_size) {
		boot_info.initrd_start = FIELD(u32, body, 0);
		boot_info.initrd_size = FIELD(u32, body, 4) - boot_info.initrd_start;
	} else if (type == TAG_MEMORY_MAP && FIELD(u32, body, 0) >= FIRMWARE_RANGE_SIZE) {
		memory_map_read(&boot_info.ram, body + 8, (size - 8) / FIELD(u32, body, 0),
				FIELD(u32, body, 0));
	} else if (type == TAG_EFI_SYSTEM_TABLE) {
		boot_info.loader = LOADER_MULTIBOOT_UEFI;
	} else if (type == TAG_RSDP_NEW || (type == TAG_RSDP_OLD && !boot_info.rsdp[0])) {
		memcpy(boot_info.rsdp, body, min(size, (u32)RSDP_SIZE));
	}
}

static void read_multiboot(const u8 *info)
{
	boot_info.loader = LOADER_MULTIBOOT_BIOS;
	for (u32 at = 8; at + TAG_HEADER_SIZE <= FIELD(u32, info, 0);) {
		u32 type = FIELD(u32, info, at), size = FIELD(u32, info, at + 4);

		if (type == TAG_END || size < TAG_HEADER_SIZE)
			return;
		read_tag(type, info + at + TAG_HEADER_SIZE, size - TAG_HEADER_SIZE);
		at += ALIGN(size, 8);
	}
}

void boot_info_read(u32 magic, u32 address)
{
	if (magic == BOOT_MAGIC_PVH)
		read_pvh(phys_to_virt(address));
	else if (magic == BOOT_MAGIC_MULTIBOOT2)
		read_multiboot(phys_to_virt(address));
	if (!boot_info.ram.count)
		panic("the boot loader gave no memory map");
}
