/* Each table lives in an allocation of its own size, so ASan sees any read past its end. */
#include "unit.h"

#include <asm/acpi_tables.h>

#define HIGH (5ULL << 32)
#define BYTES(...) (const u8[]){ __VA_ARGS__ }, sizeof((const u8[]){ __VA_ARGS__ })
#define LE32(x) (x) & 255, (x) >> 8 & 255, (x) >> 16 & 255, (x) >> 24 & 255
#define MADT_START LE32(0xfee00000), LE32(1)
#define CPU(id, flags) 0, 8, 0, id, LE32(flags)
#define X2_CPU(id, flags) 9, 16, 0, 0, LE32(id), LE32(flags), LE32(0)
#define OVERRIDE(irq, line, flags) 2, 10, 0, irq, LE32(line), flags, 0
#define NAME_S5 0x08, '_', 'S', '5', '_', 0x12

static struct {
	u8 *bytes;
	u32 size;
} tables[8];
static int nr_tables;
static u8 rsdp[RSDP_SIZE];
static struct acpi_info info;

/* Table N is at N + 1, and again at that above HIGH. Anywhere else the bus floats. */
static void *map(u64 address, u64 size)
{
	static u8 floating[36];
	u64 index = (address >= HIGH ? address - HIGH : address) - 1;

	if (index >= (u64)nr_tables)
		return memset(floating, 0xff, sizeof(floating));
	assert_true(size <= tables[index].size);
	return tables[index].bytes;
}

static u32 add_table(const char *signature, const void *body, size_t body_size)
{
	u32 size = 36 + body_size;
	u8 *table = calloc(size, 1), sum = 0;

	memcpy(table, signature, 4);
	memcpy(table + 4, &size, 4);
	memcpy(table + 36, body, body_size);
	for (u32 i = 0; i < size; i++)
		sum += table[i];
	table[9] = -sum;
	tables[nr_tables].bytes = table;
	tables[nr_tables].size = size;
	return ++nr_tables;
}

/* Lists every table so far, and a null entry, in an XSDT above 4 GiB or in an RSDT. */
static void read_tables(bool wide)
{
	u64 wide_list[8] = { 0 }, root;
	u32 list[8] = { 0 };

	for (int i = 1; i <= nr_tables; i++)
		wide_list[i] = HIGH + (list[i] = i);
	root = wide ? HIGH + add_table("XSDT", wide_list, sizeof(wide_list)) :
		      add_table("RSDT", list, sizeof(list));
	/* Without an XSDT, the pointer to it leads nowhere. */
	memset(rsdp, 0x77, sizeof(rsdp));
	memcpy(rsdp + (wide ? 24 : 16), &root, wide ? 8 : 4);
	acpi_read_tables(&info, rsdp, map);
	while (nr_tables)
		free(tables[--nr_tables].bytes);
}

static void add_fadt(const u8 *fadt, size_t size)
{
	add_table("FACP", fadt + 36, size - 36);
}

static void put(u8 *table, int offset, u64 value, int size)
{
	memcpy(table + offset, &value, size);
}

static void only_enabled_cpus_count_and_each_once(void **state)
{
	static const u32 expected[] = { 4, 0, 300, 70000 };

	for (int wide = 0; wide < 2; wide++) {
		add_table("APIC", BYTES(MADT_START, CPU(4, 1), CPU(2, 0), CPU(3, 2), CPU(255, 1),
					CPU(0, 1), 0x7f, 3, 0, X2_CPU(4, 1), X2_CPU(300, 1),
					X2_CPU(301, 0), X2_CPU(U32_MAX, 1), X2_CPU(70000, 1)));
		read_tables(wide);
		assert_int_equal(info.nr_cpus, ARRAY_SIZE(expected));
		assert_memory_equal(info.apic_ids, expected, sizeof(expected));
		assert_int_equal(info.bad_checksums, 0);
	}
}

static void an_override_moves_its_interrupt_and_displaces_another(void **state)
{
	add_table("APIC",
		  BYTES(MADT_START, OVERRIDE(0, 2, 0), OVERRIDE(4, 20, 3), OVERRIDE(9, 9, 13),
			OVERRIDE(5, 6, 0), OVERRIDE(6, 5, 0), OVERRIDE(200, 3, 0)));
	read_tables(true);
	assert_int_equal(info.isa[0].line, 2);
	assert_int_equal(info.isa[2].line, ISA_IRQ_ABSENT);
	assert_int_equal(info.isa[3].line, 3);
	assert_int_equal(info.isa[4].line, 20);
	assert_int_equal(info.isa[5].line, 6);
	assert_int_equal(info.isa[6].line, 5);
	assert_int_equal(info.isa[9].line, 9);
	assert_true(info.isa[4].active_low && !info.isa[9].active_low);
}

