/* The local APIC: its set-up, its timer and inter-processor interrupts. */
#include <asm/apic.h>
#include <asm/pgtable.h>
#include <asm/processor.h>
#include <asm/traps.h>
#include <lego/param.h>

enum {
	REG_ID = 0x20,
	REG_TASK_PRIORITY = 0x80,
	REG_EOI = 0xb0,
	REG_SPURIOUS = 0xf0,
	REG_PENDING = 0x200,
	REG_COMMAND = 0x300,
	REG_DESTINATION = 0x310,
	REG_TIMER = 0x320,
	REG_LINT0 = 0x350,
	REG_LINT1 = 0x360,
	REG_TIMER_INITIAL = 0x380,
	REG_TIMER_CURRENT = 0x390,
	REG_TIMER_DIVIDE = 0x3e0,
};

#define X2APIC_MSR(reg) (0x800 + (reg) / 16)
#define CPUID_X2APIC (1 << 21)
#define BASE_ENABLE 0x800
#define BASE_X2APIC 0x400
#define SOFTWARE_ENABLE 0x100
#define MASKED 0x10000
#define COMMAND_PENDING 0x1000
#define COMMAND_ASSERT 0x4000
#define DIVIDE_BY_1 0xb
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
static void park_8259(u16 port, u8 first_vector, u8 cascade)
{
	outb(0x11, port);
	outb(first_vector, port + 1);
	outb(cascade, port + 1);
	outb(0x01, port + 1);
	outb(0xff, port + 1);
}

void apic_init_cpu(void)
{
	u64 base = rdmsr(MSR_APIC_BASE) | BASE_ENABLE;

	if (smp_processor_id() == 0) {
		/* Before LINT0 is masked: after that, QEMU cannot withdraw a tick that is pending. */
		park_8259(0x20, FIRST_INTERRUPT_VECTOR, 4);
		park_8259(0xa0, FIRST_INTERRUPT_VECTOR + 8, 2);
		/* Firmware that has turned x2APIC mode on may have locked it. */
		if (!(base & BASE_X2APIC) && !(prefer_x2apic && cpuid(1, 0).ecx & CPUID_X2APIC))
			registers = map_physical(base & PTE_ADDRESS, PAGE_SIZE);
	}
	wrmsr(MSR_APIC_BASE, base);
	if (!registers)
		wrmsr(MSR_APIC_BASE, base | BASE_X2APIC);
	if (smp_processor_id() == 0)
		cpu_apic_id[0] = apic_read(REG_ID) >> (registers ? 24 : 0);
	apic_write(REG_TASK_PRIORITY, 0);
	apic_write(REG_SPURIOUS, SOFTWARE_ENABLE | VECTOR_SPURIOUS);
	apic_write(REG_LINT0, MASKED);
	apic_write(REG_LINT1, APIC_NMI);
	apic_write(REG_TIMER_DIVIDE, DIVIDE_BY_1);
	apic_timer_set_vector(VECTOR_TIMER);
}

bool apic_is_x2apic(void)
{
	return !registers;
}

void apic_eoi(void)
{
	apic_write(REG_EOI, 0);
}

#ifdef CONFIG_SIMULATION
static volatile u32 *real_registers;

/* Simulated CPUs run the same code, on registers that are only memory. */
void apic_lend_to_simulator(void)
{
	static u32 stand_in[REG_TIMER_DIVIDE / 4 + 1];

	/* Hardware's timer has no delivery mode, but QEMU's obeys one. */
	apic_write(REG_TIMER, APIC_NMI);
	real_registers = registers;
	registers = stand_in;
}

void real_apic_eoi(void)
{
	write_register(real_registers, REG_EOI, 0);
}

void real_apic_timer_start(u32 count)
{
	write_register(real_registers, REG_TIMER_INITIAL, count);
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
		wrmsr(X2APIC_MSR(REG_COMMAND),
		      (u64)cpu_apic_id[cpu] << 32 | COMMAND_ASSERT | delivery);
		return;
	}
	local_irq_save(flags);
	for (int polls = 0; polls < MAX_PENDING_POLLS; polls++)
		if (!(apic_read(REG_COMMAND) & COMMAND_PENDING))
			break;
	/* NMI handlers send only NMIs, and may have cut in between the two writes below. */
	if (from_nmi)
		interrupted_destination = apic_read(REG_DESTINATION);
	apic_write(REG_DESTINATION, cpu_apic_id[cpu] << 24);
	apic_write(REG_COMMAND, COMMAND_ASSERT | delivery);
	if (from_nmi)
		apic_write(REG_DESTINATION, interrupted_destination);
	if (simulated())
		sim_call(sim_do_send_ipi, cpu, delivery, 0, 0);
	local_irq_restore(flags);
}

void apic_set_nmi_pin(u32 delivery)
{
	apic_write(REG_LINT1, delivery);
}

bool apic_vector_is_pending(int vector)
{
	return apic_read(REG_PENDING + vector / 32 * 16) >> vector % 32 & 1;
}

void apic_timer_start(u32 count)
{
	apic_write(REG_TIMER_INITIAL, count);
	if (simulated())
		sim_call(sim_do_set_timer, count, 0, 0, 0);
}

void apic_timer_set_vector(int vector)
{
	apic_write(REG_TIMER, vector);
}

u32 apic_timer_remaining(void)
{
	return apic_read(REG_TIMER_CURRENT);
}
