/* Measures the rates of the TSC and the APIC timer, and checks that the CPUs' TSCs agree. */
#include <asm/acpi.h>
#include <asm/apic.h>
#include <asm/calibrate.h>
#include <asm/hpet.h>
#include <asm/pit.h>
#include <asm/setup.h>
#include <lego/clock.h>
#include <lego/param.h>
#include <lego/smp.h>

#define PM_TIMER_HZ 3579545
#define PM_TIMER_MASK 0xffffff
#define CPUID_CRYSTAL 0x15
#define CPUID_SPEEDS 0x16
#define APIC_SPAN_MS 20
#define MAX_APIC_SPANS 5
#define CHECK_ROUNDS 8

static u64 given_khz;

DEFINE_BOOT_PARAM(tsc_khz, "tsc.khz", &given_khz, 0, 20000000,
		  "the TSC's rate in kHz; 0 to measure it");

static u64 read_tsc(void)
{
	return clock_ticks_in_order();
}

static u32 read_hpet(void)
{
	return hpet->counter_low;
}

static u32 read_pm_timer(void)
{
	return acpi_read(&acpi.pm_timer, 4);
}

static u64 measure_tsc(void)
{
	struct cpuid crystal = cpuid_or_zeros(CPUID_CRYSTAL);
	struct clock_sources sources = {
		.read_tsc = read_tsc,
		.hpet = { "hpet", read_hpet, U32_MAX, hpet_hz },
		.pm_timer = { "acpi_pm", read_pm_timer, PM_TIMER_MASK,
			      acpi.pm_timer.address ? PM_TIMER_HZ : 0 },
		.pit = { "pit", pit_read, PIT_MAX_COUNT, PIT_HZ },
		.crystal_hz = crystal.ecx,
		.ratio_numerator = crystal.ebx,
		.ratio_denominator = crystal.eax,
		.base_mhz = cpuid_or_zeros(CPUID_SPEEDS).eax & 0xffff,
	};

	return find_tsc_rate(&sources, &clock_info.reference);
}

static struct counter_reading start_apic_span(void)
{
	apic_timer_start(U32_MAX);
	return read_with_tsc(apic_timer_remaining, read_tsc);
}

/* 0 if the timer does not run, or has run out. */
static u64 end_apic_span(struct counter_reading start)
{
	struct counter_reading end;

	while (!clock_passed(start.tsc + APIC_SPAN_MS * clock_info.khz))
		barrier();
	end = read_with_tsc(apic_timer_remaining, read_tsc);
	apic_timer_start(0);
	return end.count ? scale(start.count - end.count, clock_info.khz, end.tsc - start.tsc) : 0;
}

static int calibrate(struct output *out)
{
	struct counter_reading apic_start = start_apic_span();

	clock_info.reference = "tsc.khz";
	clock_info.khz = given_khz ?: measure_tsc();
	if (!clock_info.khz)
		return fail(
			out,
			"no HPET, ACPI timer, PIT or CPUID leaf tells the TSC's rate; give it as tsc.khz=N");
	clock_info.timer_khz = end_apic_span(apic_start);
	for (int span = 1; !clock_info.timer_khz && span < MAX_APIC_SPANS; span++)
		clock_info.timer_khz = end_apic_span(start_apic_span());
	return clock_info.timer_khz ? 0 : fail(out, "the local APIC's timer does not run");
}

int tsc_init(struct output *out)
{
	hpet_init();
	/* Also ends the firmware's 18 Hz tick, which would keep an emulator busy. */
	pit_start(1);
	if (clock_is_simulated() && !IS_ENABLED(CONFIG_SIMULATION))
		return fail(out, "this image cannot simulate a clock: set CONFIG_SIMULATION");
	if (IS_ENABLED(CONFIG_SIMULATION) && clock_is_simulated() ? sim_init(out) : calibrate(out))
		return -1;
	clock_info.boot_ticks = clock_ticks();
	return 0;
}

static void read_tsc_in_order(void *result)
{
	asm volatile("mfence; lfence" ::: "memory");
	*(u64 *)result = clock_ticks();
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
