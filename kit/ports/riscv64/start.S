/* QEMU's virt board starts every hart here, in machine mode. Only hart 0 goes on. */
	.section .text.start, "ax"
	.globl _start
_start:
	csrr t0, mhartid
1:	bnez t0, 1b
	la sp, stack_top
	li fp, 0
	call main

	.bss
	.balign 16
	.skip 16384
stack_top:
