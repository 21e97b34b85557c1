#include <asm/percpu.h>
#include <asm/processor.h>
#include <asm/setup.h>
#include <asm/user_mode.h>
#include <lib/string.h>

#define MSR_STAR 0xc0000081
#define MSR_LSTAR 0xc0000082
#define MSR_SYSCALL_MASK 0xc0000084
#define FLAGS_CLEARED_BY_SYSCALL 0x47700 /* AC, NT, IOPL, DF, IF, TF */
#define CR4_SSE 0x600
#define CR4_OSXSAVE 0x40000
#define CPUID_XSAVE (1 << 26)
#define XFEATURE_MASK 0xe7 /* x87, SSE, AVX and AVX-512; together under 3 KiB */
#define FXSAVE_FCW_OFFSET 0
#define FXSAVE_MXCSR_OFFSET 24
#define FXSAVE_SIZE 512 /* XSAVE's header follows */
#define XSAVE_HEADER_SIZE 64
#define MXCSR_BITS 0xffff

extern const char syscall_entry[], copy_may_fault_end[];

DEFINE_PER_CPU(unsigned long, kernel_stack_top);

static bool has_xsave;
static u64 xfeatures, state_size = FXSAVE_SIZE;

void user_mode_init_cpu(void *unused)
{
	has_xsave = cpuid(1, 0).ecx & CPUID_XSAVE;
	write_cr(4, read_cr(4) | CR4_SSE | (has_xsave ? CR4_OSXSAVE : 0));
	if (has_xsave) {
		xfeatures = cpuid(0xd, 0).eax & XFEATURE_MASK;
		asm volatile("xsetbv" : : "c"(0), "a"(xfeatures), "d"(0));
		state_size = min(cpuid(0xd, 0).ebx, FPU_STATE_SIZE - 64U);
	}
	wrmsr(MSR_STAR, (u64)KERNEL_CS << 32);
	wrmsr(MSR_LSTAR, (u64)syscall_entry);
	wrmsr(MSR_SYSCALL_MASK, FLAGS_CLEARED_BY_SYSCALL);
}

size_t fpu_state_size(void)
{
	return state_size;
}

void user_context_init(struct user_context *context)
{
	memset(context->fpu, 0, state_size);
	*(u16 *)&context->fpu[FXSAVE_FCW_OFFSET] = 0x37f;
	*(u32 *)&context->fpu[FXSAVE_MXCSR_OFFSET] = 0x1f80;
}

void user_context_replace_fpu(struct user_context *context, const void *state)
{
	u64 *header = (u64 *)&context->fpu[FXSAVE_SIZE];

	local_irq_disable();
	if (state)
		memcpy(context->fpu, state, state_size);
	else
		user_context_init(context);
	*(u32 *)&context->fpu[FXSAVE_MXCSR_OFFSET] &= MXCSR_BITS;
	header[0] &= xfeatures;
	memset(header + 1, 0, XSAVE_HEADER_SIZE - sizeof(*header));
	sim_claim_user_registers();
	fpu_load(context);
	local_irq_enable();
}

void fpu_save(struct user_context *context)
{
	if (has_xsave)
		asm volatile("xsave64 %0" : "+m"(context->fpu) : "a"(XFEATURE_MASK), "d"(0));
	else
		asm volatile("fxsave64 %0" : "+m"(context->fpu));
}

void fpu_load(const struct user_context *context)
{
	if (has_xsave)
		asm volatile("xrstor64 %0" : : "m"(context->fpu), "a"(XFEATURE_MASK), "d"(0));
	else
		asm volatile("fxrstor64 %0" : : "m"(context->fpu));
}

void user_context_save(struct user_context *context)
{
	sim_claim_user_registers();
	fpu_save(context);
}

void user_context_set_fs_base(struct user_context *context, unsigned long base)
{
	context->fs_base = base;
	sim_claim_user_registers();
	wrmsr(MSR_FS_BASE, base);
}

void user_context_load(const struct user_context *context, unsigned long stack_top)
{
	sim_claim_user_registers();
	fpu_load(context);
	wrmsr(MSR_FS_BASE, context->fs_base);
	this_cpu_write(kernel_stack_top, stack_top);
	cpu_set_kernel_stack(simulated() ? 0 : smp_processor_id(), stack_top);
}

bool in_faulting_copy(const struct pt_regs *regs)
{
	return regs->ip >= (unsigned long)copy_may_fault &&
	       regs->ip < (unsigned long)copy_may_fault_end;
}

void copy_fault_recover(struct pt_regs *regs)
{
	regs->ip = (unsigned long)copy_may_fault_end;
}
