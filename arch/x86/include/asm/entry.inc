/* Assembler macros for code that builds a struct pt_regs. */

#define REGS_VECTOR (15 * 8)
#define REGS_CS (18 * 8)

.macro function name
	.globl \name
	.type \name, @function
\name:
.endm

.macro end_function name
	.size \name, . - \name
.endm

/* Bit 0 of the frame pointer tells a backtrace that it points at saved registers. */
.macro save_registers
	.irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
	push %\register
	.endr
	lea 1(%rsp), %rbp
	mov %rsp, %rdi
.endm

.macro restore_registers
	.irp register, r15, r14, r13, r12, r11, r10, r9, r8, rbp, rdi, rsi, rdx, rcx, rbx, rax
	pop %\register
	.endr
	add $16, %rsp
.endm
