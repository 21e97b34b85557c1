/* Assembler macros for code that builds a struct pt_regs. */
#include <lib/exact_abi.h>

#define REGS_BP (8 * 8)
#define REGS_VECTOR (15 * 8)
#define REGS_CS (18 * 8)

/* The build makes the table for backtraces from the .cfi lines; see scripts/kbuild/unwind.py. */
.cfi_sections .debug_frame

.macro function name
	.globl \name
	.type \name, @function
\name:
	.cfi_startproc
.endm

.macro end_function name
	.cfi_endproc
	.size \name, . - \name
.endm

/* From here on, what the CPU pushed lies this many words above the stack pointer. */
.macro interrupt_frame_at words
	.cfi_def_cfa %rsp, (\words + 1) * 8
	.cfi_offset %rip, -8
	.cfi_offset %rsp, 16
	.cfi_restore %rbp
.endm

/* From here on, %rbp is as save_registers leaves it. */
.macro registers_are_saved
	.cfi_def_cfa %rbp, REGS_CS - 1
	.cfi_offset %rip, -8
	.cfi_offset %rsp, 16
	.cfi_offset %rbp, REGS_BP - REGS_CS
.endm

/* As SIM_SITE in <asm/sim.h>. */
.macro sim_site gate
#if defined(CONFIG_SIMULATION) && defined(CONFIG_COMP_PROCESSOR)
661:	.byte 0x0f, 0x1f, 0x44, 0, 0
	.pushsection .sim_sites, "a"
	.quad 661b, 5, \gate
	.popsection
#endif
.endm

/* As in <asm/exact.h>. It names the next instruction. */
.macro exact_mark kind
#ifdef CONFIG_EXACT_PROFILE
662:	.pushsection .exact_marks, "a"
	.quad 662b, \kind
	.popsection
#endif
.endm

/* Bit 0 of the frame pointer tells a backtrace that it points at saved registers. */
.macro save_registers
	interrupt_frame_at 2
	.irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
	lea 1(%rsp), %rbp
	registers_are_saved
	mov %rsp, %rdi
.endm

.macro restore_registers
	.irp register, r15, r14, r13, r12, r11, r10, r9, r8, rbp
	pop %\register
	.endr
	interrupt_frame_at 8
	.irp register, rdi, rsi, rdx, rcx, rbx, rax
	pop %\register
	.cfi_adjust_cfa_offset -8
	.endr
	add $16, %rsp
	interrupt_frame_at 0
.endm
