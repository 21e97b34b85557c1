/* Entry to the kernel by exception or interrupt, and the switch between threads. */
#include <asm/layout.h>
#include <asm/entry.inc>

/* The vectors for which the CPU pushes an error code. */
#define HAS_ERROR_CODE 0x60227d00

	.text
	.balign 16
function vector_stubs
	.set vector, 0
	.rept 256
	.balign 16
	.if vector >= 32 || (HAS_ERROR_CODE >> (vector & 31) & 1) == 0
	interrupt_frame_at 0
	push $0
	.endif
	interrupt_frame_at 1
	push $vector
	interrupt_frame_at 2
	.if vector >= 32
	jmp interrupt_entry
	.elseif vector == 2 || vector == 8 || vector == 18
	jmp paranoid_entry
	.else
	jmp exception_entry
	.endif
	.set vector, vector + 1
	.endr
end_function vector_stubs

.macro entry name, handler
function \name
	save_registers
	cld
	testb $3, REGS_CS(%rsp)
	jnz 1f
	call \handler
	restore_registers
	iretq
1:	registers_are_saved
	swapgs
	sim_site sim_user_entry_gate
	call \handler
	jmp return_to_user
.endm

entry exception_entry, handle_exception
end_function exception_entry

entry interrupt_entry, handle_interrupt
#ifdef CONFIG_SIMULATION
/* The same for a simulated CPU, whose registers are saved already. Profiles see no difference. */
	.globl deliver_interrupt
deliver_interrupt:
	exact_mark EXACT_INTERRUPT_BEGINS
	push %rbp
	lea 1(%rdi), %rbp
	call sim_start_clock
	call *%rsi
	lea -1(%rbp), %rdi
	cmpq $2, REGS_VECTOR(%rdi)
	je 1f
	testb $3, REGS_CS(%rdi)
	jz 1f
	call handle_return_to_user
1:	call sim_stop_clock
	pop %rbp
	ret
#endif
end_function interrupt_entry

/* Expects a struct pt_regs at the top of the stack. */
function return_to_user
	registers_are_saved
	cli
	mov %rsp, %rdi
	call handle_return_to_user
	sim_site sim_user_return_gate
	restore_registers
	swapgs
	iretq
end_function return_to_user

/*
 * These can arrive on either side of a SWAPGS, so ask the register: a program's GS base is always
 * zero. So is CPU 0's kernel one, for which the swap changes nothing.
 */
function paranoid_entry
	save_registers
	cld
	mov $MSR_GS_BASE, %ecx
	rdmsr
	or %edx, %eax
	mov %eax, %ebx
	jnz 1f
	swapgs
1:	call handle_nmi
	test %ebx, %ebx
	jnz 2f
	swapgs
2:	restore_registers
	iretq
end_function paranoid_entry

/* struct thread *switch_stacks(struct thread *previous, unsigned long *save, unsigned long load) */
function switch_stacks
	push %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_offset %rbp, -16
	.irp register, rbx, r12, r13, r14, r15
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
	mov %rsp, (%rsi)
	mov %rdx, %rsp
	.irp register, r15, r14, r13, r12, rbx, rbp
	pop %\register
	.cfi_adjust_cfa_offset -8
	.endr
	mov %rdi, %rax
	ret
end_function switch_stacks
