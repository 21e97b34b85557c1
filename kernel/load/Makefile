obj-y += load.o mixed.o split.o
obj-$(CONFIG_PROFILING_LOCK_PROBES) += lock_count.o lock_duel.o
obj-$(CONFIG_PROFILING_SAMPLER) += sampling.o
obj-$(CONFIG_PROFILING_TRACE) += events.o
