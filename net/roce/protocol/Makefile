obj-y += ether.o link_faults.o packet.o qp.o rdma_check.o requester.o responder.o rpc.o
