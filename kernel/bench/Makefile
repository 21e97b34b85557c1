obj-y += bench.o floor.o native.o overhead.o partner.o stalls.o
obj-$(CONFIG_PROFILING_LOCKS) += lock_cost.o
obj-$(CONFIG_PROFILING_POINTS) += point_cost.o
obj-$(CONFIG_PROFILING_TRACE) += trace_cost.o
