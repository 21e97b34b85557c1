/* The local APIC: its set-up, its timer and inter-processor interrupts. */
#include <asm/apic.h>
#include <asm/pgtable.h>
#include <asm/processor.h>
#include <asm/traps.h>
#include <lego/param.h>

enum {
	APIC_ID = 0x20,
	APIC_TASKPRI = 0x80,
	APIC_EOI = 0xb0,
	APIC_SPIV = 0xf0,
	APIC_IRR = 0x200,
	APIC_ICR = 0x300,
	APIC_ICR2 = 0x310,
	APIC_LVTT = 0x320,
	APIC_LVT0 = 0x350,
	APIC_LVT1 = 0x360,
	APIC_TMICT = 0x380,
	APIC_TMCCT = 0x390,
	APIC_TDCR = 0x3e0,
};

#define X2APIC_MSR(reg) (0x800 + (reg) / 16)
#define CPUID_X2APIC (1 << 21)
#define XAPIC_ENABLE 0x800
#define X2APIC_ENABLE 0x400
#define APIC_SPIV_APIC_ENABLED 0x100
#define APIC_LVT_MASKED 0x10000
#define APIC_ICR_BUSY 0x1000
#define APIC_INT_ASSERT 0x4000
#define APIC_TDR_DIV_1 0xb
#define MAX_PENDING_POLLS 100000

u32 cpu_apic_id[MAX_CPU_IDS];

static volatile u32 *registers; /* NULL in x2APIC mode */
static u64 prefer_x2apic = 1;

DEFINE_BOOT_PARAM(x2apic, "x2apic", &prefer_x2apic, 0, 1,
		  "turn x2APIC mode on where the firmware has not");

static inline u32 apic_read(int reg)
{
	return registers ? registers[reg / 4] : rdmsr(X2APIC_MSR(reg));
}

static inline void write_register(volatile u32 *base, int reg, u32 value)
{
	if (base)
		base[reg / 4] = value;
	else
		wrmsr(X2APIC_MSR(reg), value);
}

static inline void apic_write(int reg, u32 value)
{
	write_register(registers, reg, value);
}

/* Even a masked 8259 can raise a spurious interrupt, which must not look like an exception. */
static void mask_8259(u16 port, u8 first_vector, u8 cascade)
{
	outb(0x11, port);
	outb(first_vector, port + 1);
	outb(cascade, port + 1);
	outb(0x01, port + 1);
	outb(0xff, port + 1);
}

void apic_init_cpu(void)
{
	u64 base = rdmsr(MSR_APIC_BASE) | XAPIC_ENABLE;

	if (smp_processor_id() == 0) {
		/* Before LINT0 is masked: after that, QEMU cannot withdraw a tick that is pending. */
		mask_8259(0x20, FIRST_INTERRUPT_VECTOR, 4);
		mask_8259(0xa0, FIRST_INTERRUPT_VECTOR + 8, 2);
		/* Firmware that has turned x2APIC mode on may have locked it. */
		if (!(base & X2APIC_ENABLE) && !(prefer_x2apic && cpuid(1, 0).ecx & CPUID_X2APIC))
			registers = map_physical(base & PTE_ADDRESS, PAGE_SIZE);
	}
	wrmsr(MSR_APIC_BASE, base);
	if (!registers)
		wrmsr(MSR_APIC_BASE, base | X2APIC_ENABLE);
	if (smp_processor_id() == 0)
		cpu_apic_id[0] = apic_read(APIC_ID) >> (registers ? 24 : 0);
	apic_write(APIC_TASKPRI, 0);
	apic_write(APIC_SPIV, APIC_SPIV_APIC_ENABLED | VECTOR_SPURIOUS);
	apic_write(APIC_LVT0, APIC_LVT_MASKED);
	apic_write(APIC_LVT1, APIC_NMI);
	apic_write(APIC_TDCR, APIC_TDR_DIV_1);
	apic_timer_set_vector(VECTOR_TIMER);
}

bool apic_is_x2apic(void)
{
	return !registers;
}

void apic_eoi(void)
{
	apic_write(APIC_EOI, 0);
}

#ifdef CONFIG_SIMULATION
static volatile u32 *real_registers;

/* Simulated CPUs run the same code, on registers that are only memory. */
void apic_lend_to_simulator(void)
{
	static u32 stand_in[APIC_TDCR / 4 + 1];

	/* Hardware's timer has no delivery mode, but QEMU's obeys one. */
	apic_write(APIC_LVTT, APIC_NMI);
	real_registers = registers;
	registers = stand_in;
}

void real_apic_eoi(void)
{
	write_register(real_registers, APIC_EOI, 0);
}

void real_apic_timer_start(u32 count)
{
	write_register(real_registers, APIC_TMICT, count);
}
#endif

void apic_send_ipi(int cpu, u32 delivery)
{
	bool from_nmi = delivery == APIC_NMI;
	u32 interrupted_destination = 0;
	unsigned long flags;

	if (!registers) {
		/* This MSR write does not wait for earlier stores. */
		asm volatile("mfence; lfence" ::: "memory");
		wrmsr(X2APIC_MSR(APIC_ICR),
		      (u64)cpu_apic_id[cpu] << 32 | APIC_INT_ASSERT | delivery);
		return;
	}
	local_irq_save(flags);
	for (int polls = 0; polls < MAX_PENDING_POLLS; polls++)
		if (!(apic_read(APIC_ICR) & APIC_ICR_BUSY))
			break;
	/* NMI handlers send only NMIs, and may have cut in between the two writes below. */
	if (from_nmi)
		interrupted_destination = apic_read(APIC_ICR2);
	apic_write(APIC_ICR2, cpu_apic_id[cpu] << 24);
	apic_write(APIC_ICR, APIC_INT_ASSERT | delivery);
	if (from_nmi)
		apic_write(APIC_ICR2, interrupted_destination);
	if (simulated())
		sim_call(sim_do_send_ipi, cpu, delivery, 0, 0);
	local_irq_restore(flags);
}

void apic_set_nmi_pin(u32 delivery)
{
	apic_write(APIC_LVT1, delivery);
}

bool apic_vector_is_pending(int vector)
{
	return apic_read(APIC_IRR + vector / 32 * 16) >> vector % 32 & 1;
}

void apic_timer_start(u32 count)
{
	apic_write(APIC_TMICT, count);
	if (simulated())
		sim_call(sim_do_set_timer, count, 0, 0, 0);
}

void apic_timer_set_vector(int vector)
{
	apic_write(APIC_LVTT, vector);
}

u32 apic_timer_remaining(void)
{
	return apic_read(APIC_TMCCT);
}
