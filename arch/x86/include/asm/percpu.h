/*
 * Per-CPU variables. They start as zeros and take no initialiser. Each this_cpu operation is one
 * instruction, so neither an interrupt nor a migration can split it.
 */
#ifndef ASM_PERCPU_H
#define ASM_PERCPU_H

#include <lib/types.h>

#define DEFINE_PER_CPU(type, name) __section(".bss..percpu") __typeof__(type) name
#define DECLARE_PER_CPU(type, name) extern __typeof__(type) name

#define this_cpu_read(variable)                                                  \
	({                                                                       \
		__typeof__(variable) value__;                                    \
		asm volatile("mov %%gs:%1, %0" : "=r"(value__) : "m"(variable)); \
		value__;                                                         \
	})

#define this_cpu_modify(op, variable, value) \
	asm volatile(op " %1, %%gs:%0" : "+m"(variable) : "r"((__typeof__(variable))(value)) : "cc")
#define this_cpu_write(variable, value) this_cpu_modify("mov", variable, value)
#define this_cpu_add(variable, value) this_cpu_modify("add", variable, value)
#define this_cpu_inc(variable)                                               \
	do {                                                                 \
		_Static_assert(sizeof(variable) == 8, "not a 64-bit count"); \
		asm volatile("incq %%gs:%0" : "+m"(variable) : : "cc");      \
	} while (0)

/* A simulated machine also holds the CPUs of up to 8 memory nodes. */
#define MAX_SIM_MEMORY_CPUS 8
#define MAX_CPU_IDS (CONFIG_NR_CPUS + IS_ENABLED(CONFIG_SIMULATION) * 8 * MAX_SIM_MEMORY_CPUS)

extern unsigned long per_cpu_offset[MAX_CPU_IDS];
DECLARE_PER_CPU(unsigned long, this_cpu_offset);
DECLARE_PER_CPU(int, cpu_number);

/* The asm hides from the compiler that the result lies outside the variable. */
#define shift_pointer(pointer, offset)                       \
	({                                                   \
		unsigned long address__;                     \
		asm("" : "=r"(address__) : "0"(pointer));    \
		(__typeof__(pointer))(address__ + (offset)); \
	})
#define per_cpu_ptr(pointer, cpu) shift_pointer(pointer, per_cpu_offset[cpu])
#define per_cpu(variable, cpu) (*per_cpu_ptr(&(variable), cpu))

/* These two stay true only while the thread cannot migrate. */
#define this_cpu_ptr(pointer) shift_pointer(pointer, this_cpu_read(this_cpu_offset))
#define smp_processor_id() this_cpu_read(cpu_number)

#endif
