/* Four-level page tables and address spaces. Callers serialise changes to one address space. */
#ifndef ASM_PGTABLE_H
#define ASM_PGTABLE_H

#include <asm/layout.h>
#include <lib/types.h>

typedef u64 pte_t;

#define PTE_PRESENT 0x001ULL
#define PTE_WRITE 0x002ULL
#define PTE_USER 0x004ULL
#define PTE_ACCESSED 0x020ULL
#define PTE_DIRTY 0x040ULL
#define PTE_HUGE 0x080ULL
#define PTE_NX (1ULL << 63)
#define PTE_ADDRESS 0x000ffffffffff000ULL
#define PTE_KERNEL_DATA (PTE_PRESENT | PTE_WRITE | PTE_ACCESSED | PTE_DIRTY | PTE_NX)
#define PTES_PER_TABLE 512
#define LEVEL_BITS 9
#define ROOT_SHIFT 39

struct mm {
	pte_t *root;
	u64 cpus; /* atomic: the CPUs that have it loaded, so may cache its translations */
} __aligned(CACHE_LINE);

extern struct mm kernel_mm;

static inline void *phys_to_virt(u64 physical)
{
	return (void *)(physical + DIRECT_MAP);
}

/* For the image and the direct map; not for thread stacks. */
static inline u64 virt_to_phys(const void *pointer)
{
	unsigned long address = (unsigned long)pointer;

	return address - (address >= KERNEL_MAP ? KERNEL_MAP : DIRECT_MAP);
}

void paging_init(void);
void paging_drop_identity_map(void);

/* Extends the direct map over a range. The firmware's MTRRs make device memory uncached. */
void *map_physical(u64 physical, u64 size);

pte_t *pte_create(struct mm *mm, unsigned long address);

/*
 * The last-level entry for address. NULL if a table is missing and cannot or may not be made. Each
 * entry is read once, since a sampler may walk while free_page_tables() runs.
 */
static __always_inline pte_t *pte_lookup(struct mm *mm, unsigned long address, bool create)
{
	pte_t *table = mm->root;

#pragma GCC unroll 3
	for (int shift = ROOT_SHIFT; shift > PAGE_SHIFT; shift -= LEVEL_BITS) {
		pte_t value = READ_ONCE(table[(address >> shift) % PTES_PER_TABLE]);

		if (unlikely(!(value & PTE_PRESENT)))
			return create ? pte_create(mm, address) : NULL;
		table = phys_to_virt(value & PTE_ADDRESS);
	}
	return &table[(address >> PAGE_SHIFT) % PTES_PER_TABLE];
}

/* The first entry that is not zero, from *address up to end; *address is moved to it. Or NULL. */
pte_t *pte_find_next(struct mm *mm, unsigned long *address, unsigned long end);

/* Frees the range's empty tables. Flushes it from every TLB if there was one. */
void free_page_tables(struct mm *mm, unsigned long start, unsigned long end);

/* False if out of memory. mm_destroy frees the tables, not the pages that they map. */
bool mm_init(struct mm *mm);
void mm_destroy(struct mm *mm);

/* Call with interrupts off. */
void switch_mm(struct mm *to);

#endif
