/* Adds the kit's sections to a Linux program's layout. Link with -L KIT -T this file. */
SECTIONS {
	INCLUDE sections.lds
} INSERT AFTER .data;
