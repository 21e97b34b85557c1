/* Single instructions: ports, control registers, MSRs, the interrupt flag. */
#ifndef ASM_PROCESSOR_H
#define ASM_PROCESSOR_H

#include <asm/exact.h>
#include <asm/layout.h>
#include <asm/sim.h>
#include <lib/types.h>

#define X86_EFLAGS_IF 0x200

#define DEFINE_PORT_IO(suffix, type)                                                         \
	static inline type in##suffix(u16 port)                                              \
	{                                                                                    \
		type value;                                                                  \
		asm volatile("in" #suffix " %1, %0" : "=a"(value) : "Nd"(port) : "memory");  \
		return value;                                                                \
	}                                                                                    \
	static inline void out##suffix(type value, u16 port)                                 \
	{                                                                                    \
		asm volatile("out" #suffix " %0, %1" : : "a"(value), "Nd"(port) : "memory"); \
	}

DEFINE_PORT_IO(b, u8)
DEFINE_PORT_IO(w, u16)
DEFINE_PORT_IO(l, u32)

#define read_cr(number)                                             \
	({                                                          \
		unsigned long cr;                                   \
		asm volatile("mov %%cr" #number ", %0" : "=r"(cr)); \
		cr;                                                 \
	})
#define write_cr(number, value) \
	asm volatile("mov %0, %%cr" #number : : "r"((unsigned long)(value)) : "memory")

static __always_inline u64 rdtsc(void)
{
	u64 low, high;

	asm volatile("rdtsc" : "=a"(low), "=d"(high) : : "memory");
	return high << 32 | low;
}

/* The TSC, or on a simulated machine this CPU's time. */
static __always_inline u64 read_cpu_clock(void)
{
	u64 ticks;

	asm volatile inline(SIM_SITE("rdtsc; shl $32, %%rdx; or %%rdx, %%rax")
			    : "=a"(ticks)
			    :
			    : "rdx", "cc", "memory");
	return ticks;
}

static inline unsigned long gdt_address(void)
{
	struct {
		u16 limit;
		unsigned long address;
	} __packed table;

	asm volatile("sgdt %0" : "=m"(table));
	return table.address;
}

static inline u64 rdmsr(u32 msr)
{
	u64 low, high;

	asm volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(msr));
	return high << 32 | low;
}

static inline void wrmsr(u32 msr, u64 value)
{
	asm volatile("wrmsr"
		     :
		     : "c"(msr), "a"((u32)(value & U32_MAX)), "d"((u32)(value >> 32))
		     : "memory");
}

struct cpuid {
	u32 eax, ebx, ecx, edx;
};

static inline struct cpuid cpuid(u32 leaf, u32 subleaf)
{
	struct cpuid result;

	asm volatile("cpuid"
		     : "=a"(result.eax), "=b"(result.ebx), "=c"(result.ecx), "=d"(result.edx)
		     : "a"(leaf), "c"(subleaf));
	return result;
}

/* Asked for a leaf that it lacks, a CPU may answer with another. */
static inline struct cpuid cpuid_or_zeros(u32 leaf)
{
	return cpuid(leaf & 0x80000000, 0).eax >= leaf ? cpuid(leaf, 0) : (struct cpuid){ 0 };
}

static __always_inline void local_irq_disable(void)
{
	sim_sync();
	asm volatile("cli" ::: "memory");
}

static __always_inline void local_irq_enable(void)
{
	sim_sync();
	asm volatile("sti" ::: "memory");
}

static __always_inline bool irqs_enabled(void)
{
	unsigned long flags;

	asm volatile("pushfq; popq %0" : "=r"(flags) : : "memory");
	return flags & X86_EFLAGS_IF;
}

/* As in Linux, these take a variable and assign to it. */
#define local_irq_save(flags)             \
	do {                              \
		(flags) = irqs_enabled(); \
		local_irq_disable();      \
	} while (0)
#define local_irq_restore(flags)            \
	do {                                \
		if (flags)                  \
			local_irq_enable(); \
	} while (0)

/* Call with interrupts off. No interrupt can slip in between the first two instructions. */
static __always_inline void halt_until_interrupt(void)
{
	if (simulated())
		sim_call(sim_do_halt, 0, 0, 0, 0);
	else
		asm volatile("sti; hlt; cli" ::: "memory");
}

static inline __noreturn void halt_forever(void)
{
	for (;;)
		asm volatile("cli; hlt");
}

static __always_inline void smp_mb(void)
{
	sim_sync();
	asm volatile("mfence" ::: "memory");
}

/* Off under TCG, where PAUSE takes the emulator's global lock. */
extern bool relax_with_pause;

static __always_inline void cpu_relax(void)
{
	if (relax_with_pause)
		asm volatile("pause");
	exact_mark(EXACT_SPIN, "");
	sim_sync();
	barrier();
}

#endif
