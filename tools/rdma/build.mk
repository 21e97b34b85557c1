# lego-memd and lego-rpcbench. They need libibverbs, so `all` leaves them out.

include $(srctree)/scripts/kbuild/host_kit.mk

rdma-cflags := -std=gnu11 -O2 -g -Wall -Wextra -Wno-unused-parameter -fno-strict-aliasing \
	$(host-kit-points) -I$(srctree)/include -I$(srctree)/tools/rdma
rdma-library := tools/rdma/tool.c net/rpc_echo.c net/roce/protocol/ether.c net/roce/protocol/rpc.c

$(eval $(call program,lego-memd,$(addprefix tools/rdma/,memd.c serve.c verbs.c) \
	managers/memory/store.c $(call host-kit-sources,POINTS) $(rdma-library),\
	$(rdma-cflags),-libverbs $(host-kit-libs),rdma))
$(eval $(call program,lego-rpcbench,$(addprefix tools/rdma/,rpcbench.c benchmark.c client.c check.c \
	verbs.c) net/roce/protocol/rdma_check.c $(addprefix lib/,format.c math.c sort.c text.c) \
	$(rdma-library),$(rdma-cflags),-libverbs,rdma))

.PHONY: rdma-tools
rdma-tools: lego-memd lego-rpcbench
	@:
