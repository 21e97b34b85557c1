obj-y += cpio.o echo.o elf.o format.o histogram.o line_ring.o math.o sort.o string.o tally.o text.o
obj-$(CONFIG_PROFILING_TRACE) += trace_format.o
