obj-y += acpi_tables.o calibrate.o
