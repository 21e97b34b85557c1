obj-y += check.o connection.o network.o report.o transport.o wire.o
obj-$(CONFIG_PROFILING) += floor_profile.o
