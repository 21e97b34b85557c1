#include <asm/copy_page.h>
#include <asm/percpu.h>
#include <asm/processor.h>
#include <asm/tlb.h>
#include <lego/mm.h>
#include <lego/panic.h>
#include <lego/smp.h>
#include <lib/string.h>

#define HUGE_SHIFT 21
#define USER_ENTRIES (PTES_PER_TABLE / 2)

extern pte_t kernel_root_table[];
extern char _text[], _etext[], _data[], _end[];

bool copy_page_unrolled;
struct mm kernel_mm = { .root = kernel_root_table };

static DEFINE_PER_CPU(struct mm *, loaded_mm); /* NULL at first, for the kernel's */

static pte_t *table_of(pte_t entry)
{
	return phys_to_virt(entry & PTE_ADDRESS);
}

/* CPUs that race to add the same table agree on one of them. */
static bool add_table(pte_t *entry, unsigned long address)
{
	void *table = alloc_zeroed_page();
	pte_t empty = 0, flags = PTE_PRESENT | PTE_WRITE | PTE_ACCESSED;

	if (!table)
		return false;
	if (address < USER_END)
		flags |= PTE_USER;
	if (!__atomic_compare_exchange_n(entry, &empty, virt_to_phys(table) | flags, false,
					 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		free_page(table);
	return true;
}

static pte_t *walk(pte_t *table, unsigned long address, int leaf_shift)
{
	for (int shift = ROOT_SHIFT;; shift -= LEVEL_BITS) {
		pte_t *entry = &table[(address >> shift) % PTES_PER_TABLE], value;

		if (shift == leaf_shift)
			return entry;
		while (!((value = READ_ONCE(*entry)) & PTE_PRESENT))
			if (!add_table(entry, address))
				return NULL;
		table = table_of(value);
	}
}

pte_t *pte_create(struct mm *mm, unsigned long address)
{
	return walk(mm->root, address, PAGE_SHIFT);
}

pte_t *pte_find_next(struct mm *mm, unsigned long *address, unsigned long end)
{
	pte_t *table = mm->root;

	for (int shift = ROOT_SHIFT; *address < end;) {
		pte_t *entry = &table[(*address >> shift) % PTES_PER_TABLE];

		if (*entry && shift == PAGE_SHIFT)
			return entry;
		if (*entry) {
			table = table_of(*entry);
			shift -= LEVEL_BITS;
			continue;
		}
		*address = ((*address >> shift) + 1) << shift;
		if (entry == &table[PTES_PER_TABLE - 1]) {
			table = mm->root;
			shift = ROOT_SHIFT;
		}
	}
	return NULL;
}

/* Looks outward from an index, as a neighbour is the likeliest to be in use. */
static bool table_is_empty(const pte_t *table, unsigned int near)
{
	for (unsigned int i = 0; i < PTES_PER_TABLE; i++)
		if (table[near ^ i])
			return false;
	return true;
}

/* Chains them through their first entries, which stay not present: a CPU may still walk them. */
static void unlink_empty_tables(pte_t *table, int shift, unsigned long start, unsigned long end,
				pte_t **chain)
{
	for (unsigned long next; start < end; start = next) {
		pte_t *entry = &table[(start >> shift) % PTES_PER_TABLE], *below = table_of(*entry);

		next = min(((start >> shift) + 1) << shift, end);
		if (!*entry)
			continue;
		if (shift > HUGE_SHIFT)
			unlink_empty_tables(below, shift - LEVEL_BITS, start, next, chain);
		if (!table_is_empty(below, (start >> (shift - LEVEL_BITS)) % PTES_PER_TABLE))
			continue;
		WRITE_ONCE(*entry, 0);
		WRITE_ONCE(below[0], (pte_t)*chain);
		*chain = below;
	}
}

void free_page_tables(struct mm *mm, unsigned long start, unsigned long end)
{
	pte_t *chain = NULL;

	unlink_empty_tables(mm->root, ROOT_SHIFT, start, end, &chain);
	/* Any flush also drops the upper levels that a CPU has cached. */
	if (chain)
		flush_tlb_range(mm, start, (end - start) / PAGE_SIZE);
	while (chain) {
		pte_t *table = chain;

		chain = (pte_t *)table[0];
		free_page(table);
	}
}

void *map_physical(u64 physical, u64 size)
{
	for (u64 at = ALIGN_DOWN(physical, HUGE_PAGE_SIZE); at < physical + size;
	     at += HUGE_PAGE_SIZE) {
		pte_t *entry = walk(kernel_root_table, DIRECT_MAP + at, HUGE_SHIFT);

		if (!entry)
			panic("out of memory while mapping %#llx", physical);
		if (!*entry)
			*entry = at | PTE_KERNEL_DATA | PTE_HUGE;
	}
	return phys_to_virt(physical);
}

/* Remaps the image page by page, so that a stray write cannot change code or constants. */
void paging_init(void)
{
	struct mm image = { .root = alloc_zeroed_page() };

	for (char *page = _text; page < _end; page += PAGE_SIZE) {
		pte_t flags = PTE_KERNEL_DATA & ~(page < _data ? PTE_WRITE : 0) &
			      ~(page < _etext ? PTE_NX : 0);

		*pte_lookup(&image, (unsigned long)page, true) = virt_to_phys(page) | flags;
	}
	kernel_root_table[PTES_PER_TABLE - 1] = image.root[PTES_PER_TABLE - 1];
	free_page(image.root);
	write_cr(3, read_cr(3));
}

void paging_drop_identity_map(void)
{
	kernel_root_table[0] = 0;
}

bool mm_init(struct mm *mm)
{
	*mm = (struct mm){ .root = alloc_zeroed_page() };
	if (mm->root)
		memcpy(mm->root + USER_ENTRIES, kernel_root_table + USER_ENTRIES, PAGE_SIZE / 2);
	return mm->root;
}

static void free_table(pte_t *table, int entries, int shift)
{
	for (int i = 0; shift > PAGE_SHIFT && i < entries; i++)
		if (table[i])
			free_table(table_of(table[i]), PTES_PER_TABLE, shift - LEVEL_BITS);
	free_page(table);
}

static void stop_borrowing(void *mm)
{
	if (this_cpu_read(loaded_mm) == mm)
		switch_mm(&kernel_mm);
}

void mm_destroy(struct mm *mm)
{
	if (READ_ONCE(mm->cpus))
		on_each_cpu_mask(READ_ONCE(mm->cpus), stop_borrowing, mm);
	BUG_ON(mm->cpus);
	if (mm->root)
		free_table(mm->root, USER_ENTRIES, ROOT_SHIFT);
}

void switch_mm(struct mm *to)
{
	struct mm *from = this_cpu_read(loaded_mm) ?: &kernel_mm;
	u64 self = cpu_bit(smp_processor_id());

	if (from == to)
		return;
	this_cpu_write(loaded_mm, to);
	/* Join before the load and leave after it: no flush may miss a CPU that holds entries. */
	if (to != &kernel_mm)
		__atomic_fetch_or(&to->cpus, self, __ATOMIC_SEQ_CST);
	if (simulated())
		sim_call(sim_do_load_page_tables, virt_to_phys(to->root), 0, 0, 0);
	else
		write_cr(3, virt_to_phys(to->root));
	if (from != &kernel_mm)
		__atomic_fetch_and(&from->cpus, ~self, __ATOMIC_SEQ_CST);
}
