/* What the firmware's ACPI tables say about this machine. */
#ifndef ASM_ACPI_H
#define ASM_ACPI_H

#include <asm/acpi_tables.h>

extern struct acpi_info acpi;

/* A machine without tables gets the defaults: no other CPU, and no device. */
void acpi_init(void);

/* `size` is 1 or 2 bytes, or 4 for a read. */
u32 acpi_read(const struct acpi_register *reg, int size);
void acpi_write(const struct acpi_register *reg, int size, u16 value);

#endif
