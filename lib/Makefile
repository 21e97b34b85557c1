obj-y += memory_map.o
obj-y += cpio.o eh_frame.o elf.o format.o function_names.o histogram.o line_ring.o math.o
obj-y += sort.o string.o text.o
obj-$(CONFIG_COMP_PROCESSOR) += range_map.o user_stack.o
obj-$(CONFIG_PROFILING_TRACE) += trace_format.o
obj-$(CONFIG_ROCE) += crc32.o
obj-$(CONFIG_PROFILING_SAMPLING) += user_stack.o
