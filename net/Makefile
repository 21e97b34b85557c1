obj-y += rpc_client.o rpc_link.o rpc_server.o loopback.o shm.o
