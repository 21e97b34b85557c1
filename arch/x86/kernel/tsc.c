/* Measures the rates of the TSC and the APIC timer, and checks that the CPUs' TSCs agree. */
#include <asm/acpi.h>
#include <asm/apic.h>
#include <asm/pgtable.h>
#include <asm/setup.h>
#include <lego/clock.h>
#include <lego/panic.h>
#include <lego/smp.h>

#define PM_TIMER_HZ 3579545
#define FEMTOSECONDS 1000000000000000ULL
#define CALIBRATION_MS 40
#define CALIBRATION_LIMIT_TICKS (1ULL << 35)
#define CHECK_ROUNDS 8

struct reference {
	u32 (*read)(void);
	u32 mask;
	u64 hz;
};

struct reading {
	u64 tsc;
	u32 count;
};

static volatile u32 *hpet;

static u32 read_hpet(void)
{
	return hpet[0xf0 / 4];
}

static u32 read_pm_timer(void)
{
	return inl(acpi.pm_timer_port);
}

static struct reference find_reference(void)
{
	if (acpi.hpet_address) {
		hpet = map_physical(acpi.hpet_address, PAGE_SIZE);
		hpet[0x10 / 4] |= 1;
		clock_info.reference = "hpet";
		return (struct reference){ read_hpet, U32_MAX, scale(FEMTOSECONDS, 1, hpet[1]) };
	}
	if (!acpi.pm_timer_port)
		panic("there is no HPET and no ACPI timer to calibrate the TSC against");
	clock_info.reference = "acpi_pm";
	return (struct reference){ read_pm_timer, 0xffffff, PM_TIMER_HZ };
}

/* A host can stop us anywhere, so keep the try whose two TSC reads lie closest. */
static struct reading read_with_tsc(u32 (*read)(void))
{
	struct reading best = { 0 };
	u64 narrowest = U64_MAX;

	for (int try = 0; try < 32; try++) {
		u64 before = rdtsc();
		u32 count = read();
		u64 width = rdtsc() - before;

		if (width < narrowest) {
			narrowest = width;
			best = (struct reading){ before + width / 2, count };
		}
	}
	return best;
}

static void calibrate(void)
{
	struct reference reference = find_reference();
	struct reading start, end, apic_start, apic_end;

	apic_timer_start(U32_MAX);
	apic_start = read_with_tsc(apic_timer_remaining);
	start = read_with_tsc(reference.read);
	while (((reference.read() - start.count) & reference.mask) <
	       reference.hz * CALIBRATION_MS / 1000)
		if (rdtsc() - start.tsc > CALIBRATION_LIMIT_TICKS)
			panic("the %s timer does not run", clock_info.reference);
	end = read_with_tsc(reference.read);
	apic_end = read_with_tsc(apic_timer_remaining);
	apic_timer_start(0);

	clock_info.khz = scale(end.tsc - start.tsc, reference.hz,
			       1000ULL * ((end.count - start.count) & reference.mask));
	clock_info.timer_khz = scale(apic_start.count - apic_end.count, clock_info.khz,
				     apic_end.tsc - apic_start.tsc);
	if (!clock_info.khz || !clock_info.timer_khz)
		panic("the TSC or the APIC timer does not run");
}

void tsc_init(void)
{
	if (clock_counts_instructions()) {
		/* With -icount shift=0, both advance by one for each instruction. */
		clock_info.khz = clock_info.timer_khz = NSEC_PER_MSEC;
	} else {
		calibrate();
	}
	clock_info.boot_ticks = rdtsc();
}

static void read_tsc_in_order(void *result)
{
	asm volatile("mfence; lfence" ::: "memory");
	*(u64 *)result = rdtsc();
	asm volatile("lfence" ::: "memory");
}

/* Another CPU's reading, taken between two of ours, must lie between them. */
void tsc_check_cpus(void)
{
	int cpu;

	for_each_cpu(cpu, other_cpus()) {
		for (int round = 0; round < CHECK_ROUNDS; round++) {
			u64 before, remote, after;
			s64 skew;

			read_tsc_in_order(&before);
			on_each_cpu_mask(cpu_bit(cpu), read_tsc_in_order, &remote);
			read_tsc_in_order(&after);
			skew = max((s64)(before - remote), (s64)(remote - after));
			clock_info.skew_ticks = max(clock_info.skew_ticks, skew);
		}
	}
}
