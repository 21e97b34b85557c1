obj-y += acpi_tables.o calibrate.o memory_map.o
obj-y += cpio.o echo.o elf.o format.o function_names.o histogram.o line_ring.o math.o
obj-y += sort.o string.o tally.o text.o
obj-$(CONFIG_COMP_PROCESSOR) += range_map.o user_stack.o
obj-$(CONFIG_PROFILING_TRACE) += trace_format.o
obj-$(CONFIG_ROCE) += crc32.o ether.o link_faults.o rdma_check.o roce_packet.o roce_qp.o \
	roce_requester.o roce_responder.o roce_rpc.o
obj-$(CONFIG_PROFILING_SAMPLING) += user_stack.o
