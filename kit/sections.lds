/*
 * The kit's two sections. INCLUDE this inside your linker script's SECTIONS, among the data. The
 * registry lists every profile point, verb and report; it is sorted, so it cannot be an orphan.
 */
.profile_registry : { KEEP(*(SORT_BY_NAME(.registry.*))) }
.profile_percpu : ALIGN(64) {
	profile_percpu_start = .;
	*(.profile_percpu)
	profile_percpu_end = .;
}
