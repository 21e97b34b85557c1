obj-y += load.o mixed.o split.o
obj-$(CONFIG_PROFILING_LOCK_PROBES) += lock_count.o lock_duel.o
