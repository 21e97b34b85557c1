obj-y += check.o connection.o network.o report.o transport.o wire.o protocol/
obj-$(CONFIG_PROFILING) += floor_profile.o
obj-$(CONFIG_FAULT_INJECTION) += inject.o
