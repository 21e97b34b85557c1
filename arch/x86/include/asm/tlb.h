/* TLB flushes. Change the page table first. Those that reach other CPUs need interrupts on. */
#ifndef ASM_TLB_H
#define ASM_TLB_H

#include <asm/pgtable.h>
#include <asm/sim.h>

#define TLB_FLUSH_ALL (~0UL)
#define MAX_TLB_BATCH 64

/* A flush of more pages than this drops the whole TLB. */
extern u64 tlb_flush_ceiling;

static __always_inline void invlpg(unsigned long address)
{
	asm volatile("invlpg (%0)" : : "r"(address) : "memory");
}

void flush_tlb_local(unsigned long start, unsigned long pages);

/* With preemption off. */
static __always_inline void flush_tlb_page_here(unsigned long address)
{
	invlpg(address);
	sim_charge(sim_cost(invlpg));
}

/* Flushes the CPUs in the mask, this one too if it is among them, and waits for them. */
void flush_tlb_others(u64 cpus, unsigned long start, unsigned long pages);

/* The same for pages that lie anywhere, with one IPI for each CPU. */
struct tlb_batch {
	unsigned long count, addresses[MAX_TLB_BATCH];
};

void flush_tlb_batch(u64 cpus, const struct tlb_batch *batch);

/* Flushes just the CPUs that have mm loaded. */
void flush_tlb_range(struct mm *mm, unsigned long start, unsigned long pages);

#endif
