/* Exceptions that a program causes, in ring 3 or through a pointer that it gave the kernel. */
#include <lego/profile.h>
#include <lego/user.h>
#include <lib/string.h>

#include "../fs/fs.h"
#include "../proc/process.h"
#include "vma.h"

#define X86_PF_WRITE 0x02
#define X86_PF_INSTR 0x10
#define STACK_GUARD_GAP (1UL << 20)

DEFINE_TRACE_EVENT(pcache_miss, "address:x code:x write:u",
		   "a page fault, or a miss in a file's read or write");
DEFINE_TRACE_EVENT(pcache_mapped, "address:x", "and has been served");

struct bad_access {
	int signal, code;
	const char *text; /* completes "address N ..." */
};

static const struct bad_access not_mapped = { SIGSEGV, SEGV_MAPERR, "is not mapped" },
			       below_stack = { SIGSEGV, SEGV_MAPERR, NULL },
			       not_writable = { SIGSEGV, SEGV_ACCERR, "is not writable" },
			       not_executable = { SIGSEGV, SEGV_ACCERR, "is not executable" },
			       no_access = { SIGSEGV, SEGV_ACCERR, "allows no access" },
			       beyond_file = { SIGBUS, BUS_ADRERR,
					       "is beyond the end of its file" },
			       lost = { SIGBUS, BUS_ADRERR, "is lost" };

static __always_inline const struct bad_access *check_access(const struct address_space *space,
							     const struct range *vma,
							     unsigned long address,
							     unsigned long error)
{
	if (!vma)
		return USER_END - space->stack_size - address <= STACK_GUARD_GAP ? &below_stack :
										   &not_mapped;
	if (error & X86_PF_WRITE && !(vma->value & PROT_WRITE))
		return &not_writable;
	if (error & X86_PF_INSTR && !(vma->value & PROT_EXEC))
		return &not_executable;
	return vma->value & PROT_ALL ? NULL : &no_access;
}

/* A write to a private mapping gives the process a page of its own. */
static noinline bool copy_file_page(struct pcache_miss *own, const struct pcache_miss *of_file)
{
	char page[PAGE_SIZE];

	own->content = page;
	return pcache_copy(of_file, 0, page, PAGE_SIZE) && pcache_fault(own);
}

static const struct bad_access *bring_file_page(struct pcache_miss *own,
						const struct mapped_file *file, bool shared)
{
	u64 offset = own->address + file->shift;
	struct pcache_miss of_file = *own;
	struct range extent;
	bool served;

	of_file.write &= shared;
	if (!file_page_lock(file->inode, offset, &of_file, &extent))
		return &beyond_file;
	if (own->write && !shared)
		served = copy_file_page(own, &of_file);
	else
		served = pcache_map_alias(&of_file, own->space, own->address,
					  own->protection & ~(shared ? 0 : PTE_WRITE));
	file_page_unlock();
	return served ? NULL : &lost;
}

static noinline const struct bad_access *
serve_file_fault(struct address_space *space, unsigned int value, struct pcache_miss *own)
{
	struct rw_semaphore *lock = &space->page_locks[own->address / PAGE_SIZE % PAGE_LOCKS];
	const struct bad_access *problem = NULL;
	bool copies = own->write && !(value & VMA_SHARED);
	enum pcache_page page = pcache_page_at(own->space, own->address);

	if (page == PCACHE_OWN_PAGE)
		return pcache_fault(own) ? NULL : &lost;
	/* Threads that only map it must all get into its set's queue, which is fair. */
	if (copies)
		down_write(lock);
	else
		down_read(lock);
	page = pcache_page_at(own->space, own->address);
	if (page == PCACHE_ALIAS && copies) {
		pcache_unmap_alias(own->space, own->address);
		page = PCACHE_NO_PAGE;
	}
	if (page == PCACHE_NO_PAGE)
		problem = bring_file_page(own, vma_file(space, value), value & VMA_SHARED);
	if (copies)
		up_write(lock);
	else
		up_read(lock);
	return page == PCACHE_OWN_PAGE && !pcache_fault(own) ? &lost : problem;
}

