/* The address space and the segments. Assembly and the linker script include this too. */
#ifndef ASM_LAYOUT_H
#define ASM_LAYOUT_H

#ifdef __ASSEMBLY__
#define UL(x) x
#else
#define UL(x) x##UL
#endif

#define PAGE_SHIFT 12
#define PAGE_SIZE (UL(1) << PAGE_SHIFT)
#define HUGE_PAGE_SIZE (UL(1) << 21)
#define CACHE_LINE 64

#define USER_END UL(0x00007ffffffff000)
#define DIRECT_MAP UL(0xffff888000000000) /* all of physical memory */
#define STACK_AREA UL(0xffffc90000000000) /* thread stacks, with holes between them */
#define KERNEL_MAP UL(0xffffffff80000000) /* the image */

#define KERNEL_LOAD_ADDRESS UL(0x200000)
#define DIRECT_MAP_SIZE (UL(1) << 46)
#define BOOT_MAPPED (UL(4) << 30)
#define STACK_SIZE (8 * PAGE_SIZE)

/* SYSRET dictates the order of the last two. */
#define KERNEL_CS 0x08
#define KERNEL_DS 0x10
#define USER_DS 0x1b
#define USER_CS 0x23
#define TSS_SELECTOR 0x28

#define MSR_APIC_BASE 0x1b
#define MSR_EFER 0xc0000080
#define MSR_FS_BASE 0xc0000100
#define MSR_GS_BASE 0xc0000101
#define MSR_KERNEL_GS_BASE 0xc0000102

#define BOOT_MAGIC_PVH 0x336ec578
#define BOOT_MAGIC_MULTIBOOT2 0x36d76289

#endif
