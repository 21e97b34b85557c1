ENTRY(_start)
SECTIONS {
	. = 0x80000000;
	.text : { *(.text.start) *(.text .text.*) }
	. = ALIGN(4096);
	INCLUDE sections.lds
	.data : { *(.data .data.* .sdata .sdata.*) }
	.bss : { *(.bss .bss.* .sbss .sbss.*) }
	/* After the code, so that the table of symbols moves none of them. */
	.rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
}
