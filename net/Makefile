obj-y += rpc_client.o rpc_echo.o rpc_link.o rpc_server.o rpc_slots.o rpc_window.o loopback.o shm.o
obj-$(CONFIG_PROFILING) += rpc_delay.o workers_profile.o
obj-$(CONFIG_SIMULATION) += sim_link.o
obj-$(CONFIG_ROCE) += roce/
