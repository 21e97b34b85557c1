# lego-memd and lego-rpcbench. They need libibverbs, so `all` leaves them out.

rdma-cflags := -std=gnu11 -O2 -g -Wall -Wextra -Wno-unused-parameter -fno-strict-aliasing \
	-D_GNU_SOURCE -pthread -I$(srctree)/include -I$(srctree)/tools/rdma
rdma-library := $(addprefix lib/,format.c math.c text.c) tools/rdma/tool.c net/rpc_echo.c \
	net/roce/protocol/ether.c net/roce/protocol/rpc.c
memd-handlers := tools/rdma/serve.c managers/memory/store.c lib/histogram.c

$(eval $(call program,lego-memd,tools/rdma/memd.c tools/rdma/verbs.c $(memd-handlers) \
	$(rdma-library),$(rdma-cflags),-libverbs,rdma))
$(eval $(call program,lego-rpcbench,$(addprefix tools/rdma/,rpcbench.c benchmark.c client.c check.c \
	verbs.c) net/roce/protocol/rdma_check.c lib/sort.c $(rdma-library),\
	$(rdma-cflags),-libverbs,rdma))

.PHONY: rdma-tools
rdma-tools: lego-memd lego-rpcbench
	@:
