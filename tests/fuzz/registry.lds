/* Adds the kernel's registries to a Linux program's layout. */
SECTIONS {
	.registry : { KEEP(*(SORT(.registry.*))) }
} INSERT AFTER .rodata;
