/* Each CPU's descriptor tables, per-CPU base and exception stacks. */
#include <asm/percpu.h>
#include <asm/processor.h>
#include <asm/setup.h>
#include <asm/traps.h>

#define EXCEPTION_STACK_SIZE (4 * PAGE_SIZE)
#define STUB_SIZE 16

enum {
	NMI_STACK,
	FATAL_STACK,
	NR_EXCEPTION_STACKS
};

struct tss {
	u32 reserved0;
	u64 ring_stack[3];
	u64 reserved1;
	u64 exception_stack[7];
	u64 reserved2;
	u16 reserved3, io_map;
} __packed;

struct gate {
	u16 address_low, selector;
	u8 stack, type;
	u16 address_middle;
	u64 address_high;
};

struct table_pointer {
	u16 limit;
	const void *table;
} __packed;

unsigned long per_cpu_offset[MAX_CPU_IDS];
bool relax_with_pause = true;

DEFINE_PER_CPU(unsigned long, this_cpu_offset);
DEFINE_PER_CPU(int, cpu_number);
DEFINE_PER_CPU(unsigned long, user_stack_pointer);
static DEFINE_PER_CPU(struct tss, tss) __aligned(128);
static DEFINE_PER_CPU(u64[7], gdt);
static DEFINE_PER_CPU(char[NR_EXCEPTION_STACKS][EXCEPTION_STACK_SIZE], exception_stacks)
	__aligned(16);

static struct gate idt[256];

static void set_gate(int vector, const char *stubs)
{
	unsigned long address = (unsigned long)&stubs[vector * STUB_SIZE];

	idt[vector] = (struct gate){ .address_low = address,
				     .address_middle = address >> 16,
				     .address_high = address >> 32,
				     .selector = KERNEL_CS,
				     .stack = idt[vector].stack,
				     .type = vector == VECTOR_BREAKPOINT ? 0xee : 0x8e };
}

static void fill_idt(void)
{
	for (int vector = 0; vector < 256; vector++)
		set_gate(vector, vector_stubs);
	idt[VECTOR_NMI].stack = NMI_STACK + 1;
	idt[VECTOR_DOUBLE_FAULT].stack = idt[VECTOR_MACHINE_CHECK].stack = FATAL_STACK + 1;
}

static unsigned long exception_stack_low(int stack)
{
	return (unsigned long)this_cpu_ptr(&exception_stacks[stack][0]);
}

static void load_gdt_and_tss(void)
{
	u64 *entries = this_cpu_ptr(&gdt[0]);
	struct tss *task = this_cpu_ptr(&tss);
	struct table_pointer pointer = { sizeof(gdt) - 1, entries };
	u64 base = (u64)task;

	for (int stack = 0; stack < NR_EXCEPTION_STACKS; stack++)
		task->exception_stack[stack] = exception_stack_low(stack) + EXCEPTION_STACK_SIZE;
	task->io_map = sizeof(*task);

	entries[KERNEL_CS / 8] = 0x00af9b000000ffffULL;
	entries[KERNEL_DS / 8] = 0x00cf93000000ffffULL;
	entries[USER_DS / 8] = 0x00cff3000000ffffULL;
	entries[USER_CS / 8] = 0x00affb000000ffffULL;
	entries[TSS_SELECTOR / 8] = (sizeof(*task) - 1) | (base & 0xffffff) << 16 | 0x89ULL << 40 |
				    (base >> 24 & 0xff) << 56;
	entries[TSS_SELECTOR / 8 + 1] = base >> 32;
	asm volatile("lgdt %0; ltr %w1" : : "m"(pointer), "r"(TSS_SELECTOR) : "memory");
}

void cpu_init(int cpu)
{
	struct table_pointer pointer = { sizeof(idt) - 1, idt };

	wrmsr(MSR_GS_BASE, per_cpu_offset[cpu]);
	wrmsr(MSR_KERNEL_GS_BASE, 0);
	this_cpu_write(this_cpu_offset, per_cpu_offset[cpu]);
	this_cpu_write(cpu_number, cpu);
	load_gdt_and_tss();
	if (cpu == 0)
		fill_idt();
	asm volatile("lidt %0" : : "m"(pointer) : "memory");
}

void cpu_set_kernel_stack(int cpu, unsigned long top)
{
	per_cpu(tss, cpu).ring_stack[0] = top;
}

#ifdef CONFIG_SIMULATION
void cpu_divert_interrupts(const char *stubs)
{
	set_gate(VECTOR_NMI, stubs);
	for (int vector = FIRST_INTERRUPT_VECTOR; vector < 256; vector++)
		set_gate(vector, stubs);
}
#endif

bool cpu_exception_stack(unsigned long address, unsigned long *low, unsigned long *high)
{
	for (int stack = 0; stack < NR_EXCEPTION_STACKS; stack++) {
		*low = exception_stack_low(stack);
		*high = *low + EXCEPTION_STACK_SIZE;
		if (address >= *low && address < *high)
			return true;
	}
	return false;
}
