/*
 * Stands between a probed function and its caller. It calls the function's body, and leaves the
 * return address alone, so that backtraces need no help. Like a lock's code it is nobody's caller.
 */
#include <asm/layout.h>
#include <asm/entry.inc>

#define SPAN -128
#define BODY -64
#define MAX_STACK_ARGUMENTS 512 /* bytes */

	.section .text.lock, "ax"
function function_probe_call
	.cfi_def_cfa_offset 16
	pop %r11
	.cfi_def_cfa_offset 8
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	.irp register, rax, rdi, rsi, rdx, rcx, r8, r9, r11
	push %\register
	.endr
	lea SPAN(%rbp), %rsp

	/* Further arguments lie somewhere in the caller's frame, which ends at its frame pointer. */
	mov (%rbp), %rcx
	sub %rbp, %rcx
	sub $16, %rcx
	cmp $STACK_SIZE, %rcx
	jae 2f
	mov $MAX_STACK_ARGUMENTS, %eax
	cmp %rax, %rcx
	cmova %rax, %rcx
	and $-16, %rcx
	jz 2f
1:	push 8(%rbp, %rcx)
	sub $8, %rcx
	jnz 1b

2:	lea SPAN(%rbp), %rdi
	mov %r11, %rsi
	call function_probe_begin
	.set at, 0
	.irp register, rax, rdi, rsi, rdx, rcx, r8, r9
	.set at, at - 8
	mov at(%rbp), %\register
	.endr
	call *BODY(%rbp)
	mov %rax, -8(%rbp)
	mov %rdx, -16(%rbp)
	lea SPAN(%rbp), %rdi
	call function_probe_end
	mov -8(%rbp), %rax
	mov -16(%rbp), %rdx
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
end_function function_probe_call
