/* The programs and libraries that the launcher has brought, as profiles know them. */
#ifndef MANAGERS_PROCESSOR_PROC_PROGRAMS_H
#define MANAGERS_PROCESSOR_PROC_PROGRAMS_H

#include <lib/cpio.h>
#include <lib/elf.h>

#include "process.h"

/* For a file of the initrd, whether it is an ELF file or not. `symbols` may be NULL. */
void program_add(struct inode *inode, const struct cpio_file *symbols);

/* The user_code_address() of the code at that offset; 0 if the file is none that was brought. */
unsigned long program_code_at(const struct inode *inode, u64 offset);

/* An aligned word of code, from its file. */
bool program_read_code(unsigned long code, unsigned long *value);

/* vdso.c. The mapping gives its address, or -errno. */
bool vdso_add(void);
void vdso_remove(void);
long vdso_map(struct address_space *space);

#endif
