obj-y += ether.o packet.o qp.o rdma_check.o requester.o responder.o rpc.o
obj-$(CONFIG_FAULT_INJECTION) += link_faults.o