static void a_short_old_fadt_and_a_wrong_checksum(void **state)
{
	u8 fadt[116] = { 0 };

	put(fadt, 40, add_table("DSDT", BYTES(NAME_S5, 8, 4, 0x0a, 7, 0x0a, 5, 0, 0)), 4);
	put(fadt, 48, 0xb2, 4);
	put(fadt, 52, 0xa0, 1);
	put(fadt, 64, 0x404, 4);
	put(fadt, 68, 0x804, 4);
	put(fadt, 76, 0x408, 4);
	add_fadt(fadt, sizeof(fadt));
	tables[1].bytes[9]++;
	read_tables(false);
	assert_true(info.has_off_state && info.off_type[0] == 7 && info.off_type[1] == 5);
	assert_true(info.smi_port == 0xb2 && info.smi_enable_acpi == 0xa0);
	assert_true(info.pm1_control[0].address == 0x404 && info.pm1_control[1].address == 0x804);
	assert_true(info.pm_timer.address == 0x408 && !info.pm_timer.in_memory);
	assert_int_equal(info.bad_checksums, 1);
}

static void the_wide_fields_win_and_reduced_hardware_has_none(void **state)
{
	for (int reduced = 0; reduced < 2; reduced++) {
		u8 fadt[276] = { 0 };

		put(fadt, 76, 0x408, 4);
		put(fadt, 112, reduced << 20, 4);
		put(fadt, 212, HIGH + 0x1000, 8);
		put(fadt, 244, 1, 1);
		put(fadt, 248, 0x600, 8);
		add_fadt(fadt, sizeof(fadt));
		read_tables(true);
		assert_int_equal(info.pm_timer.address, reduced ? 0 : HIGH + 0x1000);
		assert_int_equal(info.pm_timer.in_memory, !reduced);
		assert_int_equal(info.sleep_control.address, reduced ? 0x600 : 0);
		assert_false(info.has_off_state);
	}
}

static int off_type_in(const u8 *code, size_t size)
{
	add_table("SSDT", code, size);
	read_tables(true);
	return info.has_off_state ? info.off_type[0] * 10 + info.off_type[1] : -1;
}

static void the_off_state_in_each_of_its_spellings(void **state)
{
	assert_int_equal(off_type_in(BYTES(NAME_S5, 4, 2, 1, 0)), 10);
	assert_int_equal(off_type_in(BYTES(NAME_S5, 0x48, 0, 2, 0x0b, 5, 0, 0x0a, 3)), 53);
	assert_int_equal(off_type_in(BYTES(8, '\\', '_', 'S', '5', '_', 0x12, 4, 2, 0, 1)), 1);
	/* Not a definition; and one whose values only an interpreter could find. */
	assert_int_equal(off_type_in(BYTES(0x70, '_', 'S', '5', '_', 0x12, 4, 2, 1, 1)), -1);
	assert_int_equal(off_type_in(BYTES(NAME_S5, 7, 2, 'S', 'L', 'P', '5', 0)), -1);
}

static void junk_is_never_read_past_its_end(void **state)
{
	static const char *const signatures[] = { "APIC", "FACP", "HPET", "SSDT", "DSDT" };
	static const u8 telling[] = { 0, 1, 2, 8, 9, 10, 12, 16, 0x12, 0xc0, 0xff };

	for (int round = 0; round < 5000; round++) {
		for (int table = 0; table < 4; table++) {
			u8 body[300];
			size_t size = random_below(1 + random_below(sizeof(body) - 6));

			for (size_t i = 0; i < size; i++)
				body[i] = random_of(telling);
			memcpy(body + random_below(size + 1), "\x08_S5_\x12", 6);
			add_table(random_of(signatures), body, size);
		}
		read_tables(round % 2);
		assert_in_range(info.nr_ioapics, 0, MAX_IOAPICS);
	}
}

UNIT_MAIN(CASE(only_enabled_cpus_count_and_each_once),
	  CASE(an_override_moves_its_interrupt_and_displaces_another),
	  CASE(a_short_old_fadt_and_a_wrong_checksum),
	  CASE(the_wide_fields_win_and_reduced_hardware_has_none),
	  CASE(the_off_state_in_each_of_its_spellings), CASE(junk_is_never_read_past_its_end))
