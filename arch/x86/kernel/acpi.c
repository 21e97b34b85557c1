/* Reads the static ACPI tables: CPUs, I/O APICs, reference clocks and the power-off register. */
#include <asm/acpi.h>
#include <asm/apic.h>
#include <asm/pgtable.h>
#include <asm/setup.h>
#include <lego/panic.h>
#include <lib/string.h>

#define TABLE_HEADER_SIZE 36
#define FIELD(type, table, offset) \
	(((const struct { type value; } __packed *)((table) + (offset)))->value)

enum {
	MADT_CPU = 0,
	MADT_IOAPIC = 1,
	MADT_OVERRIDE = 2,
	MADT_X2APIC_CPU = 9
};

struct acpi_info acpi;

static bool sums_to_zero(const u8 *bytes, u32 size)
{
	u8 sum = 0;

	while (size--)
		sum += *bytes++;
	return !sum;
}

static const u8 *find_rsdp(void)
{
	if (boot_info.rsdp)
		return map_physical(boot_info.rsdp, TABLE_HEADER_SIZE);
	for (u64 address = 0x80000; address < 0x100000; address += 16) {
		const u8 *rsdp = phys_to_virt(address);

		if (!memcmp(rsdp, "RSD PTR ", 8) && sums_to_zero(rsdp, 20))
			return rsdp;
	}
	panic("the firmware has no ACPI tables");
}

static u32 table_size(const u8 *table)
{
	return FIELD(u32, table, 4);
}

static const u8 *map_table(u64 address)
{
	return map_physical(address, table_size(map_physical(address, TABLE_HEADER_SIZE)));
}

static const u8 *find_table(const u8 *rsdp, const char *signature)
{
	bool wide = rsdp[15] >= 2 && FIELD(u64, rsdp, 24);
	const u8 *root = map_table(wide ? FIELD(u64, rsdp, 24) : FIELD(u32, rsdp, 16));

	for (u32 at = TABLE_HEADER_SIZE; at < table_size(root); at += wide ? 8 : 4) {
		const u8 *table = map_table(wide ? FIELD(u64, root, at) : FIELD(u32, root, at));

		if (!memcmp(table, signature, 4) && sums_to_zero(table, table_size(table)))
			return table;
	}
	return NULL;
}

static void add_cpu(u32 apic_id, u32 flags)
{
	if (!(flags & 1))
		return;
	for (int cpu = 0; cpu < min(acpi.cpus_found, CONFIG_NR_CPUS); cpu++)
		if (cpu_apic_id[cpu] == apic_id)
			return;
	if (acpi.cpus_found < CONFIG_NR_CPUS)
		cpu_apic_id[acpi.cpus_found] = apic_id;
	acpi.cpus_found++;
}

static void read_madt(const u8 *madt)
{
	for (const u8 *entry = madt + 44; entry < madt + table_size(madt) && entry[1];
	     entry += entry[1]) {
		if (entry[0] == MADT_CPU) {
			add_cpu(entry[3], FIELD(u32, entry, 4));
		} else if (entry[0] == MADT_X2APIC_CPU) {
			add_cpu(FIELD(u32, entry, 4), FIELD(u32, entry, 8));
		} else if (entry[0] == MADT_IOAPIC && acpi.nr_ioapics < MAX_IOAPICS) {
			acpi.ioapics[acpi.nr_ioapics].address = FIELD(u32, entry, 4);
			acpi.ioapics[acpi.nr_ioapics++].first_line = FIELD(u32, entry, 8);
		} else if (entry[0] == MADT_OVERRIDE && entry[3] < NR_ISA_IRQS) {
			acpi.isa[entry[3]].line = FIELD(u32, entry, 4);
			acpi.isa[entry[3]].flags = FIELD(u16, entry, 8);
		}
	}
}

/* Finds Name(_S5_, Package { type, ... }) by its bytes, which spares us an AML interpreter. */
static int find_sleep_type_off(const u8 *dsdt)
{
	for (u32 at = TABLE_HEADER_SIZE; at + 12 < table_size(dsdt); at++) {
		const u8 *first;

		if (dsdt[at] != '_' || memcmp(dsdt + at, "_S5_\x12", 5))
			continue;
		first = dsdt + at + 7 + (dsdt[at + 5] >> 6);
		return first[0] == 0x0a ? first[1] : first[0];
	}
	return 0;
}

void acpi_init(void)
{
	const u8 *rsdp = find_rsdp();
	const u8 *madt = find_table(rsdp, "APIC");
	const u8 *fadt = find_table(rsdp, "FACP");
	const u8 *hpet = find_table(rsdp, "HPET");

	if (!madt)
		panic("the firmware has no ACPI table of CPUs (MADT)");
	for (int irq = 0; irq < NR_ISA_IRQS; irq++)
		acpi.isa[irq].line = irq;
	add_cpu(apic_read_id(), 1);
	read_madt(madt);
	if (hpet)
		acpi.hpet_address = FIELD(u64, hpet, 44);
	if (!fadt)
		return;
	acpi.pm1_control_port = FIELD(u32, fadt, 64);
	acpi.pm_timer_port = FIELD(u32, fadt, 76);
	if (FIELD(u32, fadt, 40))
		acpi.sleep_type_off = find_sleep_type_off(map_table(FIELD(u32, fadt, 40)));
}
