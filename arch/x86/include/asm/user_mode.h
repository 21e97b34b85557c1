/* What it takes to run code in ring 3: the way in and out, its registers, and its memory. */
#ifndef ASM_USER_MODE_H
#define ASM_USER_MODE_H

#include <asm/traps.h>

#define FPU_STATE_SIZE 4096

/* The registers that entry code does not save, because the kernel never touches them. */
struct user_context {
	u8 fpu[FPU_STATE_SIZE - 64];
	unsigned long fs_base;
} __aligned(64);

/* Enables SSE, AVX and SYSCALL on this CPU. */
void user_mode_init_cpu(void *unused);

/* As a program finds it at its start. */
void user_context_init(struct user_context *context);

/* For the calling thread: loads a state that a program has had its hands on, or with NULL the first. */
void user_context_replace_fpu(struct user_context *context, const void *state);
size_t fpu_state_size(void);

/* With interrupts off. Loading also sets the stack that ring 3 enters the kernel on. */
void user_context_save(struct user_context *context);
void user_context_load(const struct user_context *context, unsigned long stack_top);
void user_context_set_fs_base(struct user_context *context, unsigned long base);

/* The real CPU's, whichever simulated CPU they belong to. */
void fpu_save(struct user_context *context);
void fpu_load(const struct user_context *context);

DECLARE_PER_CPU(unsigned long, kernel_stack_top);

/* regs lies at the top of the calling thread's stack. */
__noreturn void enter_user_mode(struct pt_regs *regs);

/* Supplied by the processor manager. Runs with interrupts off; the result goes in regs->ax. */
void handle_syscall(struct pt_regs *regs);

/* A copy that may fault. Returns the bytes not copied, if copy_fault_recover() ended it. */
size_t copy_may_fault(void *to, const void *from, size_t size);
bool in_faulting_copy(const struct pt_regs *regs);
void copy_fault_recover(struct pt_regs *regs);

/* Seconds since 1970, by the CMOS clock, taken as UTC. */
u64 rtc_read_seconds(void);

#endif
