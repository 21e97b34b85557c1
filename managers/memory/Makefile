obj-y += manager.o store.o
obj-$(CONFIG_PROFILING) += floor_profile.o
