obj-y += manager.o fs/ mm/ pcache/ proc/ user/
obj-$(CONFIG_PROFILING) += cluster_profile.o floor_profile.o
obj-$(CONFIG_PROFILING_BOOT_RPC) += rpc_profile.o rpc_rows_profile.o
obj-$(CONFIG_PROFILING_TRACE) += trace_profile.o
