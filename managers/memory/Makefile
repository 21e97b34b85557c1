obj-y += manager.o store.o
obj-$(CONFIG_PROFILING) += floor_profile.o
obj-$(CONFIG_PROFILING_TRACE) += trace_profile.o
