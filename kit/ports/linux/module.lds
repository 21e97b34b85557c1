SECTIONS {
	INCLUDE sections.lds
}