static __always_inline const struct bad_access *serve_fault(unsigned long address,
							    unsigned long error)
{
	PROFILE_POINT(pcache_handle_fault);
	struct user_thread *user = this_user_thread();
	struct address_space *space = user->space;
	const struct bad_access *problem;
	const struct range *vma;
	u64 began;

	trace_event(pcache_miss, address, user_regs()->ip, !!(error & X86_PF_WRITE));
	began = trace_clock(pcache_lock);
	down_read(&space->lock);
	trace_span(pcache_lock, began, &space->lock);
	vma = range_at_hint(&space->vmas, address, &user->last_vma);
	problem = check_access(space, vma, address, error);
	if (likely(!problem)) {
		struct pcache_miss miss = {
			.space = space->pages,
			.address = ALIGN_DOWN(address, PAGE_SIZE),
			.mapping = vma,
			.protection = vma_entry_bits(vma->value),
			.write = error & X86_PF_WRITE,
			.history = &user->history,
			.code = user_code_address(&space->code, user_regs()->ip),
			.touched = address,
			.rows = &space->rows,
		};

		if (vma->value >> VMA_FILE_SHIFT)
			problem = serve_file_fault(space, vma->value, &miss);
		else if (unlikely(!pcache_fault(&miss)))
			problem = &lost;
	}
	up_read(&space->lock);
	trace_event(pcache_mapped, address);
	return problem;
}

static noinline void raise_exception(const struct pt_regs *regs)
{
	static const struct bad_access signals[] = {
		[0] = { SIGFPE, FPE_INTDIV, NULL },  [1] = { SIGTRAP, TRAP_TRACE, NULL },
		[3] = { SIGTRAP, SI_KERNEL, NULL },  [6] = { SIGILL, ILL_ILLOPN, NULL },
		[12] = { SIGBUS, SI_KERNEL, NULL },  [16] = { SIGFPE, FPE_FLTINV, NULL },
		[17] = { SIGBUS, BUS_ADRALN, NULL }, [19] = { SIGFPE, FPE_FLTINV, NULL },
	};
	struct bad_access kind = { SIGSEGV, SI_KERNEL, NULL };

	if (regs->vector < ARRAY_SIZE(signals) && signals[regs->vector].signal)
		kind = signals[regs->vector];
	signal_fault(kind.signal, kind.code, kind.code == SI_KERNEL ? 0 : regs->ip, "%s",
		     exception_name(regs->vector));
}

static noinline void raise_bad_access(struct pt_regs *regs, unsigned long address,
				      const struct bad_access *problem)
{
	if (!user_mode(regs))
		copy_fault_recover(regs);
	if (problem == &lost)
		job_check_pcache();
	else if (user_mode(regs) && problem == &below_stack)
		signal_fault(SIGSEGV, SEGV_MAPERR, address,
			     "segmentation fault: address 0x%lx is below the %lu MiB stack,",
			     address, this_address_space()->stack_size >> 20);
	else if (user_mode(regs))
		signal_fault(problem->signal, problem->code, address, "%s: address 0x%lx %s,",
			     problem->signal == SIGBUS ? "bus error" : "segmentation fault",
			     address, problem->text);
}

static bool handle_user_exception(struct pt_regs *regs)
{
	unsigned long address = read_cr(2);
	bool page_fault = regs->vector == VECTOR_PAGE_FAULT;
	const struct bad_access *problem;

	if (!user_mode(regs) && !(page_fault && address < USER_END && in_faulting_copy(regs)))
		return false;
	local_irq_enable();
	if (unlikely(!page_fault))
		raise_exception(regs);
	else if (unlikely((problem = serve_fault(address, regs->error))))
		raise_bad_access(regs, address, problem);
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

int copy_from_space(struct address_space *space, void *to, unsigned long from, size_t size)
{
	struct pcache_miss miss = { space->pages, ALIGN_DOWN(from, PAGE_SIZE),
				    .code = user_code_address(current->code, user_regs()->ip),
				    .history = &this_user_thread()->history };
	const struct range *vma;
	bool copied;

	down_read(&space->lock);
	miss.mapping = vma = vma_at(space, from);
	miss.protection = vma ? vma_entry_bits(vma->value) : 0;
	copied = miss.protection && !vma_file(space, vma->value) &&
		 pcache_copy(&miss, from % PAGE_SIZE, to, size);
	up_read(&space->lock);
	job_check_pcache();
	return copied ? 0 : -EFAULT;
}

int copy_string_from_user(char *to, unsigned long from, size_t size)
{
	for (size_t done = 0, step; done < size; done += step) {
		/* Never into a page that the string may not reach. */
		step = min(size - done, 64 - (from + done) % 64);
		if (copy_from_user(to + done, from + done, step))
			return -EFAULT;
		if (strnlen(to + done, step) < step)
			return 0;
	}
	return -ENAMETOOLONG;
}

bool read_user_nofault(unsigned long address, unsigned long *value)
{
	const pte_t *entry;
	pte_t bits;

	if (address >= USER_END || address % sizeof(*value) || !current->user ||
	    current->mm == &kernel_mm)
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
