/* Tells the log what the boot found, and what this machine lacks. */
#include <asm/acpi.h>
#include <asm/apic.h>
#include <asm/calibrate.h>
#include <asm/setup.h>
#include <lego/clock.h>
#include <lego/node.h>
#include <lego/printk.h>
#include <lego/smp.h>
#include <lib/format.h>
#include <lib/string.h>

#define CPUID_POWER 0x80000007
#define TSC_IS_INVARIANT (1 << 8)
#define FOUR_GIB (4ULL << 30)

static void describe_cpus(void)
{
	char ids[CONFIG_NR_CPUS * sizeof(" 4294967295")] = "";
	int cpu;

	for_each_cpu(cpu, online_cpus)
		format_append(ids, sizeof(ids), " %u", cpu_apic_id[cpu]);
	pr_info("x86: %s, ids%s\n", apic_is_x2apic() ? "x2APIC" : "xAPIC", ids);
}

static void describe_memory(void)
{
	const struct memory_map *ram = &boot_info.ram;

	pr_info("x86: %llu MiB of RAM, %llu MiB of it above 4 GiB\n",
		memory_map_bytes(ram, 0, U64_MAX) >> 20,
		memory_map_bytes(ram, FOUR_GIB, U64_MAX) >> 20);
	for_each_memory_range(range, ram)
		pr_debug("x86: RAM at %#llx-%#llx\n", range->start, range->end - 1);
	if (ram->dropped)
		pr_warn("x86: %llu KiB of RAM are not used: the map has more than %d ranges\n",
			ram->dropped >> 10, MAX_MEMORY_RANGES);
}

void machine_describe(void)
{
	if (boot_info.loader != LOADER_PVH)
		pr_info("x86: Started by Multiboot2 under %s\n",
			boot_info.loader == LOADER_MULTIBOOT_UEFI ? "UEFI" : "BIOS");
	describe_cpus();
	describe_memory();
	if (!acpi.nr_cpus)
		pr_warn("x86: The firmware has no ACPI table of CPUs, so only this one runs\n");
	if (acpi.bad_checksums)
		pr_warn("x86: %d ACPI tables have a wrong checksum, and are used all the same\n",
			acpi.bad_checksums);
	if (clock_info.reference && !strcmp(clock_info.reference, NOMINAL_SOURCE))
		pr_warn("x86: No timer could measure the TSC: times rest on the CPU's nominal speed\n");
	/* Hypervisors hide the flag, so that a guest can migrate. */
	if (!under_hypervisor() && !(cpuid_or_zeros(CPUID_POWER).edx & TSC_IS_INVARIANT))
		pr_warn("x86: The TSC is not invariant: times are wrong if the CPU changes speed or sleeps\n");
}
