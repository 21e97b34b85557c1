/* Exceptions that a program causes, in ring 3 or through a pointer that it gave the kernel. */
#include <lego/profile.h>
#include <lego/symbols.h>
#include <lego/user.h>

#include "../pcache/pcache.h"
#include "../proc/process.h"
#include "vma.h"

#define X86_PF_WRITE 0x02
#define X86_PF_INSTR 0x10
#define STACK_GUARD_GAP (1UL << 20)

DEFINE_TRACE_EVENT(pcache_miss, "address:x code:x write:u", "a page fault enters the kernel");
DEFINE_TRACE_EVENT(pcache_mapped, "address:x", "and has been served");

/* Returns NULL, or what is wrong with the access. */
static __always_inline const char *check_access(const struct range *vma, unsigned long address,
						unsigned long error)
{
	if (!vma)
		return USER_END - USER_STACK_SIZE - address <= STACK_GUARD_GAP ?
			       "is below the 8 MiB stack" :
			       "is not mapped";
	if (error & X86_PF_WRITE && !(vma->value & PROT_WRITE))
		return "is not writable";
	if (error & X86_PF_INSTR && !(vma->value & PROT_EXEC))
		return "is not executable";
	return vma->value & PROT_ALL ? NULL : "allows no access";
}

static __always_inline const char *serve_fault(unsigned long address, unsigned long error)
{
	PROFILE_POINT(pcache_handle_fault);
	const struct range *vma;
	const char *problem;
	bool served = true;
	u64 began;

	trace_event(pcache_miss, address, user_regs()->ip, !!(error & X86_PF_WRITE));
	began = trace_clock(pcache_lock);
	down_read(&address_space.lock);
	trace_span(pcache_lock, began, &address_space.lock);
	vma = vma_at(address);
	problem = check_access(vma, address, error);
	if (likely(!problem))
		served = pcache_fault(&(struct pcache_miss){
			.address = ALIGN_DOWN(address, PAGE_SIZE),
			.mapping_end = vma->end,
			.protection = vma_entry_bits(vma->value),
			.write = error & X86_PF_WRITE,
			.stream = &this_user_thread()->stream,
			.code = user_code_address(current->program, user_regs()->ip),
		});
	up_read(&address_space.lock);
	trace_event(pcache_mapped, address);
	if (likely(served))
		return problem;
	process_kill("%s", pcache_failure());
	return "is lost";
}

static bool handle_user_exception(struct pt_regs *regs)
{
	unsigned long address = read_cr(2);
	bool page_fault = regs->vector == VECTOR_PAGE_FAULT;
	const char *problem;

	if (!user_mode(regs) && !(page_fault && address < USER_END && in_faulting_copy(regs)))
		return false;
	local_irq_enable();
	if (unlikely(!page_fault)) {
		process_crash("%s", exception_name(regs->vector));
	} else if (unlikely((problem = serve_fault(address, regs->error)))) {
		if (!user_mode(regs))
			copy_fault_recover(regs);
		else if (!READ_ONCE(process.ending))
			process_crash("segmentation fault: address 0x%lx %s,", address, problem);
	}
	local_irq_disable();
	return true;
}
DEFINE_EXCEPTION_HOOK(handle_user_exception);

static bool is_user_range(unsigned long address, size_t size)
{
	return address <= USER_END && size <= USER_END - address;
}

int copy_from_user(void *to, unsigned long from, size_t size)
{
	return is_user_range(from, size) && !copy_may_fault(to, (const void *)from, size) ? 0 :
											    -EFAULT;
}

int copy_to_user(unsigned long to, const void *from, size_t size)
{
	return is_user_range(to, size) && !copy_may_fault((void *)to, from, size) ? 0 : -EFAULT;
}

int copy_string_from_user(char *to, unsigned long from, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (get_user(to[i], from + i))
			return -EFAULT;
		if (!to[i])
			return 0;
	}
	return -ENAMETOOLONG;
}

bool read_user_nofault(unsigned long address, unsigned long *value)
{
	const pte_t *entry;
	pte_t bits;

	if (address >= USER_END || address % sizeof(*value) || current->mm != pcache_mm())
		return false;
	entry = pte_lookup(current->mm, address, false);
	bits = entry ? READ_ONCE(*entry) : 0;
	if (!(bits & PTE_PRESENT))
		return false;
	*value = READ_ONCE(
		*(unsigned long *)phys_to_virt((bits & PTE_ADDRESS) + address % PAGE_SIZE));
	/* The line may have been given to another page meanwhile. */
	return !((READ_ONCE(*entry) ^ bits) & (PTE_PRESENT | PTE_ADDRESS));
}
