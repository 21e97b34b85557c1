#include <asm/layout.h>

OUTPUT_FORMAT("elf64-x86-64")
ENTRY(multiboot_entry)

PHDRS
{
	text PT_LOAD FLAGS(5);
	rodata PT_LOAD FLAGS(4);
	data PT_LOAD FLAGS(6);
	symbols PT_LOAD FLAGS(4);
	note PT_NOTE FLAGS(4);
}

#define LOADED(name) AT(ADDR(name) - KERNEL_MAP)

SECTIONS
{
	. = KERNEL_MAP + KERNEL_LOAD_ADDRESS;
	.text : LOADED(.text) {
		_text = .;
		_stext = .;
		*(.text.head)
		/* Code that waits on behalf of its caller; see in_lock_text(). */
		lock_text_start = .;
		*(.text.lock)
		/* Whole files, so that no helper is missed, whatever the compiler inlines. */
		*/kernel/mutex.o(.text .text.*)
		*/kernel/spinlock.o(.text .text.*)
		*/kernel/wait.o(.text .text.*)
		*/kernel/sched/?*.o(.text .text.*)
		lock_text_end = .;
		*(.text .text.*)
		_etext = .;
	} :text

	. = ALIGN(4096);
	.notes : LOADED(.notes) { *(.note.Xen) } :rodata :note
	.note.gnu.build-id : LOADED(.note.gnu.build-id) {
		build_id_note = .;
		*(.note.gnu.build-id)
	} :rodata :note
	.rodata : LOADED(.rodata) {
		*(.rodata .rodata.*)
		. = ALIGN(8);
#ifdef CONFIG_SIMULATION
		sim_sites = .;
		KEEP(*(.sim_sites))
		sim_sites_end = .;
#endif
#ifdef CONFIG_EXACT_PROFILE
		exact_marks = .;
		KEEP(*(.exact_marks))
		exact_marks_end = .;
#endif
		KEEP(*(SORT_BY_NAME(.registry.*)))
	} :rodata

	. = ALIGN(4096);
	.data : LOADED(.data) { _data = .; *(.data .data.*) } :data
	.bss ALIGN(4096) (NOLOAD) : LOADED(.bss) {
		bss_start = .;
		per_cpu_start = .;
		*(.bss..percpu)
		. = ALIGN(4096);
		per_cpu_end = .;
		*(.bss .bss.*)
		. = ALIGN(4096);
		bss_end = .;
	} :data

	/* Last, so that its size moves no symbol. */
	.ksyms : LOADED(.ksyms) { *(.ksyms) } :symbols
	/* Rounded up, so that a longer name seldom changes how the free pages are laid out. */
	_end = ALIGN(256K);

	/DISCARD/ : {
		*(.comment) *(.eh_frame) *(.note.GNU-stack) *(.note.gnu.property)
		*(__patchable_function_entries)
	}
}
