/* SYSCALL, the first entry to ring 3, and the copy that may fault. */
#include <asm/layout.h>
#include <asm/entry.inc>

	.text
/* Builds the frame that an interrupt would, so that there is one way back. */
function syscall_entry
	.cfi_register %rip, %rcx
	swapgs
	mov %rsp, %gs:user_stack_pointer(%rip)
	mov %gs:kernel_stack_top(%rip), %rsp
.Lhas_stack:
	/* A pointer, since perf would take a label here for the start of another function. */
	.pushsection .rodata
	.balign 8
	.globl syscall_entry_has_stack
syscall_entry_has_stack:
	.quad .Lhas_stack
	.popsection
	push $USER_DS
	push %gs:user_stack_pointer(%rip)
	push %r11
	push $USER_CS
	push %rcx
	push $0
	push $0x100 /* a vector that no interrupt has */
	save_registers
	sim_site sim_user_entry_gate
	call handle_syscall
	jmp return_to_user
end_function syscall_entry

function enter_user_mode
	.cfi_undefined %rip
	cli
	mov %rdi, %rsp
	lea 1(%rsp), %rbp
	jmp return_to_user
end_function enter_user_mode

/* %rdx always holds the bytes that are left. */
function copy_may_fault
	jmp 2f
1:	mov (%rsi), %rax
	mov %rax, (%rdi)
	add $8, %rsi
	add $8, %rdi
	sub $8, %rdx
2:	cmp $8, %rdx
	jae 1b
	/* A futex's word must not tear. */
	cmp $4, %rdx
	jne 4f
	mov (%rsi), %eax
	mov %eax, (%rdi)
	xor %edx, %edx
	jmp 4f
3:	movb (%rsi), %al
	movb %al, (%rdi)
	inc %rsi
	inc %rdi
	dec %rdx
4:	test %rdx, %rdx
	jnz 3b
	.globl copy_may_fault_end
copy_may_fault_end:
	mov %rdx, %rax
	ret
end_function copy_may_fault
