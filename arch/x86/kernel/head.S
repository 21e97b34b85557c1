/* From the boot loader's 32-bit mode, or a starting CPU's real mode, to C in the upper half. */
#include <asm/layout.h>

#define PHYSICAL(symbol) ((symbol) - KERNEL_MAP)
#define MULTIBOOT2_HEADER_MAGIC 0xe85250d6
#define MULTIBOOT2_HEADER_SIZE 24
#define TABLE_FLAGS 0x003
#define HUGE_FLAGS 0x0e3

/* The PVH note lets QEMU boot the ELF file as it is. */
	.section .note.Xen, "a", @note
	.balign 4
	.long 4, 8, 18
	.asciz "Xen"
	.quad PHYSICAL(pvh_entry)

.macro enable_long_mode
	mov $0x20, %eax			/* PAE */
	mov %eax, %cr4
	mov $PHYSICAL(kernel_root_table), %eax
	mov %eax, %cr3
	mov $MSR_EFER, %ecx
	rdmsr
	or $0x901, %eax			/* no-execute, long mode, SYSCALL */
	wrmsr
	mov $0x80010033, %eax		/* paging, write protection, native FPU errors */
	mov %eax, %cr0
.endm

.macro load_data_segments
	xor %eax, %eax
	mov %eax, %ds
	mov %eax, %es
	mov %eax, %fs
	mov %eax, %gs
	mov $KERNEL_DS, %eax
	mov %eax, %ss
.endm

	.section .text.head, "ax"
	.code32
/* GRUB looks for the header, which asks for nothing, in the first 32 KiB of the file. */
	.globl multiboot_entry
	.type multiboot_entry, @function
multiboot_entry:
	mov %eax, %ebp
	jmp .Lenter_long_mode
	.balign 8
	.long MULTIBOOT2_HEADER_MAGIC, 0, MULTIBOOT2_HEADER_SIZE
	.long 0x100000000 - MULTIBOOT2_HEADER_MAGIC - MULTIBOOT2_HEADER_SIZE
	.long 0, 8
	.size multiboot_entry, . - multiboot_entry

	.globl pvh_entry
	.type pvh_entry, @function
pvh_entry:
	mov $BOOT_MAGIC_PVH, %ebp
.Lenter_long_mode:
	cld
	mov $PHYSICAL(bss_start), %edi
	mov $PHYSICAL(bss_end), %ecx
	sub %edi, %ecx
	shr $2, %ecx
	xor %eax, %eax
	rep stosl

	/* The first 4 GiB appear at 0 and in the direct map, and the first 1 GiB at KERNEL_MAP. */
	mov $HUGE_FLAGS, %eax
1:	mov %eax, PHYSICAL(boot_directories)(, %ecx, 8)
	add $HUGE_PAGE_SIZE, %eax
	inc %ecx
	cmp $2048, %ecx
	jne 1b
	.irp gib, 0, 1, 2, 3
	movl $PHYSICAL(boot_directories) + \gib * 4096 + TABLE_FLAGS, PHYSICAL(direct_map_table) + \gib * 8
	.endr
	movl $PHYSICAL(boot_directories) + TABLE_FLAGS, PHYSICAL(image_table) + 510 * 8
	movl $PHYSICAL(direct_map_table) + TABLE_FLAGS, PHYSICAL(kernel_root_table)
	movl $PHYSICAL(direct_map_table) + TABLE_FLAGS, PHYSICAL(kernel_root_table) + (DIRECT_MAP >> 39 & 511) * 8
	movl $PHYSICAL(image_table) + TABLE_FLAGS, PHYSICAL(kernel_root_table) + 511 * 8

	lgdt PHYSICAL(boot_gdt_pointer)
	enable_long_mode
	ljmp $KERNEL_CS, $PHYSICAL(1f)
	.code64
1:	load_data_segments
	mov %ebp, %edi
	mov %ebx, %esi
	mov $boot_stack + STACK_SIZE, %rsp
	xor %ebp, %ebp
	mov $start_kernel, %rax
	push $0
	jmp *%rax
	.size pvh_entry, . - pvh_entry

	.type secondary_entry, @function
secondary_entry:
	mov $1f, %rax
	jmp *%rax
1:	load_data_segments
	mov secondary_stack_top, %rsp
	xor %ebp, %ebp
	push $0
	jmp start_secondary
	.size secondary_entry, . - secondary_entry

/* Runs from a copy, at the start of any page of low memory. */
	.section .rodata
	.balign 16
	.code16
	.globl trampoline_start, trampoline_end
trampoline_start:
	cli
	cld
	mov %cs, %ax
	mov %ax, %ds
	lgdtl boot_gdt_pointer - trampoline_start
	enable_long_mode
	ljmpl $KERNEL_CS, $PHYSICAL(secondary_entry)

	.balign 8
boot_gdt:
	.quad 0, 0x00af9b000000ffff, 0x00cf93000000ffff
boot_gdt_pointer:
	.word . - boot_gdt - 1
	.long PHYSICAL(boot_gdt)
trampoline_end:

	.bss
	.balign 4096
	.globl kernel_root_table, boot_stack
kernel_root_table:
	.skip 4096
direct_map_table:
	.skip 4096
image_table:
	.skip 4096
boot_directories:
	.skip 4 * 4096
boot_stack:
	.skip STACK_SIZE
