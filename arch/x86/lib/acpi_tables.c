#include <asm/acpi_tables.h>
#include <lib/string.h>
#include <lib/unaligned.h>

#define HEADER_SIZE 36
#define LARGEST_TABLE (16 << 20)
#define CPU_ENABLED 1
#define POLARITY_LOW 3
#define HARDWARE_REDUCED (1 << 20)

enum {
	MADT_CPU = 0,
	MADT_IOAPIC = 1,
	MADT_OVERRIDE = 2,
	MADT_X2APIC_CPU = 9,
	MADT_ENTRIES_AT = 44
};

/* Offsets. An X_ field is the later, 64-bit form. */
enum {
	FADT_DSDT = 40,
	FADT_SMI_PORT = 48,
	FADT_ENABLE_ACPI = 52,
	FADT_PM1_CONTROL = 64,
	FADT_PM_TIMER = 76,
	FADT_FLAGS = 112,
	FADT_X_DSDT = 140,
	FADT_X_PM1_CONTROL = 172,
	FADT_X_PM_TIMER = 208,
	FADT_SLEEP_CONTROL = 244,
	FADT_SIZE = 256
};

enum {
	SPACE_MEMORY,
	SPACE_PORTS,
	GENERIC_ADDRESS_SIZE = 12,
	HPET_ADDRESS_AT = 40
};

enum {
	AML_ZERO = 0,
	AML_ONE = 1,
	AML_NAME = 0x08,
	AML_BYTE = 0x0a,
	AML_WORD = 0x0b,
	AML_DWORD = 0x0c
};

typedef void *map_function(u64 address, u64 size);

static bool sums_to_zero(const u8 *bytes, u32 size)
{
	u8 sum = 0;

	while (size--)
		sum += *bytes++;
	return !sum;
}

bool acpi_is_rsdp(const u8 *bytes)
{
	return !memcmp(bytes, "RSD PTR ", 8) && sums_to_zero(bytes, 20);
}

static u32 table_size(const u8 *table)
{
	return FIELD(u32, table, 4);
}

static bool is_table(const u8 *table, const char *signature)
{
	return table && !memcmp(table, signature, 4);
}

static const u8 *map_table(map_function *map, u64 address)
{
	u32 size = address ? table_size(map(address, HEADER_SIZE)) : 0;

	return size >= HEADER_SIZE && size <= LARGEST_TABLE ? map(address, size) : NULL;
}

static void add_cpu(struct acpi_info *info, u32 apic_id, u32 flags, u32 placeholder_id)
{
	if (!(flags & CPU_ENABLED) || apic_id == placeholder_id || info->nr_cpus == ACPI_MAX_CPUS)
		return;
	for (int cpu = 0; cpu < info->nr_cpus; cpu++)
		if (info->apic_ids[cpu] == apic_id)
			return;
	info->apic_ids[info->nr_cpus++] = apic_id;
}

static void override_irq(struct acpi_info *info, u8 irq, u32 line, u16 flags)
{
	if (line < NR_ISA_IRQS && info->isa[line].line == line)
		info->isa[line].line = ISA_IRQ_ABSENT;
	info->isa[irq].line = line;
	info->isa[irq].active_low = (flags & 3) == POLARITY_LOW;
}

static void read_madt(struct acpi_info *info, const u8 *madt)
{
	for (u32 at = MADT_ENTRIES_AT; at + 2 <= table_size(madt); at += madt[at + 1]) {
		const u8 *entry = madt + at;
		u8 kind = entry[0], size = entry[1];

		if (size < 2 || at + size > table_size(madt))
			return;
		if (kind == MADT_CPU && size >= 8) {
			add_cpu(info, entry[3], FIELD(u32, entry, 4), 0xff);
		} else if (kind == MADT_X2APIC_CPU && size >= 12) {
			add_cpu(info, FIELD(u32, entry, 4), FIELD(u32, entry, 8), U32_MAX);
		} else if (kind == MADT_IOAPIC && size >= 12 && info->nr_ioapics < MAX_IOAPICS) {
			info->ioapics[info->nr_ioapics].address = FIELD(u32, entry, 4);
			info->ioapics[info->nr_ioapics++].first_line = FIELD(u32, entry, 8);
		} else if (kind == MADT_OVERRIDE && size >= 10 && entry[3] < NR_ISA_IRQS) {
			override_irq(info, entry[3], FIELD(u32, entry, 4), FIELD(u16, entry, 8));
		}
	}
}

/* The length of the AML integer at `code`, or 0 if it is something else. */
static int read_aml_byte(const u8 *code, u8 *value)
{
	*value = code[0] <= AML_ONE ? code[0] : code[1];
	switch (code[0]) {
	case AML_ZERO:
	case AML_ONE:
		return 1;
	case AML_BYTE:
		return 2;
	case AML_WORD:
		return 3;
	case AML_DWORD:
		return 5;
	}
	return 0;
}

/* Finds Name(_S5_, Package { a, b, ... }) by its bytes, which spares us an AML interpreter. */
static void find_s5(struct acpi_info *info, const u8 *table)
{
	for (u32 at = HEADER_SIZE; !info->has_off_state && at + 8 <= table_size(table); at++) {
		u8 package[16] = { 0 };
		const u8 *first;
		int length;

		if (table[at] != '_' || memcmp(table + at, "_S5_\x12", 5) ||
		    table[at - 1 - (table[at - 1] == '\\')] != AML_NAME)
			continue;
		memcpy(package, table + at + 5, min(table_size(table) - at - 5, 16U));
		first = package + 2 + (package[0] >> 6);
		length = read_aml_byte(first, &info->off_type[0]);
		info->has_off_state = length && read_aml_byte(first + length, &info->off_type[1]);
	}
}

static struct acpi_register read_register(const u8 *generic_address, u32 otherwise_port)
{
	u64 address = FIELD(u64, generic_address, 4);

	if (address && generic_address[0] <= SPACE_PORTS)
		return (struct acpi_register){ address, generic_address[0] == SPACE_MEMORY };
	return (struct acpi_register){ otherwise_port, false };
}

static void read_fadt(struct acpi_info *info, const u8 *table, map_function *map)
{
	/* Older revisions are shorter, and what they lack reads as absent. */
	u8 fadt[FADT_SIZE] = { 0 };
	const u8 *dsdt;

	memcpy(fadt, table, min(table_size(table), (u32)sizeof(fadt)));
	dsdt = map_table(map, FIELD(u64, fadt, FADT_X_DSDT) ?: FIELD(u32, fadt, FADT_DSDT));
	if (is_table(dsdt, "DSDT"))
		find_s5(info, dsdt);
	if (FIELD(u32, fadt, FADT_FLAGS) & HARDWARE_REDUCED) {
		info->sleep_control = read_register(fadt + FADT_SLEEP_CONTROL, 0);
		return;
	}
	info->smi_port = FIELD(u32, fadt, FADT_SMI_PORT);
	info->smi_enable_acpi = fadt[FADT_ENABLE_ACPI];
	info->pm_timer = read_register(fadt + FADT_X_PM_TIMER, FIELD(u32, fadt, FADT_PM_TIMER));
	for (int i = 0; i < 2; i++)
		info->pm1_control[i] =
			read_register(fadt + FADT_X_PM1_CONTROL + i * GENERIC_ADDRESS_SIZE,
				      FIELD(u32, fadt, FADT_PM1_CONTROL + 4 * i));
}

static void read_table(struct acpi_info *info, const u8 *table, map_function *map)
{
	if (is_table(table, "APIC") && !info->nr_cpus)
		read_madt(info, table);
	else if (is_table(table, "FACP"))
		read_fadt(info, table, map);
	else if (is_table(table, "HPET") && !info->hpet_address &&
		 table_size(table) >= HPET_ADDRESS_AT + GENERIC_ADDRESS_SIZE)
		info->hpet_address = FIELD(u64, table, HPET_ADDRESS_AT + 4);
	else {
		if (is_table(table, "SSDT"))
			find_s5(info, table);
		return;
	}
	info->bad_checksums += !sums_to_zero(table, table_size(table));
}

void acpi_read_tables(struct acpi_info *info, const u8 *rsdp, map_function *map)
{
	const u8 *root;
	u32 width = 8;

	memset(info, 0, sizeof(*info));
	for (int irq = 0; irq < NR_ISA_IRQS; irq++)
		info->isa[irq].line = irq;
	if (!rsdp)
		return;
	root = rsdp[15] >= 2 ? map_table(map, FIELD(u64, rsdp, 24)) : NULL;
	if (!is_table(root, "XSDT")) {
		root = map_table(map, FIELD(u32, rsdp, 16));
		width = 4;
		if (!is_table(root, "RSDT"))
			return;
	}
	for (u32 at = HEADER_SIZE; at + width <= table_size(root); at += width) {
		u64 address = width == 8 ? FIELD(u64, root, at) : FIELD(u32, root, at);

		read_table(info, map_table(map, address), map);
	}
}
